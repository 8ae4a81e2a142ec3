// The parts of a path, and what the file system says of it. Nothing here opens or changes a file.
#ifndef VF_BASE_PATH_H
#define VF_BASE_PATH_H

#include "base/memory.h"

const char *vf_path_name(const char *path);
const char *vf_path_ending(const char *path); // from the name's last dot; "" if it has none
// These two are for vf_free.
char *vf_path_parent(const char *path, vf_error *error);
char *vf_path_resolved(const char *path, vf_error *error); // absolute, if it exists

typedef enum { VF_PATH_ABSENT, VF_PATH_FILE, VF_PATH_FOLDER, VF_PATH_OTHER } vf_path_kind;

vf_path_kind vf_path_kind_of(const char *path);
bool vf_is_link(const char *path);
bool vf_has_entry(const char *folder, const char *name, vf_path_kind kind);
bool vf_any_path_matches(const char *pattern); // as in a shell, braces included

uint64_t vf_path_identity(const char *path); // the same by any path; 0 if there is nothing
bool vf_same_file(const char *a, const char *b);

// Zeroed unless the path leads to a regular file.
typedef struct {
    uint64_t version; // changes with the file's size and time
    int64_t bytes;
} vf_file_stamp;

vf_file_stamp vf_stamp_of(const char *path);

typedef struct {
    uint64_t identity;
    bool is_memory; // such as tmpfs
    bool is_remote; // a network's, or served through FUSE, as cloud drives are
    bool is_writable;
} vf_disk;

// These two are of the disk where a folder is, or would be made.
vf_disk vf_disk_of(const char *folder);
int64_t vf_disk_free_bytes(const char *folder, vf_error *error); // INT64_MAX if it does not tell

#endif
