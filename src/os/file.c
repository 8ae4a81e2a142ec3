#include "os/file.h"

#include "base/numbers.h"
#include "base/random.h"
#include "os/native_file.h"
#include "os/system.h"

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
        return VF_LINUX_OR_WINDOWS("Make room for a file of that size: raise `ulimit -f`, or "
                                   "choose a disk that is not FAT32.",
                                   "Choose a disk that is not FAT32.");
    case EBUSY:
        return "Close the program that is using it, and run the same command again.";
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
                 vf_path_shown(path).text, vf_errno_text(cause), remedy_for(cause));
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

static bool open_as(vf_file *file, const char *path, const char *actual, vf_open_mode mode,
                    vf_error *error) {
    int descriptor = vf_native_open(actual, mode);
    if (descriptor < 0)
        return vf_fail_with_errno(error, VF_BAD_INPUT, mode == VF_TO_READ ? "open" : "write", path);
    int64_t bytes = vf_native_size(descriptor);
    if (bytes < 0)
        vf_error_set(error, VF_BAD_INPUT, "%s is not a regular file. Give the path of one.",
                     vf_path_shown(path).text);
    else
        file->path = vf_format(error, "%s", path);
    if (!file->path) {
        vf_native_close(descriptor);
        return false;
    }
    file->descriptor = descriptor;
    file->bytes = bytes;
    return true;
}

bool vf_file_open(vf_file *file, const char *path, vf_error *error) {
    *file = (vf_file){0};
    return open_as(file, path, path, VF_TO_READ, error);
}

bool vf_file_read(const vf_file *file, int64_t offset, void *data, int64_t bytes, vf_error *error) {
    for (int64_t done = 0; done < bytes;) {
        int64_t got =
            vf_native_read(file->descriptor, offset + done, (char *)data + done, bytes - done);
        if (got == 0)
            return VF_FAIL(error, VF_BAD_INPUT, "%s ends too early. Copy or download it again.",
                           file->path);
        if (got < 0)
            return vf_fail_with_errno(error, VF_FAILED, "read", file->path);
        done += got;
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
        int descriptor = folders.items[i] ? vf_native_open_scratch(folders.items[i]) : -1;
        if (descriptor < 0)
            continue;
        *file = (vf_file){vf_format(error, "a temporary file in %s", folders.items[i]),
                          .descriptor = descriptor};
        if (!file->path)
            vf_native_close(descriptor);
        return file->path != NULL;
    }
    return VF_FAIL(
        error, VF_FAILED,
        "cannot make a temporary file in %s: %s. Set TMPDIR to a folder that may be written.",
        VF_LINUX_OR_WINDOWS("/var/tmp or /tmp", "%TEMP%"), vf_errno_text(errno));
}

void vf_file_measure(vf_file *file) {
    file->bytes = vf_native_size(file->descriptor);
}

// A long name would pass the file system's limit with more after it, so its hash stands for its
// beginning.
static char *draft_path(const char *path, vf_error *error) {
    enum { LONGEST_NAME = 100 };
    const char *name = vf_path_name(path);
    if (strlen(name) <= LONGEST_NAME)
        return vf_format(error, "%s.%d" VF_DRAFT_SUFFIX, path, vf_process_id());
    const char *end = strchr(name, 0) - LONGEST_NAME;
    while ((*end & 0xC0) == 0x80)
        end++;
    return vf_format(error, "%.*s%016" PRIx64 "%s.%d" VF_DRAFT_SUFFIX, (int)(name - path), path,
                     vf_hash(name), end, vf_process_id());
}

bool vf_file_create(vf_file *file, const char *path, vf_error *error) {
    *file = (vf_file){0};
    // Renaming over a folder fails only at the end, and renaming over a device destroys it.
    if (vf_path_kind_of(path) > VF_PATH_FILE)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "cannot write %s: it is not a regular file. Give a file's name.",
                       vf_path_shown(path).text);
    char *draft = draft_path(path, error);
    if (!draft || !open_as(file, path, draft, VF_TO_OVERWRITE, error)) {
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
        int64_t put = vf_native_write(file->descriptor, offset + done, (const char *)data + done,
                                      bytes - done);
        if (put < 0)
            return vf_fail_with_errno(error, VF_FAILED, "write", file->path);
        done += put;
    }
    return true;
}

bool vf_file_reserve(vf_file *file, int64_t bytes, vf_error *error) {
    return vf_native_reserve(file->descriptor, bytes) ||
           vf_fail_with_errno(error, VF_FAILED, "write", file->path);
}

bool vf_file_sync(vf_file *file, vf_error *error) {
    return vf_native_sync(file->descriptor) ||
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
    if (ok && !vf_native_sync_folder(parent) &&
        (errno == EIO || errno == ENOSPC || errno == EDQUOT))
        ok = vf_fail_with_errno(error, VF_FAILED, "write", file->path);
    vf_free(parent);
    return ok;
}

bool vf_file_open_journal(vf_file *file, const char *path, vf_error *error) {
    *file = (vf_file){0};
    if (!open_as(file, path, path, VF_TO_UPDATE, error))
        return false;
    if (vf_native_lock_journal(file->descriptor)) {
        vf_file_measure(file); // whoever held it may have written since it was opened
        return true;
    }
    int cause = errno;
    vf_file_close(file);
    if (cause == EWOULDBLOCK)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "another process is writing %s. Stop it, or choose another folder.",
                       vf_path_shown(path).text);
    return VF_FAIL(error, VF_BAD_INPUT,
                   "cannot lock %s: %s. Two processes could then overwrite each other's work, so "
                   "choose a folder on a disk that has locks.",
                   vf_path_shown(path).text, vf_errno_text(cause));
}

bool vf_file_is_in_place(const vf_file *file) {
    uint64_t identity = vf_native_identity(file->descriptor);
    return identity && identity == vf_path_identity(file->path);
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
    return vf_native_resize(file->descriptor, bytes) ||
           vf_fail_with_errno(error, VF_FAILED, "write", file->path);
}

void vf_file_close(vf_file *file) {
    if (file->path)
        vf_native_close(file->descriptor);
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
    return ok && (vf_native_make_folder(path) ||
                  (errno == EEXIST && vf_path_kind_of(path) == VF_PATH_FOLDER) ||
                  vf_fail_with_errno(error, VF_BAD_INPUT, "make the folder", path));
}

bool vf_rename_file(const char *from, const char *to, vf_error *error) {
    return vf_native_rename(from, to) || vf_fail_with_errno(error, VF_FAILED, "write", to);
}

bool vf_copy_file(const char *from, const char *to, vf_error *error) {
    char block[32 * VF_KIB];
    vf_file original, copy = {0};
    bool ok = vf_file_open(&original, from, error) && vf_file_create(&copy, to, error);
    while (ok && copy.bytes < original.bytes) {
        int64_t bytes = vf_min(sizeof block, original.bytes - copy.bytes);
        ok = vf_file_read(&original, copy.bytes, block, bytes, error) &&
             vf_file_append_bytes(&copy, block, bytes, error);
    }
    ok = ok && vf_file_commit_unsynced(&copy, error);
    vf_file_close(&copy);
    vf_file_close(&original);
    return ok;
}
