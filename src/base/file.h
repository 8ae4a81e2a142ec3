// Files and folders. Every failure names the path, the cause and a remedy.
#ifndef VF_BASE_FILE_H
#define VF_BASE_FILE_H

#include "base/memory.h"

// A zeroed vf_file is closed, and closing it again is harmless.
typedef struct {
    char *path;
    char *draft; // where a created file lives until it is committed
    int descriptor;
    int64_t bytes; // the size when opened, plus what was appended
} vf_file;

bool vf_file_open(vf_file *file, const char *path, vf_error *error);
bool vf_file_read(const vf_file *file, int64_t offset, void *data, int64_t bytes, vf_error *error);

// For a library that reads the file itself: a descriptor of its own, at the start, or -1. Then
// vf_file_position tells how far that library has read.
int vf_file_lend(const vf_file *file);
int64_t vf_file_position(const vf_file *file);

// A created file takes its name only in vf_file_commit, whole and synced. Closing it before that
// leaves whatever had the name untouched.
bool vf_file_create(vf_file *file, const char *path, vf_error *error);
bool vf_file_write(vf_file *file, int64_t offset, const void *data, int64_t bytes, vf_error *error);
bool vf_file_commit(vf_file *file, vf_error *error);

// Opens or makes a file to append to, and holds it against other processes until it is closed.
bool vf_file_open_journal(vf_file *file, const char *path, vf_error *error);
bool vf_file_append(vf_file *file, const char *text, vf_error *error);
bool vf_file_truncate(vf_file *file, int64_t bytes, vf_error *error);
bool vf_file_sync(vf_file *file, vf_error *error);

void vf_file_close(vf_file *file);

// The ending of a created file's name until it is committed.
#define VF_DRAFT_SUFFIX ".partial"

typedef enum { VF_PATH_ABSENT, VF_PATH_FILE, VF_PATH_FOLDER, VF_PATH_OTHER } vf_path_kind;

vf_path_kind vf_path_kind_of(const char *path);
bool vf_any_path_matches(const char *pattern); // as in a shell, braces included
bool vf_same_file(const char *a, const char *b);
char *vf_path_parent(const char *path, vf_error *error);
bool vf_make_folders(const char *path, vf_error *error);
void vf_remove_file(const char *path);

// Calls `visit` with the path and name of each entry that is not hidden, in byte order of names,
// until it returns false.
typedef bool vf_entry_visitor(void *context, const char *path, const char *name, vf_error *error);
bool vf_folder_visit(const char *folder, vf_entry_visitor *visit, void *context, vf_error *error);

#endif
