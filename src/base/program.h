// Runs another program, never through a shell.
#ifndef VF_BASE_PROGRAM_H
#define VF_BASE_PROGRAM_H

#include "base/error.h"

// The path of a program on $PATH, for vf_free. Null if there is none.
char *vf_program_find(const char *name, vf_error *error);

typedef struct {
    bool succeeded, was_killed;
    char last_words[256]; // its last line on standard error, or else how it ended
} vf_ending;

enum { VF_NO_OUTPUT = -1 };

// `arguments` begin with the program's path and end with null. Its standard output goes to the
// descriptor `output`. Fails only if it cannot be started.
bool vf_program_run(const char *const *arguments, int output, vf_ending *ending, vf_error *error);

#endif
