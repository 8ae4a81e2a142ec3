// The entries of a folder, hidden ones aside, in bounded memory however many they are.
#ifndef VF_BASE_FOLDER_H
#define VF_BASE_FOLDER_H

#include "base/file.h"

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

#endif
