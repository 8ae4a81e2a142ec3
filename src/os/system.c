// What is the same on every system.
#include "os/system.h"

#include "base/numbers.h"

static _Thread_local vf_process_memory baseline;

vf_process_memory vf_set_memory_baseline(vf_process_memory memory) {
    vf_process_memory before = baseline;
    baseline = memory;
    return before;
}

int64_t vf_resident_bytes(void) {
    return vf_max(0, vf_process_memory_now().resident - baseline.resident);
}

// An earlier peak of the caller's hides ours, and then the present size is all that is known.
int64_t vf_peak_resident_bytes(void) {
    int64_t peak = vf_process_memory_now().peak;
    return peak > baseline.peak ? peak - baseline.resident : vf_resident_bytes();
}

static int capped_by_variable(int threads, const char *name) {
    const char *text = vf_env(name);
    long cap = text ? strtol(text, NULL, 10) : 0;
    return cap > 0 ? (int)vf_min(threads, cap) : threads;
}

vf_resources vf_available_resources(const char *root) {
    vf_resources resources = vf_system_resources(root, baseline.anonymous);
    resources.threads = capped_by_variable(resources.cores, "OMP_NUM_THREADS");
    resources.threads = capped_by_variable(resources.threads, "OMP_THREAD_LIMIT");
    return resources;
}
