#include "os/lock.h"

#include "os/native_file.h"

bool vf_lock_try(vf_file *lock, const char *path, vf_error *error) {
    *lock = (vf_file){.descriptor = vf_native_open(path, VF_TO_LOCK)};
    if (lock->descriptor < 0)
        return vf_fail_with_errno(error, VF_BAD_INPUT, "write", path);
    lock->path = vf_format(error, "%s", path);
    if (!lock->path) {
        vf_native_close(lock->descriptor);
        return false;
    }
    bool is_held = vf_native_lock_as_filelock(lock->descriptor);
    if (!is_held && errno != EWOULDBLOCK)
        vf_fail_with_errno(error, VF_FAILED, "lock", path);
    // The last holder may have removed the file.
    if (is_held && vf_file_is_in_place(lock))
        return true;
    vf_file_close(lock);
    return false;
}
