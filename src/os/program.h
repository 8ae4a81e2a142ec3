// Runs another program, never through a shell.
#pragma once

#include "os/file.h"

// The path of a program on $PATH, for vf_free. Null if there is none.
char *vf_program_find(const char *name, vf_error *error);

typedef struct {
    bool succeeded, was_killed;
    char last_line[256]; // its last line on standard error, or else how it ended
    size_t line_bytes;   // of a line that has not ended
} vf_exit_status;

typedef struct {
    const char *const *arguments; // begin with the program's path, and end with null
    const vf_file *output;        // takes its standard output, unless null
    const char *folder;           // its working directory, unless null
} vf_program;

// Fails only if it cannot be started.
bool vf_program_run(vf_program program, vf_exit_status *outcome, vf_error *error);

// For the systems' own code.

// Finds the next file of that name in a list of folders like $PATH, and moves past its folder.
bool vf_next_on_path(const char **folders, const char *name, vf_path *path);
// Takes the next bytes of standard error.
void vf_keep_last_line(vf_exit_status *outcome, const char *bytes, int64_t count);
bool vf_fail_to_run(const char *program, int cause, vf_error *error); // `cause` is an errno
