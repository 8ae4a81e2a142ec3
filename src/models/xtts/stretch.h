// Stretches XTTS's latents in time to the frames of its decoder: by several ratios, one after
// another, each as PyTorch's linear `interpolate` does it. No stage's result is ever stored, and
// frames can be had while latents are still coming.
#pragma once

#include "base/common.h"

enum { XTTS_STRETCHES = 3 };

typedef struct {
    double ratios[XTTS_STRETCHES];
    const float *latents;
    int64_t count; // of those, so far
    int channels;
} xtts_stretch;

// How many frames there are if no more latents come, and how many of those more would not change.
int64_t vf_xtts_stretched_frames(const xtts_stretch *s);
int64_t vf_xtts_settled_frames(const xtts_stretch *s);

// Writes [count][channels].
void vf_xtts_read_stretched(const xtts_stretch *s, int64_t first, int64_t count, float *frames);
