#include "os/folder.h"

#include "base/buffer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool vf_folder_visit(const char *folder, vf_entry_visitor *visit, void *context, vf_error *error) {
    DIR *stream = opendir(folder);
    if (!stream)
        return vf_fail_with_errno(error, VF_BAD_INPUT, "open the folder", folder);
    vf_buffer path = {0};
    bool ok = vf_buffer_format(&path, error, "%s%s", folder, *vf_path_name(folder) ? "/" : "");
    for (int start = path.count; ok; path.count = start) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry) {
            ok = errno == 0 || vf_fail_with_errno(error, VF_FAILED, "read the folder", folder);
            break;
        }
        if (entry->d_name[0] == '.')
            continue;
        ok = vf_buffer_add_text(&path, entry->d_name, error);
        if (!ok)
            break;
        bool is_folder = entry->d_type == DT_DIR ||
                         (entry->d_type != DT_REG && vf_path_kind_of(path.items) == VF_PATH_FOLDER);
        ok = visit(context, (vf_entry){path.items, path.items + start, is_folder}, error);
    }
    closedir(stream);
    vf_free(path.items);
    return ok;
}

bool vf_folder_handle_open(vf_folder_handle *handle, const char *folder, vf_error *error) {
    *handle = (vf_folder_handle){.descriptor = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    if (handle->descriptor < 0)
        return vf_fail_with_errno(error, VF_BAD_INPUT, "open the folder", folder);
    snprintf(handle->path, sizeof handle->path, "/proc/self/fd/%d", handle->descriptor);
    return true;
}

void vf_folder_handle_close(vf_folder_handle *handle) {
    if (*handle->path)
        close(handle->descriptor);
    *handle = (vf_folder_handle){0};
}
