// A file that exists only in memory, for a library that takes nothing but a path.
#ifndef VF_BASE_MEMORY_FILE_H
#define VF_BASE_MEMORY_FILE_H

#include "base/error.h"

typedef struct {
    int descriptor;
    char path[32];
} vf_memory_file;

// vf_memory_file_close is due only after a success.
bool vf_memory_file_open(vf_memory_file *file, vf_error *error);
bool vf_memory_file_add_line(vf_memory_file *file, const char *line, vf_error *error);
void vf_memory_file_close(vf_memory_file *file);

#endif
