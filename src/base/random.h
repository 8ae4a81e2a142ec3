// Random numbers as pure functions of a key and an index (SplitMix64). Nothing carries state, so
// the order in which numbers are drawn, and how often, changes none of them.
#pragma once

#include "base/numbers.h"

// Also derives keys: vf_random(vf_random(key, step), clip).
static inline uint64_t vf_random(uint64_t key, uint64_t index) {
    uint64_t z = key + (index + 1) * UINT64_C(0x9E3779B97F4A7C15);
    z = (z ^ (z >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94D049BB133111EB);
    return z ^ (z >> 31);
}

// FNV-1a.
static inline uint64_t vf_hash(const char *text) {
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001B3);
    return hash;
}

// The key of one named use of randomness in a run.
static inline uint64_t vf_random_key(uint64_t seed, const char *site) {
    return vf_random(vf_hash(site), seed);
}

static inline int64_t vf_random_below(uint64_t key, uint64_t index, int64_t limit) {
    return (int64_t)(vf_random(key, index) % (uint64_t)limit);
}

// Uniform in [-1, 1).
static inline float vf_random_signed(uint64_t key, uint64_t index) {
    return (float)(int32_t)(vf_random(key, index) >> 40) * 0x1p-23F - 1;
}

// Standard normal, by Box and Muller.
static inline double vf_random_normal(uint64_t key, uint64_t index) {
    double radius = sqrt(-2 * log((1.0 - vf_random_signed(key, 2 * index)) / 2));
    return radius * cos(VF_PI * vf_random_signed(key, 2 * index + 1));
}
