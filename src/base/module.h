// Shared libraries that are loaded on demand, and then stay loaded.
#ifndef VF_BASE_MODULE_H
#define VF_BASE_MODULE_H

#include <stdbool.h>
#include <stddef.h>

// A symbol of libvoicefit-NAME.so, which lies in $VOICEFIT_MODULES or else beside the program.
// Null, with the reason in `cause`, if it cannot be had.
const void *vf_module_symbol(const char *name, const char *symbol, char *cause, size_t capacity);

// Sets a function pointer from a library that the system's loader finds. False if it cannot.
bool vf_library_function(const char *library, const char *symbol, void *function_pointer);

#endif
