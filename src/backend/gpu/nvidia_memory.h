// A card's free memory from NVML, which comes with NVIDIA's driver. Unlike CUDA it can tell before
// there is a context, and so what a context costs.
#pragma once

#include "base/common.h"

// `address` is DOMAIN:BUS:DEVICE.FUNCTION in hexadecimal. The result may be VF_UNKNOWN_BYTES.
int64_t vf_nvidia_free_bytes(const char *address);
