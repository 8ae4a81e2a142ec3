// Standard normal noise for synthesis: drawn from a key, or read from a stored batch.
#pragma once

#include "base/random.h"

typedef struct {
    uint64_t key;
    const float *stored; // null, or every draw, in the original's order: [draw][channel][frame]
} tortoise_noise;

static inline double vf_tortoise_noise_at(tortoise_noise noise, int64_t index) {
    return noise.stored ? noise.stored[index] : vf_random_normal(noise.key, (uint64_t)index);
}
