// The vectorised inner loops. simd.c is compiled once for each instruction set.
//
// An output may be the same array as an input, but may not otherwise overlap one.
#ifndef VF_BACKEND_CPU_SIMD_H
#define VF_BACKEND_CPU_SIMD_H

#include "graph/node.h"

// Part of a matrix: `rows` runs of `width` floats, with the strides of its source and destination.
typedef struct {
    int64_t rows, width, to_stride, from_stride;
} vf_block;

// What a convolution does to its sums. `gate` and `addend` are laid out like the destination.
typedef struct {
    const float *bias, *gate, *addend; // each may be null
    float gate_slope;
} vf_epilogue;

typedef struct {
    const char *name;

    void (*copy_leaky)(float *to, const float *from, vf_block block, float slope);
    void (*accumulate)(float *to, const float *from, vf_block block);
    void (*transpose)(float *to, const float *from, vf_block block); // `block` is the source's
    void (*finish)(float *to, const float *from, vf_block block, vf_epilogue epilogue);

    float (*dot)(const float *a, const float *b, int64_t count);
    void (*scale)(float *y, float p, const float *a, int64_t count);
    void (*mix)(float *y, float p, const float *a, float q, const float *b, int64_t count);
    void (*map)(float *y, const float *x, int64_t count, vf_map_settings f);
    void (*map_grad)(float *dx, const float *x, const float *dy, int64_t count, vf_map_settings f);
    void (*magnitude)(float *y, const float *x, int64_t bins, float epsilon);
    void (*magnitude_grad)(float *dx, const float *x, const float *dy, int64_t bins, float epsilon);
    float (*distance)(const float *a, const float *b, int64_t count, vf_distance_settings d);
    void (*distance_grad)(float *da, const float *a, const float *b, int64_t count,
                          vf_distance_settings d);
    void (*adamw)(float *weight, float *mean, float *variance, const float *gradient, int64_t count,
                  const vf_adam_settings *settings, const float *rates);
} vf_simd;

extern const vf_simd vf_simd_baseline, vf_simd_avx2, vf_simd_avx512;

#endif
