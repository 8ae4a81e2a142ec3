// The lengths of a clip, on which the shapes of a graph depend.
#pragma once

#include "base/numbers.h"

typedef struct {
    int64_t frames, symbols;
} vf_lengths;

static inline vf_lengths vf_lengths_sum(vf_lengths a, vf_lengths b) {
    return (vf_lengths){a.frames + b.frames, a.symbols + b.symbols};
}

static inline vf_lengths vf_lengths_max(vf_lengths a, vf_lengths b) {
    return (vf_lengths){vf_max(a.frames, b.frames), vf_max(a.symbols, b.symbols)};
}

typedef enum { VF_PER_CLIP, VF_PER_FRAME, VF_PER_SYMBOL } vf_axis;

static inline int64_t vf_length_along(vf_axis axis, vf_lengths lengths) {
    return axis == VF_PER_FRAME ? lengths.frames : axis == VF_PER_SYMBOL ? lengths.symbols : 1;
}
