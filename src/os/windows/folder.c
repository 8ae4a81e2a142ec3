#include "os/folder.h"

#include "os/windows/handles.h"

static bool visit_entry(const char *folder, const WIN32_FIND_DATAW *entry, vf_entry_visitor *visit,
                        void *context, vf_error *error) {
    if (*entry->cFileName == L'.' || entry->dwFileAttributes & FILE_ATTRIBUTE_HIDDEN)
        return true;
    char name[VF_MAX_NAME_BYTES + 1] = "";
    WideCharToMultiByte(CP_UTF8, 0, entry->cFileName, -1, name, sizeof name, NULL, NULL);
    char *path = vf_path_join(folder, name, error);
    bool is_folder = entry->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
    bool ok = path && visit(context, (vf_entry){path, vf_path_name(path), is_folder}, error);
    vf_free(path);
    return ok;
}

// Its buffers stay off the stack while folders within folders are visited.
__attribute__((noinline)) static HANDLE find_first(const char *folder, WIN32_FIND_DATAW *entry) {
    return FindFirstFileExW(vf_wide_path(vf_path_in(folder, "*").text).text, FindExInfoBasic, entry,
                            FindExSearchNameMatch, NULL, 0);
}

bool vf_folder_visit(const char *folder, vf_entry_visitor *visit, void *context, vf_error *error) {
    WIN32_FIND_DATAW entry;
    HANDLE search = find_first(folder, &entry);
    if (!vf_succeeded(search != INVALID_HANDLE_VALUE)) // an empty drive has not even "."
        return (errno == ENOENT && vf_path_kind_of(folder) == VF_PATH_FOLDER) ||
               vf_fail_with_errno(error, VF_BAD_INPUT, "open the folder", folder);
    bool ok = true;
    do
        ok = visit_entry(folder, &entry, visit, context, error);
    while (ok && FindNextFileW(search, &entry));
    ok = ok && (vf_succeeded(GetLastError() == ERROR_NO_MORE_FILES) ||
                vf_fail_with_errno(error, VF_FAILED, "read the folder", folder));
    FindClose(search);
    return ok;
}

// Without FILE_SHARE_DELETE, neither it nor a folder above it can be renamed or removed.
bool vf_folder_handle_open(vf_folder_handle *handle, const char *folder, vf_error *error) {
    *handle = (vf_folder_handle){.descriptor = vf_create_file(folder, FILE_LIST_DIRECTORY,
                                                              FILE_SHARE_READ | FILE_SHARE_WRITE,
                                                              OPEN_EXISTING, 0)};
    if (handle->descriptor < 0)
        return vf_fail_with_errno(error, VF_BAD_INPUT, "open the folder", folder);
    char *path = vf_path_resolved(folder, error);
    if (path)
        snprintf(handle->path, sizeof handle->path, "%s", path);
    else
        vf_native_close(handle->descriptor);
    vf_free(path);
    return *handle->path;
}

void vf_folder_handle_close(vf_folder_handle *handle) {
    if (*handle->path)
        vf_native_close(handle->descriptor);
    *handle = (vf_folder_handle){0};
}
