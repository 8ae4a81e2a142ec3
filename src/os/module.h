// Voicefit's own code: where it lies, what it is linked with, and what it loads on demand. What is
// loaded stays loaded, unless it is borrowed.
#pragma once

#include "os/path.h"

// Whether this is the shared library, inside a program that is not ours.
bool vf_is_shared_library(void);

// The size of the loaded libraries whose paths contain `name`; "" takes all, and the program. It is
// a bound on their resident part that, unlike a measurement, is the same in every run. The shared
// library counts only itself, what it has loaded, and what those need.
int64_t vf_code_bytes(const char *name);

// The folder of the program, or else that of the shared library. If that cannot be
// told it is the root, and never the working directory, since code is loaded from it.
vf_path vf_own_folder(void);

// libvoicefit-NAME.so or .dll lies in $VOICEFIT_MODULES, or else where it was built or installed
// with this code. False, with the reason in `cause`, if it is not there.
bool vf_find_module(const char *name, vf_path *path, char *cause, size_t capacity);
// One of its symbols. Null, with the reason in `cause`, if that cannot be had.
const void *vf_module_symbol(const char *name, const char *symbol, char *cause, size_t capacity);

typedef struct {
    void *handle;
    int earlier_objects; // how many were loaded before it
} vf_borrowed_module;

// As vf_module_symbol, for work that ends before a budget is planned. Returning the module gives
// its memory back and leaves vf_code_bytes as it was, so a plan does not depend on that work.
const void *vf_module_borrow(vf_borrowed_module *module, const char *name, const char *symbol,
                             char *cause, size_t capacity);
void vf_module_return(vf_borrowed_module *module);

// Whether the system's loader finds a library, and all that it is linked with.
bool vf_library_loads(const char *library);
// Sets a function pointer from a library that the system's loader finds. False if it cannot.
bool vf_library_function(const char *library, const char *symbol, void *function_pointer);
