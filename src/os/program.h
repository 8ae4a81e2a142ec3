// Runs another program, never through a shell.
#pragma once

#include "os/file.h"

// The path of a program on $PATH, for vf_free. Null if there is none.
char *vf_program_find(const char *name, vf_error *error);

typedef struct {
    bool succeeded, was_killed;
    char last_line[256]; // its last line on standard error, or else how it ended
} vf_exit_status;

// `arguments` begin with the program's path and end with null. Its standard output goes to
// `output`, or nowhere if that is null. Fails only if it cannot be started.
bool vf_program_run(const char *const *arguments, const vf_file *output, vf_exit_status *outcome,
                    vf_error *error);
