// torchaudio's resampler: a sinc of six zeros a side, under a Hann window. It aliases more than
// recording.h's does, and is only for a network that has learnt from its output.
#pragma once

#include "base/numbers.h"

static inline int64_t vf_resampled_count(int64_t count, int from_rate, int to_rate) {
    return vf_ceil_div(count * to_rate, from_rate);
}

// To at least a quarter of the rate.
void vf_sinc_resample(const float *from, int64_t count, int from_rate, float *to, int to_rate);
