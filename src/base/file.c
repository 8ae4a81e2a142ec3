#include "base/file.h"

#include "base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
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
    case EFBIG:
        return "Make room on that disk and run the same command again.";
    default:
        return "Check the path and its disk, then try again.";
    }
}

bool vf_fail_with_errno(vf_error *error, vf_status status, const char *verb, const char *path) {
    int cause = errno;
    return VF_FAIL(error, status, "cannot %s %s: %s. %s", verb, path, strerror(cause),
                   remedy_for(cause));
}

static bool open_as(vf_file *file, const char *path, const char *actual, int flags,
                    vf_error *error) {
    // Without O_NONBLOCK, opening a named pipe would wait for ever.
    int descriptor = open(actual, flags | O_CLOEXEC | O_NONBLOCK, 0666);
    if (descriptor < 0)
        return vf_fail_with_errno(error, VF_BAD_INPUT, flags & O_CREAT ? "write" : "open", path);
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode))
        vf_error_set(error, VF_BAD_INPUT, "%s is not a regular file. Give the path of one.", path);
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

bool vf_file_open_scratch(vf_file *file, vf_error *error) {
    *file = (vf_file){0};
    // /tmp is often held in memory, so it comes last.
    const char *folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (int i = 0; i < VF_COUNT(folders); i++) {
        char *path = folders[i] ? vf_format(error, "%s/voicefit-XXXXXX", folders[i]) : NULL;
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

void vf_file_measure(vf_file *file) {
    file->bytes = lseek(file->descriptor, 0, SEEK_END);
}

bool vf_file_create(vf_file *file, const char *path, vf_error *error) {
    *file = (vf_file){0};
    // Renaming over a folder fails only at the end, and renaming over a device destroys it.
    if (vf_path_kind_of(path) > VF_PATH_FILE)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "cannot write %s: it is not a regular file. Give a file's name.", path);
    char *draft = vf_format(error, "%s.%d" VF_DRAFT_SUFFIX, path, (int)getpid());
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

bool vf_file_open_journal(vf_file *file, const char *path, vf_error *error) {
    *file = (vf_file){0};
    if (!open_as(file, path, path, O_RDWR | O_CREAT, error))
        return false;
    if (flock(file->descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return true;
    vf_file_close(file);
    return VF_FAIL(error, VF_BAD_INPUT,
                   "another process is writing %s. Stop it, or choose another folder.", path);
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
