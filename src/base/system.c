#include "base/system.h"

#include "base/numbers.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { UNKNOWN = -1 };

double vf_seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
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

vf_holdings vf_holdings_now(void) {
    return (vf_holdings){status_bytes("", "VmRSS:"), status_bytes("", "VmHWM:"),
                         status_bytes("", "RssAnon:")};
}

static _Thread_local vf_holdings left_out;

vf_holdings vf_leave_out(vf_holdings holdings) {
    vf_holdings before = left_out;
    left_out = holdings;
    return before;
}

int64_t vf_resident_bytes(void) {
    return vf_max(0, status_bytes("", "VmRSS:") - left_out.resident);
}

// An earlier peak of the caller's hides ours, and then the present size is all that is known.
int64_t vf_peak_resident_bytes(void) {
    int64_t peak = status_bytes("", "VmHWM:");
    return peak > left_out.peak ? peak - left_out.resident : vf_resident_bytes();
}

// The files in which each version of control groups keeps the same facts.
typedef struct {
    const char *limit, *usage, *active_cache, *inactive_cache, *quota, *period;
    int period_index;
} group_files;

static const group_files version1 = {"memory.limit_in_bytes",
                                     "memory.usage_in_bytes",
                                     "total_active_file ",
                                     "total_inactive_file ",
                                     "cpu.cfs_quota_us",
                                     "cpu.cfs_period_us",
                                     0};
static const group_files version2 = {
    "memory.max", "memory.current", "active_file ", "inactive_file ", "cpu.max", "cpu.max", 1};

static void apply_group(vf_room *room, const char *folder, const group_files *files, int64_t own) {
    int64_t limit = read_number(folder, files->limit, "", 0);
    if (limit >= 0) {
        // The kernel drops cached files before it kills anything.
        int64_t used = vf_max(0, read_number(folder, files->usage, "", 0)) -
                       vf_max(0, read_number(folder, "memory.stat", files->active_cache, 0)) -
                       vf_max(0, read_number(folder, "memory.stat", files->inactive_cache, 0));
        int64_t left = vf_max(0, limit - vf_max(0, used - own));
        if (left < room->bytes) {
            room->bytes = left;
            room->in_container = true;
        }
    }
    int64_t quota = read_number(folder, files->quota, "", 0);
    int64_t period = read_number(folder, files->period, "", files->period_index);
    if (quota > 0 && period > 0)
        room->cores = (int)vf_min(room->cores, vf_ceil_div(quota, period));
}

// A line of /proc/self/cgroup is ID:CONTROLLERS:PATH. The group's ancestors limit it too, and
// inside a container only the outermost of those folders may exist.
static void apply_membership(vf_room *room, const char *root, char *line, int64_t own) {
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
        apply_group(room, folder, *controllers ? &version1 : &version2, own);
    }
}

vf_room vf_system_room(const char *root) {
    int64_t own = vf_max(0, status_bytes(root, "RssAnon:") - left_out.anonymous);
    int64_t available = read_number(root, "proc/meminfo", "MemAvailable:", 0) * VF_KIB;
    if (available < 0)
        available = sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
    cpu_set_t mask;
    bool masked = sched_getaffinity(0, sizeof mask, &mask) == 0;
    vf_room room = {.bytes = available + own,
                    .cores = masked ? CPU_COUNT(&mask) : (int)sysconf(_SC_NPROCESSORS_ONLN)};
    FILE *groups = open_in(root, "proc/self/cgroup");
    if (groups) {
        char line[PATH_MAX / 2];
        while (fgets(line, sizeof line, groups))
            apply_membership(&room, root, line, own);
        fclose(groups);
    }
    return room;
}
