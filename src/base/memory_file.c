#include "base/memory_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool refused(vf_error *error) {
    return VF_FAIL(error, VF_FAILED,
                   "cannot make a file in memory: %s. Close other programs, or raise `ulimit -n`.",
                   strerror(errno));
}

bool vf_memory_file_open(vf_memory_file *file, vf_error *error) {
    file->descriptor = memfd_create("voicefit", MFD_CLOEXEC);
    if (file->descriptor < 0)
        return refused(error);
    snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", file->descriptor);
    return true;
}

bool vf_memory_file_add_line(vf_memory_file *file, const char *line, vf_error *error) {
    return dprintf(file->descriptor, "%s\n", line) >= 0 || refused(error);
}

void vf_memory_file_close(vf_memory_file *file) {
    close(file->descriptor);
}
