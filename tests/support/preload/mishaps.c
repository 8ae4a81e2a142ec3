// Stages mishaps in the program, through LD_PRELOAD, so that they come at an exact moment.
//
//   AFTER=TEXT          the next four wait until TEXT is about to be written to a file
//   KILL=1              SIGKILL
//   RUN=COMMAND         a line of shell
//   READ_ERRORS=N       so many reads of .wav files fail
//   RENAME_ERRORS=N     so many checkpoints cannot take their names
//   KILL_AT_CALL=N      SIGKILL before the Nth write, rename or unlink
//   STEP_MINUTES=N      by the clock, each step takes so long
//   SAVE_MINUTES=N      and each checkpoint
//   LOCKS=fcntl|none    what the file system has in place of flock
//   NETWORK=NAME        folders with that in their paths are on NFS
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#define REAL(function) (__extension__(__typeof__(&(function))) dlsym(RTLD_NEXT, #function))

static atomic_int has_begun, calls, failed_reads, failed_renames, minutes_ahead;

static long number(const char *name) {
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : 0;
}

static bool holds(const void *data, size_t bytes, const char *text) {
    return text && memmem(data, bytes, text, strlen(text));
}

static int fail_with(int cause) {
    errno = cause;
    return -1;
}

static void count_call(void) {
    if (++calls == number("KILL_AT_CALL"))
        raise(SIGKILL);
}

static void begin(void) {
    has_begun = true;
    if (number("KILL"))
        raise(SIGKILL);
    unsetenv("LD_PRELOAD");
    // NOLINTNEXTLINE(cert-env33-c): the test gives the command
    if (getenv("RUN") && system(getenv("RUN")) != 0)
        abort();
}

ssize_t pwrite(int descriptor, const void *data, size_t bytes, off_t offset) {
    count_call();
    if (!has_begun && holds(data, bytes, getenv("AFTER")))
        begin();
    if (holds(data, bytes, "\"losses\": {"))
        minutes_ahead += (int)number("STEP_MINUTES");
    return REAL(pwrite)(descriptor, data, bytes, offset);
}

ssize_t pread(int descriptor, void *data, size_t bytes, off_t offset) {
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (has_begun && readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".wav") &&
        failed_reads++ < number("READ_ERRORS"))
        return fail_with(EIO);
    return REAL(pread)(descriptor, data, bytes, offset);
}

int rename(const char *from, const char *to) {
    count_call();
    if (!strstr(to, "/checkpoints/"))
        return REAL(rename)(from, to);
    minutes_ahead += (int)number("SAVE_MINUTES");
    return has_begun && failed_renames++ < number("RENAME_ERRORS") ? fail_with(EIO)
                                                                   : REAL(rename)(from, to);
}

int unlink(const char *path) {
    count_call();
    return REAL(unlink)(path);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = REAL(clock_gettime)(clock, time);
    time->tv_sec += clock == CLOCK_MONOTONIC ? 60L * minutes_ahead : 0;
    return status;
}

// The pauses between attempts would only slow the tests.
int nanosleep(const struct timespec *duration, struct timespec *remaining) {
    return duration->tv_sec ? 0 : REAL(nanosleep)(duration, remaining);
}

int flock(int descriptor, int operation) {
    return getenv("LOCKS") ? fail_with(ENOLCK) : REAL(flock)(descriptor, operation);
}

int fcntl(int descriptor, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    const char *locks = getenv("LOCKS");
    if (command == F_OFD_SETLK && locks && strcmp(locks, "none") == 0)
        return fail_with(ENOLCK);
    return REAL(fcntl)(descriptor, command, argument);
}

int statfs(const char *path, struct statfs *facts) {
    int status = REAL(statfs)(path, facts);
    if (holds(path, strlen(path), getenv("NETWORK")))
        facts->f_type = NFS_SUPER_MAGIC;
    return status;
}
