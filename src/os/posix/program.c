#include "os/program.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

char *vf_program_find(const char *name, vf_error *error) {
    const char *folders = getenv("PATH") ? getenv("PATH") : "/usr/bin";
    for (vf_path path; vf_next_on_path(&folders, name, &path);)
        if (access(path.text, X_OK) == 0)
            return vf_format(error, "%s", path.text);
    return NULL;
}

static void keep_last_line(int descriptor, vf_exit_status *outcome) {
    char block[4096];
    for (ssize_t got = 1; got > 0 || (got < 0 && errno == EINTR);) {
        got = read(descriptor, block, sizeof block);
        vf_keep_last_line(outcome, block, got);
    }
}

// Returns an errno value. In a group of its own, the child does not get the terminal's Ctrl-C,
// which asks us to finish the work in hand.
static int start(pid_t *child, vf_program program, int complaints) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_adddup2(&actions, complaints, STDERR_FILENO);
    if (!program.output)
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    else
        posix_spawn_file_actions_adddup2(&actions, program.output->descriptor, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (program.folder)
        posix_spawn_file_actions_addchdir_np(&actions, program.folder);
    int cause = posix_spawn(child, *program.arguments, &actions, &attributes,
                            (char *const *)program.arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

bool vf_program_run(vf_program program, vf_exit_status *outcome, vf_error *error) {
    *outcome = (vf_exit_status){0};
    int ends[2], status = 0, cause = 0;
    pid_t child = 0;
    if (pipe2(ends, O_CLOEXEC) == 0) {
        cause = start(&child, program, ends[1]);
        close(ends[1]);
        keep_last_line(ends[0], outcome);
        close(ends[0]);
    } else {
        cause = errno;
    }
    while (!cause && waitpid(child, &status, 0) < 0)
        cause = errno == EINTR ? 0 : errno;
    if (cause)
        return vf_fail_to_run(*program.arguments, cause, error);
    outcome->succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
    outcome->was_killed = WIFSIGNALED(status);
    if (outcome->was_killed)
        snprintf(outcome->last_line, sizeof outcome->last_line, "%s", strsignal(WTERMSIG(status)));
    else if (!*outcome->last_line)
        snprintf(outcome->last_line, sizeof outcome->last_line, "status %d", WEXITSTATUS(status));
    return true;
}
