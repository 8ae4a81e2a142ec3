#include "os/file.h"

#include "base/numbers.h"
#include "base/random.h"
#include "os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *remedy_for(int cause) {
    switch (cause) {
    case ENOENT:
    case ENOTDIR:
    case EEXIST:
        return "Check the path.";
    case EACCES:
    case EPERM:
    case EROFS:
        return "Check its permissions, or choose another place.";
    case ENOSPC:
    case EDQUOT:
        return "Make room on that disk and run the same command again.";
    case EFBIG:
        return "Make room for a file of that size: raise `ulimit -f`, or choose a disk that is not "
               "FAT32.";
    default:
        return "Check the path and its disk, then try again.";
    }
}

// No path or file is to blame for these.
static bool is_breakdown(int cause) {
    return cause == EIO || cause == ESTALE || cause == ETIMEDOUT || cause == ENOTCONN ||
           cause == EHOSTDOWN || cause == EAGAIN || cause == EMFILE || cause == ENFILE ||
           cause == ENOMEM;
}

bool vf_fail_with_errno(vf_error *error, vf_status status, const char *verb, const char *path) {
    int cause = errno;
    vf_error fault = {0};
    vf_error_set(&fault, is_breakdown(cause) ? VF_FAILED : status, "cannot %s %s: %s. %s", verb,
                 vf_path_shown(path).text, strerror(cause), remedy_for(cause));
    fault.system_cause = cause;
    return vf_propagate(error, &fault);
}

bool vf_retry(vf_error *fault, int attempt) {
    enum { RETRIES = 3 }; // after 1, 2 and 4 seconds
    if (!fault->system_cause || attempt >= RETRIES)
        return false;
    vf_sleep(1 << attempt);
    *fault = (vf_error){0};
    return true;
}

static bool open_as(vf_file *file, const char *path, const char *actual, int flags,
                    vf_error *error) {
    // Without O_NONBLOCK, opening a named pipe would wait for ever.
    int descriptor = open(actual, flags | O_CLOEXEC | O_NONBLOCK, 0666);
    if (descriptor < 0)
        return vf_fail_with_errno(error, VF_BAD_INPUT, flags & O_CREAT ? "write" : "open", path);
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode))
        vf_error_set(error, VF_BAD_INPUT, "%s is not a regular file. Give the path of one.",
                     vf_path_shown(path).text);
    else
        file->path = vf_format(error, "%s", path);
    if (!file->path) {
        close(descriptor);
        return false;
    }
    file->descriptor = descriptor;
    file->bytes = facts.st_size;
    return true;
}

bool vf_file_open(vf_file *file, const char *path, vf_error *error) {
    *file = (vf_file){0};
    return open_as(file, path, path, O_RDONLY, error);
}

bool vf_file_read(const vf_file *file, int64_t offset, void *data, int64_t bytes, vf_error *error) {
    for (int64_t done = 0; done < bytes;) {
        ssize_t got =
            pread(file->descriptor, (char *)data + done, (size_t)(bytes - done), offset + done);
        if (got == 0)
            return VF_FAIL(error, VF_BAD_INPUT, "%s ends too early. Copy or download it again.",
                           file->path);
        if (got < 0 && errno != EINTR)
            return vf_fail_with_errno(error, VF_FAILED, "read", file->path);
        done += got > 0 ? got : 0;
    }
    return true;
}

uint64_t vf_file_digest(const char *path) {
    enum { BLOCKS = 8, BLOCK_WORDS = 512 };
    vf_error fault = {0};
    vf_file file;
    uint64_t digest = vf_file_open(&file, path, &fault) ? (uint64_t)file.bytes : 0;
    for (int b = 0; b < BLOCKS && fault.status == VF_OK; b++) {
        uint64_t words[BLOCK_WORDS] = {0};
        int64_t bytes = vf_min(sizeof words, file.bytes);
        vf_file_read(&file, (file.bytes - bytes) * b / (BLOCKS - 1), words, bytes, &fault);
        for (int i = 0; i < BLOCK_WORDS; i++)
            digest = vf_random(digest, words[i]);
    }
    vf_file_close(&file);
    return fault.status == VF_OK ? digest | 1 : 0;
}

bool vf_file_open_scratch(vf_file *file, vf_error *error) {
    *file = (vf_file){0};
    vf_temporary_folders folders = vf_get_temporary_folders();
    for (int i = 0; i < VF_COUNT(folders.items); i++) {
        const char *folder = folders.items[i];
        char *path = folder ? vf_path_join(folder, "voicefit-XXXXXX", error) : NULL;
        int descriptor = path ? mkostemp(path, O_CLOEXEC) : -1;
        if (descriptor >= 0) {
            unlink(path);
            *file = (vf_file){path, .descriptor = descriptor};
            return true;
        }
        vf_free(path);
    }
    return VF_FAIL(error, VF_FAILED,
                   "cannot make a temporary file in /var/tmp or /tmp: %s. Set TMPDIR to a folder "
                   "that may be written.",
                   strerror(errno));
}

bool vf_file_open_in_memory(vf_file *file, vf_error *error) {
    *file = (vf_file){.descriptor = memfd_create("voicefit", MFD_CLOEXEC)};
    if (file->descriptor < 0)
        return VF_FAIL(
            error, VF_FAILED,
            "cannot make a file in memory: %s. Close other programs, or raise `ulimit -n`.",
            strerror(errno));
    file->path = vf_format(error, "/proc/self/fd/%d", file->descriptor);
    if (!file->path)
        close(file->descriptor);
    return file->path != NULL;
}

void vf_file_measure(vf_file *file) {
    file->bytes = lseek(file->descriptor, 0, SEEK_END);
}

// A long name would pass the file system's limit with more after it, so its hash stands for its
// beginning.
static char *draft_path(const char *path, vf_error *error) {
    enum { LONGEST_NAME = 100 };
    const char *name = vf_path_name(path);
    if (strlen(name) <= LONGEST_NAME)
        return vf_format(error, "%s.%d" VF_DRAFT_SUFFIX, path, (int)getpid());
    const char *end = strchr(name, 0) - LONGEST_NAME;
    while ((*end & 0xC0) == 0x80)
        end++;
    return vf_format(error, "%.*s%016" PRIx64 "%s.%d" VF_DRAFT_SUFFIX, (int)(name - path), path,
                     vf_hash(name), end, (int)getpid());
}

bool vf_file_create(vf_file *file, const char *path, vf_error *error) {
    *file = (vf_file){0};
    // Renaming over a folder fails only at the end, and renaming over a device destroys it.
    if (vf_path_kind_of(path) > VF_PATH_FILE)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "cannot write %s: it is not a regular file. Give a file's name.",
                       vf_path_shown(path).text);
    char *draft = draft_path(path, error);
    if (!draft || !open_as(file, path, draft, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW, error)) {
        if (draft)
            vf_remove_file(draft);
        vf_free(draft);
        return false;
    }
    file->draft = draft;
    return true;
}

bool vf_file_write(vf_file *file, int64_t offset, const void *data, int64_t bytes,
                   vf_error *error) {
    for (int64_t done = 0; done < bytes;) {
        ssize_t put = pwrite(file->descriptor, (const char *)data + done, (size_t)(bytes - done),
                             offset + done);
        if (put < 0 && errno != EINTR)
            return vf_fail_with_errno(error, VF_FAILED, "write", file->path);
        done += put > 0 ? put : 0;
    }
    return true;
}

bool vf_file_reserve(vf_file *file, int64_t bytes, vf_error *error) {
    // Passing this limit would also send the caller's process SIGXFSZ.
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)bytes > limit.rlim_cur)
        errno = EFBIG;
    else if (fallocate(file->descriptor, 0, 0, bytes) == 0 ||
             (errno == EOPNOTSUPP && ftruncate(file->descriptor, bytes) == 0))
        return true;
    return vf_fail_with_errno(error, VF_FAILED, "write", file->path);
}

bool vf_file_sync(vf_file *file, vf_error *error) {
    return fsync(file->descriptor) == 0 ||
           vf_fail_with_errno(error, VF_FAILED, "write", file->path);
}

bool vf_file_commit_unsynced(vf_file *file, vf_error *error) {
    if (!vf_rename_file(file->draft, file->path, error))
        return false;
    vf_free(file->draft);
    file->draft = NULL;
    return true;
}

bool vf_file_commit(vf_file *file, vf_error *error) {
    char *parent = vf_path_parent(file->path, error);
    bool ok = parent && vf_file_sync(file, error) && vf_file_commit_unsynced(file, error);
    // Makes the new name survive a power cut, on the file systems that can sync a folder.
    int folder = ok ? open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder >= 0) {
        if (fsync(folder) != 0 && (errno == EIO || errno == ENOSPC || errno == EDQUOT))
            ok = vf_fail_with_errno(error, VF_FAILED, "write", file->path);
        close(folder);
    }
    vf_free(parent);
    return ok;
}

// Some network file systems have only one of the two kinds of lock.
static bool lock(int descriptor) {
    return flock(descriptor, LOCK_EX | LOCK_NB) == 0 ||
           (errno != EWOULDBLOCK &&
            fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0);
}

bool vf_file_open_journal(vf_file *file, const char *path, vf_error *error) {
    *file = (vf_file){0};
    if (!open_as(file, path, path, O_RDWR | O_CREAT, error))
        return false;
    if (lock(file->descriptor)) {
        vf_file_measure(file); // whoever held it may have written since it was opened
        return true;
    }
    int cause = errno;
    vf_file_close(file);
    if (cause == EWOULDBLOCK || cause == EACCES)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "another process is writing %s. Stop it, or choose another folder.",
                       vf_path_shown(path).text);
    return VF_FAIL(error, VF_BAD_INPUT,
                   "cannot lock %s: %s. Two processes could then overwrite each other's work, so "
                   "choose a folder on a disk that has locks.",
                   vf_path_shown(path).text, strerror(cause));
}

bool vf_file_is_in_place(const vf_file *file) {
    struct stat held, named;
    return fstat(file->descriptor, &held) == 0 && stat(file->path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

bool vf_file_append_bytes(vf_file *file, const void *data, int64_t bytes, vf_error *error) {
    if (!vf_file_write(file, file->bytes, data, bytes, error)) {
        vf_file_truncate(file, file->bytes, error); // a full disk may have taken a part
        return false;
    }
    file->bytes += bytes;
    return true;
}

bool vf_file_append(vf_file *file, const char *text, vf_error *error) {
    return vf_file_append_bytes(file, text, (int64_t)strlen(text), error);
}

bool vf_file_truncate(vf_file *file, int64_t bytes, vf_error *error) {
    file->bytes = bytes;
    return ftruncate(file->descriptor, bytes) == 0 ||
           vf_fail_with_errno(error, VF_FAILED, "write", file->path);
}

void vf_file_close(vf_file *file) {
    if (file->path)
        close(file->descriptor);
    if (file->draft)
        vf_remove_file(file->draft);
    vf_free(file->path);
    vf_free(file->draft);
    *file = (vf_file){0};
}

bool vf_make_folders(const char *path, vf_error *error) {
    if (vf_path_kind_of(path) == VF_PATH_FOLDER)
        return true;
    char *parent = vf_path_parent(path, error);
    bool ok = parent && (strcmp(parent, path) == 0 || vf_make_folders(parent, error));
    vf_free(parent);
    return ok && (mkdir(path, 0777) == 0 ||
                  (errno == EEXIST && vf_path_kind_of(path) == VF_PATH_FOLDER) ||
                  vf_fail_with_errno(error, VF_BAD_INPUT, "make the folder", path));
}

bool vf_rename_file(const char *from, const char *to, vf_error *error) {
    return rename(from, to) == 0 || vf_fail_with_errno(error, VF_FAILED, "write", to);
}

void vf_remove_file(const char *path) {
    unlink(path);
}

void vf_remove_folder(const char *path) {
    rmdir(path);
}
