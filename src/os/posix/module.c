#include "os/module.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_OBJECTS = 512 };

// What the shared library has loaded or is linked with. A full list stands for everything.
static struct {
    pthread_mutex_t lock;
    const struct link_map *objects[MAX_OBJECTS];
    int count;
} own = {PTHREAD_MUTEX_INITIALIZER};

// The addresses of what came with a borrowed module, and would not be unloaded. The same lock
// guards them.
static struct {
    ElfW(Addr) addresses[MAX_OBJECTS];
    int count;
} unused;

// An address inside the file that this code is in.
static const char landmark[] = "voicefit";

static const struct link_map *this_object(void) {
    void *object = NULL;
    return dladdr1(landmark, &(Dl_info){0}, &object, RTLD_DL_LINKMAP) ? object : NULL;
}

bool vf_is_shared_library(void) {
    const struct link_map *object = this_object();
    return object && *object->l_name; // the loader gives the program no name
}

static const struct link_map *object_of(void *handle) {
    struct link_map *object = NULL;
    return handle && dlinfo(handle, RTLD_DI_LINKMAP, &object) == 0 ? object : NULL;
}

static const char *strings_of(const struct link_map *object) {
    const ElfW(Dyn) *entry = object->l_ld;
    while (entry->d_tag != DT_STRTAB)
        entry++;
    // On some processors the loader leaves this address relative.
    ElfW(Addr) address = entry->d_un.d_ptr;
    address += address < object->l_addr ? object->l_addr : 0;
    return (const char *)address; // NOLINT(performance-no-int-to-ptr)
}

static bool is_claimed(const char *path) {
    for (int i = 0; i < own.count; i++)
        if (strcmp(own.objects[i]->l_name, path) == 0)
            return true;
    return own.count == MAX_OBJECTS;
}

// Lists an object and all that it needs. The lock is held.
static void claim(const struct link_map *object) {
    if (!object || is_claimed(object->l_name))
        return;
    own.objects[own.count++] = object;
    for (const ElfW(Dyn) *entry = object->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED)
            claim(
                object_of(dlopen(strings_of(object) + entry->d_un.d_val, RTLD_LAZY | RTLD_NOLOAD)));
}

static bool is_unused(ElfW(Addr) address) {
    for (int i = 0; i < unused.count; i++)
        if (unused.addresses[i] == address)
            return true;
    return false;
}

typedef struct {
    const char *name;
    bool takes_all;
    int64_t bytes;
} code_tally;

static int add_segments(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    code_tally *tally = context;
    int64_t page = sysconf(_SC_PAGESIZE);
    bool counts =
        strstr(object->dlpi_name, tally->name) &&
        (tally->takes_all ? !is_unused(object->dlpi_addr) : is_claimed(object->dlpi_name));
    for (int i = 0; counts && i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_LOAD)
            tally->bytes += vf_round_up((int64_t)object->dlpi_phdr[i].p_filesz, page) + page;
    return 0;
}

int64_t vf_code_bytes(const char *name) {
    code_tally tally = {name, !vf_is_shared_library(), 0};
    pthread_mutex_lock(&own.lock);
    if (!tally.takes_all)
        claim(this_object());
    dl_iterate_phdr(add_segments, &tally);
    pthread_mutex_unlock(&own.lock);
    return tally.bytes;
}

static void *load(const char *path) {
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (handle && vf_is_shared_library()) {
        pthread_mutex_lock(&own.lock);
        claim(object_of(handle));
        pthread_mutex_unlock(&own.lock);
    }
    return handle;
}

// The kernel's name for our file, unlike the loader's, is absolute and free of links.
vf_path vf_own_folder(void) {
    vf_path folder = {""};
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[PATH_MAX + 128];
    while (maps && !*folder.text && fgets(line, sizeof line, maps)) { // START-END ... PATH
        char *rest = NULL;
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);
        const char *path = strchr(line, '/');
        if (path && start <= (uintptr_t)landmark && (uintptr_t)landmark < end)
            snprintf(folder.text, sizeof folder.text, "%.*s", (int)(strrchr(path, '/') - path),
                     path);
    }
    if (maps)
        fclose(maps);
    return *folder.text ? folder : (vf_path){"/"};
}

static const void *symbol_of(void *module, const char *symbol, char *cause, size_t capacity) {
    const void *found = module ? dlsym(module, symbol) : NULL;
    if (!found)
        snprintf(cause, capacity, "its module does not load (%s)", dlerror());
    return found;
}

const void *vf_module_symbol(const char *name, const char *symbol, char *cause, size_t capacity) {
    vf_path path;
    return vf_find_module(name, &path, cause, capacity)
               ? symbol_of(load(path.text), symbol, cause, capacity)
               : NULL;
}

static int count_object(struct dl_phdr_info *object, size_t size, void *count) {
    (void)object, (void)size;
    ++*(int *)count;
    return 0;
}

const void *vf_module_borrow(vf_borrowed_module *module, const char *name, const char *symbol,
                             char *cause, size_t capacity) {
    vf_path path;
    *module = (vf_borrowed_module){0};
    if (!vf_find_module(name, &path, cause, capacity))
        return NULL;
    dl_iterate_phdr(count_object, &module->earlier_objects);
    module->handle = dlopen(path.text, RTLD_NOW | RTLD_LOCAL);
    const void *found = symbol_of(module->handle, symbol, cause, capacity);
    if (!found && module->handle)
        vf_module_return(module);
    return found;
}

// Pages that cannot be written are read from the file again, should they be needed.
static void drop_read_only_pages(const struct dl_phdr_info *object) {
    ElfW(Addr) page = (ElfW(Addr))sysconf(_SC_PAGESIZE);
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        ElfW(Addr) start = object->dlpi_addr + segment->p_vaddr,
                   first = (start + page - 1) / page * page,
                   end = (start + segment->p_filesz) / page * page;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
            madvise((void *)first, end - first, MADV_DONTNEED); // NOLINT(performance-no-int-to-ptr)
    }
}

// Objects come in the order of their loading. libcrypto was there before, but budgets count on its
// being left unread.
static int set_aside(struct dl_phdr_info *object, size_t size, void *earlier_objects) {
    (void)size;
    if (--*(int *)earlier_objects < 0 && unused.count < MAX_OBJECTS)
        unused.addresses[unused.count++] = object->dlpi_addr;
    if (is_unused(object->dlpi_addr) || strstr(object->dlpi_name, "libcrypto"))
        drop_read_only_pages(object);
    return 0;
}

void vf_module_return(vf_borrowed_module *module) {
    dlclose(module->handle);
    vf_heap_trim();
    pthread_mutex_lock(&own.lock);
    dl_iterate_phdr(set_aside, &module->earlier_objects);
    pthread_mutex_unlock(&own.lock);
    *module = (vf_borrowed_module){0};
}

bool vf_library_loads(const char *library) {
    return load(library) != NULL;
}

bool vf_library_function(const char *library, const char *symbol, void *function_pointer) {
    void *handle = load(library);
    void *function = handle ? dlsym(handle, symbol) : NULL;
    memcpy(function_pointer, &function, sizeof function);
    return function != NULL;
}
