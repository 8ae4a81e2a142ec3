// What the files share that are compiled once for each instruction set.
#pragma once

#include "backend/cpu/simd.h"

#ifndef VF_ISA
#define VF_ISA baseline
#endif

#define JOINED(name, isa) name##_##isa
#define SUFFIXED(name, isa) JOINED(name, isa)
// The function behind a member of this instruction set's vf_simd.
#define OWN(member) SUFFIXED(vf_##member, VF_ISA)

// For a loop that is called with constants, and should be compiled anew for each.
#define INLINED __attribute__((always_inline)) static inline

#define VECTORISED _Pragma("omp simd")
#define UNROLLED _Pragma("GCC unroll 24")

#if defined __AVX512F__
enum { LANES = 16 };
#elif defined __AVX2__
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

// As one run, if it has no gaps.
INLINED vf_block joined(vf_block block) {
    bool has_gaps = block.to_stride != block.width || block.from_stride != block.width;
    return has_gaps ? block : (vf_block){.rows = 1, .width = block.rows * block.width};
}

INLINED float number_at(const void *numbers, int64_t at, bool is_bf16) {
    return is_bf16 ? vf_from_bf16(((const vf_bf16 *)numbers)[at]) : ((const float *)numbers)[at];
}

INLINED void set_number(void *numbers, int64_t at, bool is_bf16, float value) {
    if (is_bf16)
        ((vf_bf16 *)numbers)[at] = vf_to_bf16(value);
    else
        ((float *)numbers)[at] = value;
}

// clang-format off
#define FOR_EACH_LOOP(X)                                                                           \
    /* simd_blocks.c */   X(copy_leaky) X(accumulate) X(transpose) X(finish)                       \
    /* simd_mixing.c */   X(mix_runs)                                                              \
    /* simd_products.c */ X(add_product) X(add_dots) X(add_bf16_product)                           \
    /* simd_runs.c */     X(dot) X(scale) X(mix) X(affine) X(magnitude) X(magnitude_grad)          \
                          X(distance) X(distance_grad) X(all_within) X(layer_norm) X(add_gaps)     \
                          X(rotate)                                                                \
    /* simd_maps.c */     X(unary) X(unary_grad) X(dropout) X(gate) X(lstm_cell)                   \
    /* simd_groups.c */   X(group_norm)                                                            \
    /* simd_softmax.c */  X(largest) X(sum_of_exps) X(softmax) X(unscaled_softmax) X(softmax_grad) \
    /* simd_updates.c */  X(adamw) X(ema_update)                                                   \
    /* simd_formats.c */  X(copy_rounded) X(copy_narrowed) X(pair_rows) X(decode) X(encode)
// clang-format on

#define DECLARE(member) __typeof__(*vf_simd_baseline.member) OWN(member);
FOR_EACH_LOOP(DECLARE)
