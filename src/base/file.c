#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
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

static bool fail_with_errno(vf_error *error, vf_status status, const char *verb, const char *path) {
    int cause = errno;
    return VF_FAIL(error, status, "cannot %s %s: %s. %s", verb, path, strerror(cause),
                   remedy_for(cause));
}

static bool open_as(vf_file *file, const char *path, const char *actual, int flags,
                    vf_error *error) {
    // Without O_NONBLOCK, opening a named pipe would wait for ever.
    int descriptor = open(actual, flags | O_CLOEXEC | O_NONBLOCK, 0666);
    if (descriptor < 0)
        return fail_with_errno(error, VF_BAD_INPUT, flags & O_CREAT ? "write" : "open", path);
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
            return fail_with_errno(error, VF_FAILED, "read", file->path);
        done += got > 0 ? got : 0;
    }
    return true;
}

int vf_file_lend(const vf_file *file) {
    return lseek(file->descriptor, 0, SEEK_SET) == 0 ? fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0)
                                                     : -1;
}

int64_t vf_file_position(const vf_file *file) {
    return lseek(file->descriptor, 0, SEEK_CUR);
}

bool vf_file_create(vf_file *file, const char *path, vf_error *error) {
    *file = (vf_file){0};
    // Renaming over a folder fails only at the end, and renaming over a device destroys it.
    if (vf_path_kind_of(path) > VF_PATH_FILE)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "cannot write %s: it is not a regular file. Give a file's name.", path);
    char *draft = vf_format(error, "%s.%d" VF_DRAFT_SUFFIX, path, (int)getpid());
    if (!draft || !open_as(file, path, draft, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW, error)) {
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
            return fail_with_errno(error, VF_FAILED, "write", file->path);
        done += put > 0 ? put : 0;
    }
    return true;
}

bool vf_file_sync(vf_file *file, vf_error *error) {
    return fsync(file->descriptor) == 0 || fail_with_errno(error, VF_FAILED, "write", file->path);
}

bool vf_file_commit(vf_file *file, vf_error *error) {
    char *parent = vf_path_parent(file->path, error);
    bool ok = parent && vf_file_sync(file, error) &&
              (rename(file->draft, file->path) == 0 ||
               fail_with_errno(error, VF_FAILED, "write", file->path));
    if (ok) {
        vf_free(file->draft);
        file->draft = NULL;
        // Makes the new name survive a power cut, on the file systems that can sync a folder.
        int folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0) {
            fsync(folder);
            close(folder);
        }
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

bool vf_file_append(vf_file *file, const char *text, vf_error *error) {
    int64_t bytes = (int64_t)strlen(text);
    if (!vf_file_write(file, file->bytes, text, bytes, error))
        return false;
    file->bytes += bytes;
    return true;
}

bool vf_file_truncate(vf_file *file, int64_t bytes, vf_error *error) {
    file->bytes = bytes;
    return ftruncate(file->descriptor, bytes) == 0 ||
           fail_with_errno(error, VF_FAILED, "write", file->path);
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

vf_path_kind vf_path_kind_of(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0)
        return VF_PATH_ABSENT;
    if (S_ISREG(facts.st_mode))
        return VF_PATH_FILE;
    return S_ISDIR(facts.st_mode) ? VF_PATH_FOLDER : VF_PATH_OTHER;
}

bool vf_any_path_matches(const char *pattern) {
    glob_t found = {0};
    bool any = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return any;
}

bool vf_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

char *vf_path_parent(const char *path, vf_error *error) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return vf_format(error, ".");
    return vf_format(error, "%.*s", slash == path ? 1 : (int)(slash - path), path);
}

bool vf_make_folders(const char *path, vf_error *error) {
    if (vf_path_kind_of(path) == VF_PATH_FOLDER)
        return true;
    char *parent = vf_path_parent(path, error);
    bool ok = parent && (strcmp(parent, path) == 0 || vf_make_folders(parent, error));
    vf_free(parent);
    return ok && (mkdir(path, 0777) == 0 ||
                  (errno == EEXIST && vf_path_kind_of(path) == VF_PATH_FOLDER) ||
                  fail_with_errno(error, VF_BAD_INPUT, "make the folder", path));
}

void vf_remove_file(const char *path) {
    unlink(path);
}

// A folder's names, packed because a dataset may hold half a million of them.
typedef struct {
    VF_LIST(char) text;
    VF_LIST(int) starts;
} name_list;

static bool list_names(const char *folder, name_list *names, vf_error *error) {
    DIR *stream = opendir(folder);
    if (!stream)
        return fail_with_errno(error, VF_BAD_INPUT, "open the folder", folder);
    bool ok = true;
    while (ok) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry) {
            ok = errno == 0 || fail_with_errno(error, VF_FAILED, "read the folder", folder);
            break;
        }
        if (entry->d_name[0] == '.')
            continue;
        int bytes = (int)strlen(entry->d_name) + 1;
        ok = VF_RESERVE(names->text, (int64_t)names->text.count + bytes, error) &&
             VF_PUSH(names->starts, error, names->text.count);
        if (ok) {
            memcpy(names->text.items + names->text.count, entry->d_name, (size_t)bytes);
            names->text.count += bytes;
        }
    }
    closedir(stream);
    return ok;
}

static int by_name(const void *a, const void *b, void *text) {
    return strcmp((char *)text + *(const int *)a, (char *)text + *(const int *)b);
}

bool vf_folder_visit(const char *folder, vf_entry_visitor *visit, void *context, vf_error *error) {
    name_list names = {0};
    bool ok = list_names(folder, &names, error);
    if (ok && names.starts.count)
        qsort_r(names.starts.items, (size_t)names.starts.count, sizeof(int), by_name,
                names.text.items);
    for (int i = 0; ok && i < names.starts.count; i++) {
        const char *name = names.text.items + names.starts.items[i];
        char *path = vf_format(error, "%s/%s", folder, name);
        ok = path && visit(context, path, name, error);
        vf_free(path);
    }
    vf_free(names.text.items);
    vf_free(names.starts.items);
    return ok;
}
