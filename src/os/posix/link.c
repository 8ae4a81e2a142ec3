#include "os/link.h"

#include <errno.h>
#include <unistd.h>

bool vf_make_link(const char *target, const char *path) {
    if (symlink(target, path) == 0)
        return true;
    if (errno != EEXIST)
        return false;
    // Another process may have just made the same link, and be reading through it.
    char present[VF_MAX_PATH_BYTES + 1] = "";
    if (readlink(path, present, VF_MAX_PATH_BYTES) > 0 && strcmp(present, target) == 0)
        return true;
    unlink(path);
    return symlink(target, path) == 0 || errno == EEXIST;
}
