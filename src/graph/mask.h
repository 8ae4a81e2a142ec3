// Dropout's masks. An element's fate is a pure function of a key, its clip's place in the whole
// batch and its index within the clip, so recomputing or splitting a batch changes no mask.
#pragma once

#include "base/random.h"

typedef struct {
    uint64_t key; // of the seed, the step and the site
    float rate;   // from 0, which keeps all, to below 1
} vf_dropout_settings;

// One clip's.
typedef struct {
    uint32_t offset, twist, threshold;
    float scale;
} vf_mask;

static inline vf_mask vf_mask_of(vf_dropout_settings dropout, int clip_in_batch) {
    uint64_t key = vf_random(dropout.key, (uint64_t)clip_in_batch);
    return (vf_mask){(uint32_t)key, (uint32_t)(key >> 32), (uint32_t)(0x1p32 * dropout.rate),
                     1 / (1 - dropout.rate)};
}

// What an element is multiplied by. The hash keeps to 32 bits, which vectorise well.
static inline float vf_mask_at(vf_mask mask, uint32_t index) {
    uint32_t h = index * 0x9E3779B9U + mask.offset;
    h = (h ^ h >> 16) * 0x7FEB352DU ^ mask.twist;
    h = (h ^ h >> 15) * 0x846CA68BU;
    return (h ^ h >> 16) >= mask.threshold ? mask.scale : 0;
}
