#include "os/path.h"

#include "os/system.h"
#include "os/windows/handles.h"

// Follows links. Zeroed if there is nothing.
typedef struct {
    vf_path_kind kind;
    uint64_t identity;
    BY_HANDLE_FILE_INFORMATION facts;
} description;

static description describe(const char *path) {
    description d = {0};
    int descriptor = vf_open_to_inspect(path, 0);
    if (descriptor < 0)
        return d;
    HANDLE file = vf_handle_of(descriptor);
    if (GetFileType(file) != FILE_TYPE_DISK || !GetFileInformationByHandle(file, &d.facts))
        d.kind = VF_PATH_OTHER;
    else
        d.kind =
            d.facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? VF_PATH_FOLDER : VF_PATH_FILE;
    d.identity = vf_native_identity(descriptor);
    vf_native_close(descriptor);
    return d;
}

vf_path_kind vf_path_kind_of(const char *path) {
    return describe(path).kind;
}

uint64_t vf_path_identity(const char *path) {
    return describe(path).identity;
}

// A cloud drive's files are reparse points too, but stand for no other name.
bool vf_is_link(const char *path) {
    int descriptor = vf_open_to_inspect(path, FILE_FLAG_OPEN_REPARSE_POINT);
    if (descriptor < 0)
        return false;
    FILE_ATTRIBUTE_TAG_INFO facts = {0};
    GetFileInformationByHandleEx(vf_handle_of(descriptor), FileAttributeTagInfo, &facts,
                                 sizeof facts);
    vf_native_close(descriptor);
    return facts.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT &&
           IsReparseTagNameSurrogate(facts.ReparseTag);
}

vf_file_stamp vf_stamp_of(const char *path) {
    description d = describe(path);
    if (d.kind != VF_PATH_FILE)
        return (vf_file_stamp){0};
    int64_t ticks = vf_ticks_since_1970(d.facts.ftLastWriteTime);
    return vf_make_stamp((int64_t)d.facts.nFileSizeHigh << 32 | d.facts.nFileSizeLow,
                         ticks / VF_TICKS_A_SECOND, ticks % VF_TICKS_A_SECOND * 100);
}

char *vf_path_resolved(const char *path, vf_error *error) {
    int descriptor = vf_open_to_inspect(path, 0);
    if (descriptor < 0)
        return vf_format(error, "%s", path);
    vf_path resolved = vf_final_path(descriptor);
    vf_native_close(descriptor);
    return vf_format(error, "%s",
                     *resolved.text ? resolved.text : vf_narrow_path(vf_wide_path(path).text).text);
}

vf_shown_path vf_path_shown(const char *path) {
    vf_shown_path shown;
    snprintf(shown.text, sizeof shown.text, "%s", path);
    return shown;
}

vf_temporary_folders vf_get_temporary_folders(void) {
    return (vf_temporary_folders){{vf_env("TMPDIR"), vf_env("TMP"), vf_env("TEMP")}};
}

char *vf_cache_folder(vf_error *error) {
    const char *cache = vf_env("XDG_CACHE_HOME");
    cache = cache && vf_path_is_absolute(cache) ? cache : vf_env("LOCALAPPDATA");
    return cache && *cache ? vf_path_join(cache, "voicefit", error) : NULL;
}

bool vf_any_path_matches(const char *pattern) {
    vf_wide_text expanded = {L""};
    ExpandEnvironmentStringsW(vf_wide(pattern).text, expanded.text, VF_MAX_PATH_BYTES);
    HANDLE search = FindFirstFileW(expanded.text, &(WIN32_FIND_DATAW){0});
    return search != INVALID_HANDLE_VALUE && FindClose(search);
}

static bool is_writable(const char *folder) {
    int descriptor = vf_create_file(folder, FILE_ADD_FILE, VF_SHARE_ALL, OPEN_EXISTING, 0);
    if (descriptor >= 0)
        vf_native_close(descriptor);
    return descriptor >= 0;
}

bool vf_describe_disk(const char *folder, vf_disk *disk) {
    description d = describe(folder);
    if (d.kind == VF_PATH_ABSENT)
        return false;
    vf_wide_text inside = vf_wide_path(vf_path_in(folder, "%s", "").text), root = {L""};
    GetVolumePathNameW(inside.text, root.text, VF_MAX_PATH_BYTES);
    UINT type = GetDriveTypeW(root.text);
    ULARGE_INTEGER available = {.QuadPart = INT64_MAX};
    GetDiskFreeSpaceExW(inside.text, &available, NULL, NULL);
    *disk = (vf_disk){.identity = d.facts.dwVolumeSerialNumber,
                      .is_memory = type == DRIVE_RAMDISK,
                      .is_remote = type == DRIVE_REMOTE,
                      .is_writable = is_writable(folder),
                      .free_bytes = (int64_t)available.QuadPart};
    return true;
}
