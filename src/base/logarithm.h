// A logarithm without branches or calls, so that a loop over it is vectorised.
#pragma once

#include "base/common.h"

// For a normal x > 0: x = m 2^n with m near 1, and ln m = 2 atanh((m - 1) / (m + 1)).
static inline float vf_log_of(float x) {
    union {
        float value;
        uint32_t bits;
    } m = {x};
    int32_t n = (int32_t)(m.bits - 0x3F3504F3U) >> 23;
    m.bits -= (uint32_t)n << 23;
    float s = (m.value - 1) / (m.value + 1), z = s * s;
    float series = 2 * s * (1 + z * (1.0F / 3 + z * (1.0F / 5 + z * (1.0F / 7 + z * (1.0F / 9)))));
    return x < INFINITY ? (float)n * 0.693147181F + series : x;
}
