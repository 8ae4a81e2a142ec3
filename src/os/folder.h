// The entries of a folder, hidden ones aside, in bounded memory however many they are.
#pragma once

#include "os/file.h"

typedef struct {
    const char *path, *name;
    bool is_folder; // or a link to one
} vf_entry;

// False ends the visit, as a failure.
typedef bool vf_entry_visitor(void *context, vf_entry entry, vf_error *error);

bool vf_folder_visit(const char *folder, vf_entry_visitor *visit, void *context, vf_error *error);

// In byte order of names.
bool vf_folder_visit_in_order(const char *folder, vf_entry_visitor *visit, void *context,
                              vf_error *error);

// Removes the files that were created and never committed: all, or those whose names `is_ours`.
bool vf_remove_drafts(const char *folder, bool (*is_ours)(const char *name), vf_error *error);

// A path that leads to one folder for as long as it is open: also once the folder has been renamed,
// and never to another that has taken its name. Windows does not let it be renamed meanwhile. A
// zeroed one is closed.
typedef struct {
    char path[VF_LINUX_OR_WINDOWS(32, VF_MAX_PATH_BYTES + 1)];
    int descriptor;
} vf_folder_handle;

bool vf_folder_handle_open(vf_folder_handle *handle, const char *folder, vf_error *error);
void vf_folder_handle_close(vf_folder_handle *handle);
