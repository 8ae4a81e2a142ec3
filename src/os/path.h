// The parts of a path, and what the file system says of it. Nothing here opens or changes a file.
#pragma once

#include "base/memory.h"
#include "os/path_limits.h"

// Every system takes this one, so a relative path that we write ourselves may be a literal.
#define VF_SEPARATOR "/"
// All that this system takes, for strcspn and the like.
#define VF_SEPARATORS VF_LINUX_OR_WINDOWS("/", "/\\")
#define VF_FORBIDDEN_IN_NAMES VF_SEPARATORS VF_LINUX_OR_WINDOWS("", "<>:\"|?*")

static inline bool vf_is_separator(char c) {
    return c && strchr(VF_SEPARATORS, c);
}

// Whether it begins as C: does. A run that was trained on Windows has such paths on any system.
bool vf_path_has_drive(const char *path);
bool vf_path_is_absolute(const char *path);
const char *vf_path_name(const char *path);
const char *vf_path_extension(const char *path); // from the name's last dot; "" if it has none
// These three are for vf_free.
char *vf_path_join(const char *folder, const char *name, vf_error *error);
char *vf_path_parent(const char *path, vf_error *error);
char *vf_path_resolved(const char *path, vf_error *error); // absolute and with /, if it exists

// Joins without allocating, so that `vf_path_in(run, "step-%d", n).text` can be an argument.
vf_path vf_path_in(const char *folder, const char *format, ...) VF_PRINTF(2, 3);

typedef struct {
    char text[VF_MESSAGE_BYTES / 2];
} vf_shown_path;

// Any path, for a message: one that begins with a folder handle's gets the folder's present name.
vf_shown_path vf_path_shown(const char *path);

typedef struct {
    const char *items[3]; // the best first; any may be null
} vf_temporary_folders;

vf_temporary_folders vf_get_temporary_folders(void);
char *vf_cache_folder(vf_error *error); // voicefit's own, for vf_free; null if the user has none

typedef enum { VF_PATH_ABSENT, VF_PATH_FILE, VF_PATH_FOLDER, VF_PATH_OTHER } vf_path_kind;

vf_path_kind vf_path_kind_of(const char *path);
bool vf_is_link(const char *path);
bool vf_has_entry(const char *folder, const char *name, vf_path_kind kind);
// As in the system's shell: with braces on Linux, and with %VARIABLES% on Windows.
bool vf_any_path_matches(const char *pattern);

uint64_t vf_path_identity(const char *path); // the same by any path; 0 if there is nothing
bool vf_same_file(const char *a, const char *b);

// Zeroed unless the path leads to a regular file.
typedef struct {
    uint64_t version; // changes with the file's size and time
    int64_t bytes;
} vf_file_stamp;

vf_file_stamp vf_stamp_of(const char *path);
vf_file_stamp vf_make_stamp(int64_t bytes, int64_t seconds_since_1970, int64_t nanoseconds);

typedef struct {
    uint64_t identity;
    bool is_memory; // such as tmpfs
    bool is_remote; // a network's, or served through FUSE, as cloud drives are
    bool is_writable;
    int64_t free_bytes; // INT64_MAX if it does not tell
} vf_disk;

bool vf_describe_disk(const char *folder, vf_disk *disk); // false if the folder does not exist
vf_disk vf_disk_of(const char *folder);                   // where a folder is, or would be made
