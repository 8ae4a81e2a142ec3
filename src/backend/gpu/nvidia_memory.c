#include "backend/gpu/nvidia_memory.h"

#include "backend/gpu/driver.h"
#include "os/module.h"
#include "os/system.h"
#include "os/thread.h"

#define NVML VF_LINUX_OR_WINDOWS("libnvidia-ml.so.1", "nvml.dll")

enum { MAX_PROCESSES = 256 };

// nvml.h comes only with the toolkit, so the little that is needed is declared here. A status of 0
// is success.
typedef struct {
    unsigned long long total, free, used;
} nvml_memory;

typedef struct {
    unsigned id;
    unsigned long long used; // all ones if it is not known
    unsigned gpu_instance, compute_instance;
} nvml_process;

static int64_t free_bytes(void *card) {
    int (*ask)(void *card, nvml_memory *memory) = NULL;
    nvml_memory memory;
    return vf_library_function(NVML, "nvmlDeviceGetMemoryInfo", &ask) && ask(card, &memory) == 0
               ? (int64_t)memory.free
               : VF_UNKNOWN_BYTES;
}

static int64_t process_bytes(void *card) {
    int (*list)(void *card, unsigned *count, nvml_process *processes) = NULL;
    nvml_process processes[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    if (!vf_library_function(NVML, "nvmlDeviceGetComputeRunningProcesses_v2", &list) ||
        list(card, &count, processes) != 0)
        return VF_UNKNOWN_BYTES;
    for (unsigned i = 0; i < count; i++)
        if (processes[i].id == (unsigned)vf_process_id() && (int64_t)processes[i].used > 0)
            return (int64_t)processes[i].used;
    return VF_UNKNOWN_BYTES;
}

// It is never shut down, since each start attaches to all the machine's cards anew.
static bool start_nvml(void) {
    static vf_mutex lock;
    static bool has_started;
    int (*start)(void) = NULL;
    vf_mutex_lock(&lock);
    bool ok = has_started =
        has_started || (vf_library_function(NVML, "nvmlInit_v2", &start) && start() == 0);
    vf_mutex_unlock(&lock);
    return ok;
}

static int64_t ask_card(const char *address, int64_t (*question)(void *card)) {
    int (*find)(const char *address, void **card) = NULL;
    void *card = NULL;
    return start_nvml() && vf_library_function(NVML, "nvmlDeviceGetHandleByPciBusId_v2", &find) &&
                   find(address, &card) == 0
               ? question(card)
               : VF_UNKNOWN_BYTES;
}

int64_t vf_nvidia_free_bytes(const char *address) {
    return ask_card(address, free_bytes);
}

int64_t vf_nvidia_process_bytes(const char *address) {
    return ask_card(address, process_bytes);
}
