// A lock between processes, of the kind that Python's filelock takes.
#pragma once

#include "os/file.h"

// Makes the file if need be, and holds it until vf_file_close. If another process holds it, this
// is false without an error.
bool vf_lock_try(vf_file *lock, const char *path, vf_error *error);
