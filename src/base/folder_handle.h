// A path that leads to one folder for as long as it is open: also once the folder has been renamed,
// and never to another that has taken its name.
#ifndef VF_BASE_FOLDER_HANDLE_H
#define VF_BASE_FOLDER_HANDLE_H

#include "base/error.h"

// A zeroed one is closed.
typedef struct {
    char path[32];
    int descriptor;
} vf_folder_handle;

bool vf_folder_handle_open(vf_folder_handle *handle, const char *folder, vf_error *error);
void vf_folder_handle_close(vf_folder_handle *handle);

typedef struct {
    char text[VF_MESSAGE_BYTES / 2];
} vf_shown_path;

// Any path, for a message: one that begins with a handle's gets the folder's present name.
vf_shown_path vf_path_shown(const char *path);

#endif
