#include "os/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

bool vf_lock_try(vf_file *lock, const char *path, vf_error *error) {
    *lock = (vf_file){.descriptor = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666)};
    if (lock->descriptor < 0)
        return vf_fail_with_errno(error, VF_BAD_INPUT, "write", path);
    lock->path = vf_format(error, "%s", path);
    if (!lock->path) {
        close(lock->descriptor);
        return false;
    }
    bool is_held = flock(lock->descriptor, LOCK_EX | LOCK_NB) == 0;
    if (!is_held && errno != EWOULDBLOCK)
        vf_fail_with_errno(error, VF_FAILED, "lock", path);
    // The last holder may have removed the file.
    if (is_held && vf_file_is_in_place(lock))
        return true;
    vf_file_close(lock);
    return false;
}
