#include "base/folder_handle.h"

#include "base/file.h"
#include "base/words.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DESCRIPTORS "/proc/self/fd/"

bool vf_folder_handle_open(vf_folder_handle *handle, const char *folder, vf_error *error) {
    *handle = (vf_folder_handle){.descriptor = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    if (handle->descriptor < 0)
        return vf_fail_with_errno(error, VF_BAD_INPUT, "open the folder", folder);
    snprintf(handle->path, sizeof handle->path, DESCRIPTORS "%d", handle->descriptor);
    return true;
}

void vf_folder_handle_close(vf_folder_handle *handle) {
    if (*handle->path)
        close(handle->descriptor);
    *handle = (vf_folder_handle){0};
}

vf_shown_path vf_path_shown(const char *path) {
    vf_shown_path shown;
    ssize_t length = 0;
    if (vf_starts_with(path, DESCRIPTORS)) {
        const char *rest = strchrnul(path + strlen(DESCRIPTORS), '/');
        char link[32];
        snprintf(link, sizeof link, "%.*s", (int)(rest - path), path);
        length = readlink(link, shown.text, sizeof shown.text - 1);
        path = length > 0 ? rest : path;
    }
    length = length > 0 ? length : 0;
    snprintf(shown.text + length, sizeof shown.text - (size_t)length, "%s", path);
    return shown;
}
