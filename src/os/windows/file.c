#include "os/file.h"

#include "base/numbers.h"
#include "os/system.h"
#include "os/windows/handles.h"

#include <stdatomic.h>

#define READ_AND_WRITE (GENERIC_READ | GENERIC_WRITE)
#define LARGEST_TRANSFER_BYTES (16 * VF_MIB) // network drives refuse some larger ones

// The C library words these badly, or not at all.
const char *vf_errno_text(int cause) {
    switch (cause) {
    case EBUSY:
        return "Another program has it open";
    case EWOULDBLOCK:
        return "Another program has locked it";
    case EILSEQ:
        return "Windows allows none of < > : \" | ? * in a name, nor over 255 characters";
    default:
        return strerror(cause);
    }
}

int vf_native_open(const char *path, vf_open_mode mode) {
    static const struct {
        DWORD access, disposition, flags;
    } ways[] = {[VF_TO_READ] = {GENERIC_READ, OPEN_EXISTING},
                [VF_TO_UPDATE] = {READ_AND_WRITE, OPEN_ALWAYS},
                [VF_TO_LOCK] = {READ_AND_WRITE, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT},
                [VF_TO_OVERWRITE] = {READ_AND_WRITE, CREATE_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT}};
    return vf_create_file(path, ways[mode].access, VF_SHARE_ALL, ways[mode].disposition,
                          ways[mode].flags);
}

static int open_new(const char *folder, DWORD flags, vf_path *path) {
    static atomic_uint made;
    int descriptor = -1;
    do {
        *path = vf_path_in(folder, "voicefit-%d-%u", vf_process_id(), atomic_fetch_add(&made, 1));
        descriptor = vf_create_file(path->text, READ_AND_WRITE, VF_SHARE_ALL, CREATE_NEW, flags);
    } while (descriptor < 0 && errno == EEXIST);
    return descriptor;
}

// A file cannot be without a name, so it is hidden.
#define SCRATCH (FILE_FLAG_DELETE_ON_CLOSE | FILE_ATTRIBUTE_HIDDEN)

int vf_native_open_scratch(const char *folder) {
    return open_new(folder, SCRATCH, &(vf_path){""});
}

int vf_native_open_direct(const char *folder, bool *is_cached) {
    *is_cached = false;
    return open_new(folder, SCRATCH | FILE_FLAG_NO_BUFFERING, &(vf_path){""});
}

// Windows keeps a temporary file in its cache. fopen cannot open one that is to be deleted on
// closing, so it goes as a draft does.
bool vf_file_open_in_memory(vf_file *file, vf_error *error) {
    *file = (vf_file){.descriptor = -1};
    vf_temporary_folders folders = vf_get_temporary_folders();
    vf_path path = {""};
    for (int i = 0; i < VF_COUNT(folders.items) && file->descriptor < 0; i++)
        if (folders.items[i])
            file->descriptor = open_new(folders.items[i], FILE_ATTRIBUTE_TEMPORARY, &path);
    if (file->descriptor < 0)
        return vf_fail_with_errno(error, VF_FAILED, "make the temporary file", path.text);
    file->draft = vf_format(error, "%s", path.text);
    file->path = file->draft ? vf_format(error, "%s", path.text) : NULL;
    if (file->path)
        return true;
    vf_native_close(file->descriptor);
    vf_file_close(file);
    return false;
}

void vf_native_close(int descriptor) {
    CloseHandle(vf_handle_of(descriptor));
}

int64_t vf_native_size(int descriptor) {
    FILE_STANDARD_INFO facts;
    HANDLE file = vf_handle_of(descriptor);
    bool is_regular = GetFileType(file) == FILE_TYPE_DISK &&
                      GetFileInformationByHandleEx(file, FileStandardInfo, &facts, sizeof facts) &&
                      !facts.Directory;
    return is_regular ? facts.EndOfFile.QuadPart : -1;
}

uint64_t vf_native_identity(int descriptor) {
    BY_HANDLE_FILE_INFORMATION facts;
    if (!GetFileInformationByHandle(vf_handle_of(descriptor), &facts))
        return 0;
    uint64_t number = (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow;
    if (!number || number == UINT64_MAX) // some cloud and network drives do not number their files
        number = vf_hash(vf_final_path(descriptor).text);
    return vf_identity_of(facts.dwVolumeSerialNumber, number);
}

static OVERLAPPED at(int64_t offset) {
    return (OVERLAPPED){.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
}

int64_t vf_native_read(int descriptor, int64_t offset, void *data, int64_t bytes) {
    OVERLAPPED place = at(offset);
    DWORD wanted = (DWORD)vf_min(bytes, LARGEST_TRANSFER_BYTES), got = 0;
    bool ok = ReadFile(vf_handle_of(descriptor), data, wanted, &got, &place) ||
              GetLastError() == ERROR_HANDLE_EOF;
    return vf_succeeded(ok) ? (int64_t)got : -1;
}

int64_t vf_native_write(int descriptor, int64_t offset, const void *data, int64_t bytes) {
    OVERLAPPED place = at(offset);
    DWORD given = (DWORD)vf_min(bytes, LARGEST_TRANSFER_BYTES), put = 0;
    bool ok = WriteFile(vf_handle_of(descriptor), data, given, &put, &place);
    return vf_succeeded(ok) ? (int64_t)put : -1;
}

bool vf_native_resize(int descriptor, int64_t bytes) {
    FILE_END_OF_FILE_INFO end = {.EndOfFile.QuadPart = bytes};
    return vf_succeeded(
        SetFileInformationByHandle(vf_handle_of(descriptor), FileEndOfFileInfo, &end, sizeof end));
}

// A file has no holes unless it asks for them.
bool vf_native_reserve(int descriptor, int64_t bytes) {
    return vf_native_size(descriptor) >= bytes || vf_native_resize(descriptor, bytes);
}

bool vf_native_sync(int descriptor) {
    return vf_succeeded(FlushFileBuffers(vf_handle_of(descriptor)));
}

bool vf_native_sync_folder(const char *folder) {
    int descriptor = vf_create_file(folder, GENERIC_WRITE, VF_SHARE_ALL, OPEN_EXISTING, 0);
    if (descriptor < 0)
        return false;
    bool ok = vf_native_sync(descriptor);
    vf_native_close(descriptor);
    return ok;
}

// Every file system here takes unbuffered transfers, so nothing is in the cache.
bool vf_native_uncache(int descriptor, bool was_written) {
    (void)descriptor, (void)was_written;
    return true;
}

static bool lock_byte(int descriptor, int64_t offset) {
    OVERLAPPED place = at(offset);
    return vf_succeeded(LockFileEx(vf_handle_of(descriptor),
                                   LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0,
                                   &place));
}

// Others cannot read a locked byte, so it lies far past the end.
bool vf_native_lock_journal(int descriptor) {
    return lock_byte(descriptor, INT64_C(1) << 62);
}

bool vf_native_lock_as_filelock(int descriptor) {
    return lock_byte(descriptor, 0);
}

bool vf_native_make_folder(const char *path) {
    return vf_succeeded(CreateDirectoryW(vf_wide_path(path).text, NULL));
}

// NTFS can replace a file that is open, since Windows 10. MinGW's headers lack the names.
static bool rename_as_posix(const char *from, const char *to) {
    enum { FILE_RENAME_INFO_EX = 22, REPLACE_IF_EXISTS = 1, POSIX_SEMANTICS = 2 };
    struct {
        DWORD flags;
        HANDLE root;
        DWORD name_bytes;
        vf_wide_text name;
    } request = {REPLACE_IF_EXISTS | POSIX_SEMANTICS, .name = vf_wide_path(to)};
    request.name_bytes = (DWORD)(wcslen(request.name.text) * sizeof(wchar_t));
    int descriptor =
        vf_create_file(from, DELETE, VF_SHARE_ALL, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT);
    if (descriptor < 0)
        return false;
    bool ok = SetFileInformationByHandle(vf_handle_of(descriptor),
                                         (FILE_INFO_BY_HANDLE_CLASS)FILE_RENAME_INFO_EX, &request,
                                         sizeof request);
    vf_native_close(descriptor);
    return ok;
}

static bool move(const char *from, const char *to) {
    return vf_succeeded(MoveFileExW(vf_wide_path(from).text, vf_wide_path(to).text,
                                    MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH));
}

// Other file systems refuse to replace an open file, but let it be renamed.
static bool move_aside_and_replace(const char *from, const char *to) {
    char aside[VF_MAX_PATH_BYTES + sizeof ".old" VF_DRAFT_SUFFIX];
    snprintf(aside, sizeof aside, "%s.old" VF_DRAFT_SUFFIX, from);
    if (vf_path_kind_of(to) != VF_PATH_FILE || !move(to, aside))
        return false;
    bool ok = move(from, to);
    if (ok)
        vf_remove_file(aside);
    else
        move(aside, to);
    return ok;
}

// Virus scanners and indexers hold a new file for a moment, so this waits two seconds for them.
bool vf_native_rename(const char *from, const char *to) {
    for (double pause = 1.0 / 128;; pause *= 2) {
        if (rename_as_posix(from, to) || move(from, to) ||
            (errno == EACCES && move_aside_and_replace(from, to)))
            return true;
        if ((errno != EACCES && errno != EBUSY) || pause > 1)
            return false;
        vf_sleep(pause);
    }
}

void vf_remove_file(const char *path) {
    DeleteFileW(vf_wide_path(path).text);
}

void vf_remove_folder(const char *path) {
    RemoveDirectoryW(vf_wide_path(path).text);
}
