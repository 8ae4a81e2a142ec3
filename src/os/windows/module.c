#include "os/module.h"

#include "base/numbers.h"
#include "os/program.h"
#include "os/system.h"
#include "os/thread.h"
#include "os/windows/wide.h"

#include <psapi.h>

// What a process touches of Windows' own libraries, heap and tables. Those libraries are far
// larger, and Windows and virus scanners load more as they please, so a plan cannot go by their
// sizes.
#define SYSTEM_BYTES (16 * VF_MIB)

enum { MAX_MODULES = 64 };

// This code, and what it has loaded.
static struct {
    vf_mutex lock;
    HMODULE modules[MAX_MODULES];
    int count;
} own;

// It stays loaded from then on, since teams of threads outlive a command.
static HMODULE this_module(void) {
    HMODULE module = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       (const wchar_t *)&own, &module);
    return module;
}

bool vf_is_shared_library(void) {
    return this_module() != GetModuleHandleW(NULL);
}

static vf_path path_of(HMODULE module) {
    vf_wide_text path = {L""};
    GetModuleFileNameW(module, path.text, VF_MAX_PATH_BYTES);
    return vf_narrow_path(path.text);
}

// The lock is held.
static void claim(HMODULE module) {
    for (int i = 0; i < own.count; i++)
        if (own.modules[i] == module)
            return;
    if (own.count < MAX_MODULES)
        own.modules[own.count++] = module;
}

static int64_t size_of(HMODULE module) {
    MODULEINFO facts = {0};
    GetModuleInformation(GetCurrentProcess(), module, &facts, sizeof facts);
    return facts.SizeOfImage;
}

int64_t vf_code_bytes(const char *name) {
    int64_t bytes = *name ? 0 : SYSTEM_BYTES;
    vf_mutex_lock(&own.lock);
    claim(this_module());
    for (int i = 0; i < own.count; i++)
        if (strstr(path_of(own.modules[i]).text, name))
            bytes += size_of(own.modules[i]);
    vf_mutex_unlock(&own.lock);
    return bytes;
}

vf_path vf_own_folder(void) {
    vf_path path = path_of(this_module());
    char *name = path.text + (vf_path_name(path.text) - path.text);
    snprintf(name - (name > path.text), 2, "%s", name > path.text ? "" : VF_SEPARATOR);
    return path;
}

// What it imports is looked for beside it and among the system's, never in the working directory.
static HMODULE open_library(const wchar_t *name, DWORD flags) {
    DWORD mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode); // or else a dialogue would report a failure
    HMODULE module = LoadLibraryExW(name, NULL, flags | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    DWORD cause = GetLastError();
    SetThreadErrorMode(mode, NULL);
    SetLastError(cause);
    return module;
}

static HMODULE open_file(const char *path) {
    return open_library(vf_loader_path(path).text, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
}

static HMODULE keep(HMODULE module) {
    if (module) {
        vf_mutex_lock(&own.lock);
        claim(module);
        vf_mutex_unlock(&own.lock);
    }
    return module;
}

static const void *symbol_of(HMODULE module, const char *symbol, char *cause, size_t capacity) {
    FARPROC found = module ? GetProcAddress(module, symbol) : NULL;
    if (!found)
        snprintf(cause, capacity, "its module does not load (%s)",
                 GetLastError() == ERROR_MOD_NOT_FOUND ? "a DLL that it needs is missing"
                                                       : "it is damaged, or of another build");
    const void *address = NULL;
    memcpy(&address, &found, sizeof address);
    return address;
}

const void *vf_module_symbol(const char *name, const char *symbol, char *cause, size_t capacity) {
    vf_path path;
    return vf_find_module(name, &path, cause, capacity)
               ? symbol_of(keep(open_file(path.text)), symbol, cause, capacity)
               : NULL;
}

const void *vf_module_borrow(vf_borrowed_module *module, const char *name, const char *symbol,
                             char *cause, size_t capacity) {
    vf_path path;
    *module = (vf_borrowed_module){0};
    if (!vf_find_module(name, &path, cause, capacity))
        return NULL;
    module->handle = open_file(path.text);
    const void *found = symbol_of(module->handle, symbol, cause, capacity);
    if (!found && module->handle)
        vf_module_return(module);
    return found;
}

// The libraries of TLS stay loaded, so the working set is emptied of them. What is still in use
// comes back without reading the disk. A calling program's working set is not ours to empty.
void vf_module_return(vf_borrowed_module *module) {
    FreeLibrary(module->handle);
    vf_heap_trim();
    if (!vf_is_shared_library())
        EmptyWorkingSet(GetCurrentProcess());
    *module = (vf_borrowed_module){0};
}

// A bare name is looked for among the system's, as drivers are, and then on $PATH, as NVIDIA's
// toolkit is.
static HMODULE load(const char *library) {
    if (vf_path_is_absolute(library))
        return keep(open_file(library));
    HMODULE module = open_library(vf_wide(library).text, 0);
    const char *folders = vf_env("PATH");
    for (vf_path path; !module && folders && vf_next_on_path(&folders, library, &path);)
        module = open_file(path.text);
    return keep(module);
}

bool vf_library_loads(const char *library) {
    return load(library) != NULL;
}

bool vf_library_function(const char *library, const char *symbol, void *function_pointer) {
    HMODULE module = load(library);
    FARPROC function = module ? GetProcAddress(module, symbol) : NULL;
    memcpy(function_pointer, &function, sizeof function);
    return function != NULL;
}
