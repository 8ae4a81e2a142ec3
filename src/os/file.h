// Files and folders. Every failure names the path, the cause and a remedy.
#pragma once

#include "os/path.h"

// A zeroed vf_file is closed, and closing it again is harmless.
typedef struct {
    char *path;
    char *draft; // where a created file lives until it is committed
    int descriptor;
    int64_t bytes; // the size when opened, plus what was appended
} vf_file;

bool vf_file_open(vf_file *file, const char *path, vf_error *error);
bool vf_file_read(const vf_file *file, int64_t offset, void *data, int64_t bytes, vf_error *error);
// Of its size and of some blocks from all over it, so that any file is quick. 0 if it cannot be
// read.
uint64_t vf_file_digest(const char *path);

// An empty file without a name, in a temporary folder. It goes when it is closed.
bool vf_file_open_scratch(vf_file *file, vf_error *error);
// An empty file that stays in memory, for a library that takes nothing but its `path`.
bool vf_file_open_in_memory(vf_file *file, vf_error *error);
// Sets `bytes`, after another program has written to the file.
void vf_file_measure(vf_file *file);

// A created file takes its name only in vf_file_commit, whole and synced. Closing it before that
// leaves whatever had the name untouched.
bool vf_file_create(vf_file *file, const char *path, vf_error *error);
bool vf_file_write(vf_file *file, int64_t offset, const void *data, int64_t bytes, vf_error *error);
// Fails as writing so many bytes would: for a limit on a file's size, a quota or a full disk.
bool vf_file_reserve(vf_file *file, int64_t bytes, vf_error *error);
bool vf_file_commit(vf_file *file, vf_error *error);
// Much faster, and whole unless the power fails.
bool vf_file_commit_unsynced(vf_file *file, vf_error *error);

// Opens or makes a file to append to, and holds it against other processes until it is closed.
bool vf_file_open_journal(vf_file *file, const char *path, vf_error *error);
bool vf_file_is_in_place(const vf_file *file); // whether its path still leads to it
// After a failure, the file is as long as it was.
bool vf_file_append_bytes(vf_file *file, const void *data, int64_t bytes, vf_error *error);
bool vf_file_append(vf_file *file, const char *text, vf_error *error);
bool vf_file_truncate(vf_file *file, int64_t bytes, vf_error *error);
bool vf_file_sync(vf_file *file, vf_error *error);

void vf_file_close(vf_file *file);

// The suffix of a created file's name until it is committed.
#define VF_DRAFT_SUFFIX ".partial"

bool vf_make_folders(const char *path, vf_error *error);
bool vf_rename_file(const char *from, const char *to, vf_error *error);
bool vf_copy_file(const char *from, const char *to, vf_error *error); // unsynced
void vf_remove_file(const char *path);
void vf_remove_folder(const char *path); // if it is empty

const char *vf_errno_text(int cause); // as strerror
// Fails with "cannot VERB PATH", the cause that errno gives, and a remedy for it. A disk or a
// system that breaks down is VF_FAILED, whatever `status` is.
bool vf_fail_with_errno(vf_error *error, vf_status status, const char *verb, const char *path);

// A disk or a network that fails often recovers, so work that a system call has failed is tried
// again for some seconds. This says whether to do so after `attempt`, which counts from 0. If so,
// it has paused, and cleared `fault`.
//
//     for (int attempt = 0; !work(&fault) && vf_retry(&fault, attempt); attempt++)
//         continue;
bool vf_retry(vf_error *fault, int attempt);
