#include "backend/gpu/nvidia_memory.h"

#include "backend/gpu/driver.h"
#include "os/module.h"

#define NVML "libnvidia-ml.so.1"

// nvml.h is not part of every toolkit, so the little that is needed is declared here. A status of 0
// is success.
typedef struct {
    unsigned long long total, free, used;
} nvml_memory;

int64_t vf_nvidia_free_bytes(const char *address) {
    int (*begin)(void) = NULL, (*end)(void) = NULL;
    int (*find)(const char *address, void **card) = NULL;
    int (*ask)(void *card, nvml_memory *memory) = NULL;
    if (!vf_library_function(NVML, "nvmlInit_v2", &begin) ||
        !vf_library_function(NVML, "nvmlShutdown", &end) ||
        !vf_library_function(NVML, "nvmlDeviceGetHandleByPciBusId_v2", &find) ||
        !vf_library_function(NVML, "nvmlDeviceGetMemoryInfo", &ask) || begin() != 0)
        return VF_UNKNOWN_BYTES;
    void *card = NULL;
    nvml_memory memory;
    bool known = find(address, &card) == 0 && ask(card, &memory) == 0;
    end();
    return known ? (int64_t)memory.free : VF_UNKNOWN_BYTES;
}
