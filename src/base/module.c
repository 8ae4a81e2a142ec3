#include "base/module.h"

#include "base/memory.h"
#include "base/program.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const void *vf_module_symbol(const char *name, const char *symbol, char *cause, size_t capacity) {
    char path[PATH_MAX + 64];
    const char *folder = getenv("VOICEFIT_MODULES");
    char *own = folder && *folder ? NULL : vf_program_folder(&(vf_error){0});
    snprintf(path, sizeof path, "%s/libvoicefit-%s.so", own ? own : folder ? folder : "", name);
    vf_free(own);
    if (access(path, F_OK) != 0) {
        snprintf(cause, capacity, "this voicefit was built without it (there is no %s)", path);
        return NULL;
    }
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *found = module ? dlsym(module, symbol) : NULL;
    if (!found)
        snprintf(cause, capacity, "its module does not load (%s)", dlerror());
    return found;
}

bool vf_library_function(const char *library, const char *symbol, void *function_pointer) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    void *function = handle ? dlsym(handle, symbol) : NULL;
    memcpy(function_pointer, &function, sizeof function);
    return function != NULL;
}
