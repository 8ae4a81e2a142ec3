// A card's free memory from NVML, which comes with NVIDIA's driver. Unlike CUDA it can tell before
// there is a context, and so what a context costs.
#ifndef VF_BACKEND_GPU_NVIDIA_MEMORY_H
#define VF_BACKEND_GPU_NVIDIA_MEMORY_H

#include <stdint.h>

// `address` is DOMAIN:BUS:DEVICE.FUNCTION in hexadecimal. The result may be VF_UNKNOWN_BYTES.
int64_t vf_nvidia_free_bytes(const char *address);

#endif
