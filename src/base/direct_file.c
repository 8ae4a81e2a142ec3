#include "base/direct_file.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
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
    char *path = descriptor < 0 ? vf_format(error, "%s/voicefit-XXXXXX", folder) : NULL;
    if (path && (descriptor = mkostemp(path, O_CLOEXEC)) >= 0)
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

static void forget(const vf_direct_file *file) {
    if (file->is_cached) // all of it, since reading runs ahead
        posix_fadvise(file->descriptor, 0, 0, POSIX_FADV_DONTNEED);
}

bool vf_direct_file_read(const vf_direct_file *file, int64_t offset, void *data, int64_t bytes,
                         vf_error *error) {
    for (int64_t done = 0; done < bytes;) {
        errno = EIO;
        ssize_t count =
            pread(file->descriptor, (char *)data + done, (size_t)(bytes - done), offset + done);
        if (count <= 0 && errno != EINTR)
            return fail(file, "read", error);
        done += count > 0 ? count : 0;
    }
    forget(file);
    return true;
}

bool vf_direct_file_write(const vf_direct_file *file, int64_t offset, const void *data,
                          int64_t bytes, vf_error *error) {
    for (int64_t done = 0; done < bytes;) {
        errno = EIO;
        ssize_t count = pwrite(file->descriptor, (const char *)data + done, (size_t)(bytes - done),
                               offset + done);
        if (count <= 0 && errno != EINTR)
            return fail(file, "write", error);
        done += count > 0 ? count : 0;
    }
    if (file->is_cached && fdatasync(file->descriptor) != 0)
        return fail(file, "write", error);
    forget(file);
    return true;
}

void vf_direct_file_close(vf_direct_file *file) {
    if (file->folder && file->descriptor >= 0)
        close(file->descriptor);
    vf_free(file->folder);
    *file = (vf_direct_file){0};
}
