#include "os/file.h"

#include "os/native_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

const char *vf_errno_text(int cause) {
    return strerror(cause);
}

int vf_native_open(const char *path, vf_open_mode mode) {
    static const int flags[] = {[VF_TO_READ] = O_RDONLY,
                                [VF_TO_UPDATE] = O_RDWR | O_CREAT,
                                [VF_TO_LOCK] = O_RDWR | O_CREAT | O_NOFOLLOW,
                                [VF_TO_OVERWRITE] = O_RDWR | O_CREAT | O_NOFOLLOW | O_TRUNC};
    // Without O_NONBLOCK, opening a named pipe would wait for ever.
    return open(path, flags[mode] | O_CLOEXEC | O_NONBLOCK, 0666);
}

int vf_native_open_scratch(const char *folder) {
    int descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor >= 0)
        return descriptor;
    vf_path path = vf_path_in(folder, "voicefit-XXXXXX");
    descriptor = mkostemp(path.text, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path.text);
    return descriptor;
}

int vf_native_open_direct(const char *folder, bool *is_cached) {
    int descriptor = vf_native_open_scratch(folder);
    *is_cached = descriptor >= 0 && fcntl(descriptor, F_SETFL, O_DIRECT) != 0;
    return descriptor;
}

bool vf_file_open_in_memory(vf_file *file, vf_error *error) {
    *file = (vf_file){.descriptor = memfd_create("voicefit", MFD_CLOEXEC)};
    if (file->descriptor < 0)
        return VF_FAIL(
            error, VF_FAILED,
            "cannot make a file in memory: %s. Close other programs, or raise `ulimit -n`.",
            vf_errno_text(errno));
    file->path = vf_format(error, "/proc/self/fd/%d", file->descriptor);
    if (!file->path)
        close(file->descriptor);
    return file->path != NULL;
}

void vf_native_close(int descriptor) {
    close(descriptor);
}

int64_t vf_native_size(int descriptor) {
    struct stat facts;
    return fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode) ? facts.st_size : -1;
}

uint64_t vf_native_identity(int descriptor) {
    struct stat facts;
    return fstat(descriptor, &facts) == 0 ? vf_identity_of(facts.st_dev, facts.st_ino) : 0;
}

int64_t vf_native_read(int descriptor, int64_t offset, void *data, int64_t bytes) {
    return TEMP_FAILURE_RETRY(pread(descriptor, data, (size_t)bytes, offset));
}

int64_t vf_native_write(int descriptor, int64_t offset, const void *data, int64_t bytes) {
    return TEMP_FAILURE_RETRY(pwrite(descriptor, data, (size_t)bytes, offset));
}

bool vf_native_resize(int descriptor, int64_t bytes) {
    return ftruncate(descriptor, bytes) == 0;
}

bool vf_native_reserve(int descriptor, int64_t bytes) {
    // Passing this limit would also send the caller's process SIGXFSZ.
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)bytes > limit.rlim_cur) {
        errno = EFBIG;
        return false;
    }
    return fallocate(descriptor, 0, 0, bytes) == 0 ||
           (errno == EOPNOTSUPP && vf_native_resize(descriptor, bytes));
}

bool vf_native_sync(int descriptor) {
    return fsync(descriptor) == 0;
}

bool vf_native_sync_folder(const char *folder) {
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool ok = vf_native_sync(descriptor);
    close(descriptor);
    return ok;
}

// All of it, since reading runs ahead.
bool vf_native_uncache(int descriptor, bool was_written) {
    if (was_written && fdatasync(descriptor) != 0)
        return false;
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    return true;
}

bool vf_native_lock_as_filelock(int descriptor) {
    return flock(descriptor, LOCK_EX | LOCK_NB) == 0;
}

// Some network file systems have only one of the two kinds of lock.
bool vf_native_lock_journal(int descriptor) {
    if (vf_native_lock_as_filelock(descriptor) ||
        (errno != EWOULDBLOCK &&
         fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0))
        return true;
    errno = errno == EACCES ? EWOULDBLOCK : errno;
    return false;
}

bool vf_native_make_folder(const char *path) {
    return mkdir(path, 0777) == 0;
}

bool vf_native_rename(const char *from, const char *to) {
    return rename(from, to) == 0;
}

void vf_remove_file(const char *path) {
    unlink(path);
}

void vf_remove_folder(const char *path) {
    rmdir(path);
}
