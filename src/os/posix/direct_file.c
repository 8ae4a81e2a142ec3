#include "os/direct_file.h"

#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool fail(const vf_direct_file *file, const char *verb, vf_error *error) {
    bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return VF_FAIL(error, VF_FAILED,
                   "cannot %s the spill file in %s: %s. %s, or give another --spill-dir or a "
                   "larger --memory.",
                   verb, file->folder, strerror(errno),
                   is_full ? "Free some space there" : "Check that folder and its disk");
}

static int open_nameless(const char *folder, vf_error *error) {
    int descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    char *path = descriptor < 0 ? vf_path_join(folder, "voicefit-XXXXXX", error) : NULL;
    descriptor = path ? mkostemp(path, O_CLOEXEC) : descriptor;
    if (path && descriptor >= 0)
        unlink(path);
    int cause = errno;
    vf_free(path);
    errno = cause;
    return descriptor;
}

bool vf_direct_file_open(vf_direct_file *file, const char *folder, int64_t bytes, vf_error *error) {
    *file = (vf_direct_file){vf_format(error, "%s", folder), -1};
    if (!file->folder || !vf_make_folders(folder, error))
        return false;
    file->descriptor = open_nameless(folder, error);
    if (file->descriptor < 0)
        return fail(file, "make", error);
    file->is_cached = fcntl(file->descriptor, F_SETFL, O_DIRECT) != 0;
    return fallocate(file->descriptor, 0, 0, bytes) == 0 ||
           (errno == EOPNOTSUPP && ftruncate(file->descriptor, bytes) == 0) ||
           fail(file, "find room for", error);
}

static bool transfer(const vf_direct_file *file, bool writes, int64_t offset, char *data,
                     int64_t bytes, vf_error *error) {
    for (int64_t done = 0; done < bytes;) {
        errno = EIO;
        size_t left = (size_t)(bytes - done);
        ssize_t count = writes ? pwrite(file->descriptor, data + done, left, offset + done)
                               : pread(file->descriptor, data + done, left, offset + done);
        if (count <= 0 && errno != EINTR)
            return fail(file, writes ? "write" : "read", error);
        done += count > 0 ? count : 0;
    }
    if (file->is_cached && writes && fdatasync(file->descriptor) != 0)
        return fail(file, "write", error);
    if (file->is_cached) // all of it is dropped from the cache, since reading runs ahead
        posix_fadvise(file->descriptor, 0, 0, POSIX_FADV_DONTNEED);
    return true;
}

bool vf_direct_file_read(const vf_direct_file *file, int64_t offset, void *data, int64_t bytes,
                         vf_error *error) {
    return transfer(file, false, offset, data, bytes, error);
}

bool vf_direct_file_write(const vf_direct_file *file, int64_t offset, const void *data,
                          int64_t bytes, vf_error *error) {
    return transfer(file, true, offset, (char *)data, bytes, error);
}

void vf_direct_file_close(vf_direct_file *file) {
    if (file->folder && file->descriptor >= 0)
        close(file->descriptor);
    vf_free(file->folder);
    *file = (vf_direct_file){0};
}
