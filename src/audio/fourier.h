// FFTs of real signals, in counted memory.
#pragma once

#include "base/memory.h"

#include <kiss_fftr.h>

// For vf_free. The size must be even.
static inline kiss_fftr_cfg vf_fft_plan(int size, bool inverse, vf_error *error) {
    size_t bytes = 0;
    kiss_fftr_alloc(size, inverse, NULL, &bytes); // only asks for the size
    void *memory = vf_alloc(1, bytes, error);
    return memory ? kiss_fftr_alloc(size, inverse, memory, &bytes) : NULL;
}
