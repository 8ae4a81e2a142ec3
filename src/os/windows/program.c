#include "os/program.h"

#include "base/buffer.h"
#include "os/system.h"
#include "os/windows/handles.h"

// Never a batch file, whose arguments a shell would read.
char *vf_program_find(const char *name, vf_error *error) {
    char file_name[VF_MAX_NAME_BYTES + 1];
    snprintf(file_name, sizeof file_name, "%s.exe", name);
    const char *folders = vf_env("PATH");
    vf_path path;
    return folders && vf_next_on_path(&folders, file_name, &path)
               ? vf_format(error, "%s", path.text)
               : NULL;
}

// A program splits its own command line. Backslashes are plain, unless a quotation mark follows
// them.
static void add_quoted(vf_buffer *line, const char *word, vf_error *error) {
    vf_buffer_add_text(line, line->count ? " \"" : "\"", error);
    for (const char *c = word; *c; c++) {
        char after_backslashes = c[strspn(c, "\\")];
        if (after_backslashes == '"' || !after_backslashes)
            vf_buffer_add_text(line, "\\", error);
        vf_buffer_add(line, c, 1, error);
    }
    vf_buffer_add_text(line, "\"", error);
}

// For vf_free.
static wchar_t *command_line(const char *const *arguments, vf_error *error) {
    vf_buffer line = {0};
    for (; *arguments; arguments++)
        add_quoted(&line, *arguments, error);
    wchar_t *wide = error->status == VF_OK ? vf_alloc(line.count + 1, sizeof *wide, error) : NULL;
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, line.items, line.count, wide, line.count);
    vf_free(line.items);
    return wide;
}

enum { STREAMS = 3, PIPE_BYTES = 1 << 16, POLL_MILLISECONDS = 10 };

// The child inherits only its standard streams. With a hidden console of its own, it does not get
// Ctrl-C, which asks us to finish the work in hand. Null, with errno, if it does not start.
static HANDLE start(vf_program program, wchar_t *line, const HANDLE streams[STREAMS]) {
    HANDLE self = GetCurrentProcess(), inherited[STREAMS] = {0};
    for (int i = 0; i < STREAMS; i++)
        DuplicateHandle(self, streams[i], self, &inherited[i], 0, true, DUPLICATE_SAME_ACCESS);
    vf_wide_text folder = vf_loader_path(program.folder ? program.folder : ".");
    uint64_t attributes[16];
    STARTUPINFOEXW startup = {{sizeof startup, .dwFlags = STARTF_USESTDHANDLES,
                               .hStdInput = inherited[0], .hStdOutput = inherited[1],
                               .hStdError = inherited[2]},
                              (void *)attributes};
    PROCESS_INFORMATION child = {0};
    if (vf_succeeded(InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0,
                                                       &(SIZE_T){sizeof attributes}))) {
        if (vf_succeeded(UpdateProcThreadAttribute(startup.lpAttributeList, 0,
                                                   PROC_THREAD_ATTRIBUTE_HANDLE_LIST, inherited,
                                                   sizeof inherited, NULL, NULL) &&
                         CreateProcessW(vf_loader_path(*program.arguments).text, line, NULL, NULL,
                                        true, CREATE_NO_WINDOW | EXTENDED_STARTUPINFO_PRESENT, NULL,
                                        program.folder ? folder.text : NULL, &startup.StartupInfo,
                                        &child)))
            CloseHandle(child.hThread);
        DeleteProcThreadAttributeList(startup.lpAttributeList);
    }
    for (int i = 0; i < STREAMS; i++)
        CloseHandle(inherited[i]);
    return child.hProcess;
}

static void read_what_has_come(HANDLE complaints, vf_exit_status *outcome) {
    char block[4096];
    DWORD bytes = 0;
    while (PeekNamedPipe(complaints, NULL, 0, NULL, &bytes, NULL) && bytes &&
           ReadFile(complaints, block, sizeof block, &bytes, NULL))
        vf_keep_last_line(outcome, block, bytes);
}

// Not for the end of the pipe, which stays open in any process that the child has left behind.
static void wait_for(HANDLE child, HANDLE complaints, vf_exit_status *outcome) {
    for (bool is_running = true; is_running; read_what_has_come(complaints, outcome))
        is_running = WaitForSingleObject(child, POLL_MILLISECONDS) == WAIT_TIMEOUT;
    DWORD status = 0;
    GetExitCodeProcess(child, &status);
    CloseHandle(child);
    outcome->succeeded = status == 0;
    outcome->was_killed = status >> 24 == 0xC0; // the system's own errors, such as a crash
    if (outcome->was_killed || !*outcome->last_line)
        snprintf(outcome->last_line, sizeof outcome->last_line,
                 outcome->was_killed ? "status 0x%lX" : "status %lu", status);
}

bool vf_program_run(vf_program program, vf_exit_status *outcome, vf_error *error) {
    *outcome = (vf_exit_status){0};
    wchar_t *line = command_line(program.arguments, error);
    if (!line)
        return false;
    HANDLE nothing = CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE, VF_SHARE_ALL, NULL,
                                 OPEN_EXISTING, 0, NULL);
    HANDLE reading = NULL, writing = NULL, child = NULL;
    if (vf_succeeded(CreatePipe(&reading, &writing, NULL, PIPE_BYTES))) {
        HANDLE output = program.output ? vf_handle_of(program.output->descriptor) : nothing;
        child = start(program, line, (HANDLE[]){nothing, output, writing});
        CloseHandle(writing);
        if (child)
            wait_for(child, reading, outcome);
        CloseHandle(reading);
    }
    if (!child)
        vf_fail_to_run(*program.arguments, errno, error);
    CloseHandle(nothing);
    vf_free(line);
    return child != NULL;
}
