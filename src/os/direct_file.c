#include "os/direct_file.h"

#include "os/file.h"
#include "os/native_file.h"

static bool fail(const vf_direct_file *file, const char *verb, vf_error *error) {
    bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return VF_FAIL(error, VF_FAILED,
                   "cannot %s the spill file in %s: %s. %s, or give another --spill-dir or a "
                   "larger --memory.",
                   verb, file->folder, vf_errno_text(errno),
                   is_full ? "Free some space there" : "Check that folder and its disk");
}

bool vf_direct_file_open(vf_direct_file *file, const char *folder, int64_t bytes, vf_error *error) {
    *file = (vf_direct_file){vf_format(error, "%s", folder), -1};
    if (!file->folder || !vf_make_folders(folder, error))
        return false;
    file->descriptor = vf_native_open_direct(folder, &file->is_cached);
    if (file->descriptor < 0)
        return fail(file, "make", error);
    return vf_native_reserve(file->descriptor, bytes) || fail(file, "find room for", error);
}

static bool transfer(const vf_direct_file *file, bool writes, int64_t offset, char *data,
                     int64_t bytes, vf_error *error) {
    for (int64_t done = 0; done < bytes;) {
        errno = EIO;
        int64_t count =
            writes ? vf_native_write(file->descriptor, offset + done, data + done, bytes - done)
                   : vf_native_read(file->descriptor, offset + done, data + done, bytes - done);
        if (count <= 0)
            return fail(file, writes ? "write" : "read", error);
        done += count;
    }
    return !file->is_cached || vf_native_uncache(file->descriptor, writes) ||
           fail(file, "write", error);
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
        vf_native_close(file->descriptor);
    vf_free(file->folder);
    *file = (vf_direct_file){0};
}
