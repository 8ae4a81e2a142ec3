#include "os/system.h"

#include "base/numbers.h"
#include "os/thread.h"

#include <limits.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { UNKNOWN = -1 };

double vf_seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double vf_seconds_since_1970(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void vf_sleep(double seconds) {
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)(1e9 * (seconds - (double)whole))}, NULL);
}

void vf_format_local_time(char *text, size_t capacity) {
    struct tm parts;
    if (!localtime_r(&(time_t){time(NULL)}, &parts) ||
        !strftime(text, capacity, "%F %T %Z", &parts))
        *text = 0;
}

const char *vf_env(const char *name) {
    return getenv(name);
}

void vf_set_env(const char *name, const char *value) {
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

int vf_process_id(void) {
    return (int)getpid();
}

// The registers enlarge a signal's frame by 8 KiB, so Linux refuses them if a thread has too small
// a stack for signals. Before 5.16 it always does.
bool vf_enable_amx(void) {
#ifdef __x86_64__
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
#else
    return false;
#endif
}

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

// Number `index` after `key`, on the first line that starts with `key`.
static int64_t read_number(const char *folder, const char *name, const char *key, int index) {
    FILE *file = open_in(folder, name);
    if (!file)
        return UNKNOWN;
    int64_t value = UNKNOWN;
    char line[256];
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        char *text = line + strlen(key), *end = NULL;
        for (int i = 0; i <= index; i++, text = end) {
            value = strtoll(text, &end, 10);
            value = end == text ? UNKNOWN : value;
        }
        break;
    }
    fclose(file);
    return value;
}

int64_t vf_machine_bytes(void) {
    return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

static int64_t status_bytes(const char *root, const char *key) {
    return vf_max(0, read_number(root, "proc/self/status", key, 0)) * VF_KIB;
}

vf_process_memory vf_process_memory_now(void) {
    return (vf_process_memory){status_bytes("", "VmRSS:"), status_bytes("", "VmHWM:"),
                               status_bytes("", "RssAnon:")};
}

// The files in which each version of control groups keeps the same facts.
typedef struct {
    struct {
        const char *file, *key;
    } limits[2];
    const char *usage, *active_cache, *inactive_cache, *quota, *period;
    int period_index;
} group_files;

// The hierarchical limit is that of ancestors, which a container cannot see.
static const group_files version1 = {
    .limits = {{"memory.limit_in_bytes", ""}, {"memory.stat", "hierarchical_memory_limit "}},
    .usage = "memory.usage_in_bytes",
    .active_cache = "total_active_file ",
    .inactive_cache = "total_inactive_file ",
    .quota = "cpu.cfs_quota_us",
    .period = "cpu.cfs_period_us"};
// Above memory.high a process is not killed, but throttled until it all but stands still.
static const group_files version2 = {.limits = {{"memory.max", ""}, {"memory.high", ""}},
                                     .usage = "memory.current",
                                     .active_cache = "active_file ",
                                     .inactive_cache = "inactive_file ",
                                     .quota = "cpu.max",
                                     .period = "cpu.max",
                                     .period_index = 1};

static void apply_group(vf_resources *resources, const char *folder, const group_files *files,
                        int64_t own) {
    for (int i = 0; i < VF_COUNT(files->limits); i++) {
        int64_t limit = read_number(folder, files->limits[i].file, files->limits[i].key, 0);
        if (limit < 0)
            continue;
        // The kernel drops cached files before it kills anything.
        int64_t used = vf_max(0, read_number(folder, files->usage, "", 0)) -
                       vf_max(0, read_number(folder, "memory.stat", files->active_cache, 0)) -
                       vf_max(0, read_number(folder, "memory.stat", files->inactive_cache, 0));
        int64_t left = vf_max(0, limit - vf_max(0, used - own));
        if (left < resources->bytes) {
            resources->bytes = left;
            resources->in_container = true;
        }
    }
    int64_t quota = read_number(folder, files->quota, "", 0);
    int64_t period = read_number(folder, files->period, "", files->period_index);
    if (quota > 0 && period > 0)
        resources->cores = (int)vf_min(resources->cores, vf_ceil_div(quota, period));
}

// A line of /proc/self/cgroup is ID:CONTROLLERS:PATH. The group's ancestors limit it too, and
// inside a container only the outermost of those folders may exist.
static void apply_membership(vf_resources *resources, const char *root, char *line, int64_t own) {
    line[strcspn(line, "\n")] = 0;
    char *controllers = strchr(line, ':');
    char *path = controllers ? strchr(++controllers, ':') : NULL;
    if (!path)
        return;
    *path++ = 0;
    for (char *slash = path + strlen(path); slash; slash = strrchr(path, '/')) {
        *slash = 0;
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, controllers, path);
        apply_group(resources, folder, *controllers ? &version1 : &version2, own);
    }
}

#define HUGE_PAGE_SETTINGS "sys/kernel/mm/transparent_hugepage/"

// Where huge pages are given unasked, the first touch of a stack may take a whole one.
static int64_t huge_stack_bytes(const char *root) {
    const int64_t default_stack_bytes = 8 * VF_MIB;
    char choices[64] = "";
    FILE *file = open_in(root, HUGE_PAGE_SETTINGS "enabled");
    bool is_always = file && fgets(choices, sizeof choices, file) && strstr(choices, "[always]");
    if (file)
        fclose(file);
    int64_t bytes = read_number(root, HUGE_PAGE_SETTINGS "hpage_pmd_size", "", 0);
    bytes = bytes == UNKNOWN ? 2 * VF_MIB : bytes;
    return is_always && bytes <= default_stack_bytes ? bytes : 0;
}

vf_resources vf_system_resources(const char *root, int64_t ignored_bytes) {
    int64_t own = vf_max(0, status_bytes(root, "RssAnon:") - ignored_bytes);
    int64_t available = read_number(root, "proc/meminfo", "MemAvailable:", 0) * VF_KIB;
    if (available < 0)
        available = sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
    vf_resources resources = {.bytes = available + own,
                              .cores = vf_allowed_core_count(),
                              .huge_stack_bytes = huge_stack_bytes(root)};
    FILE *groups = open_in(root, "proc/self/cgroup");
    if (groups) {
        char line[PATH_MAX / 2];
        while (fgets(line, sizeof line, groups))
            apply_membership(&resources, root, line, own);
        fclose(groups);
    }
    return resources;
}
