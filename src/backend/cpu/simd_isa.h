// What the files share that are compiled once for each instruction set.
#ifndef VF_BACKEND_CPU_SIMD_ISA_H
#define VF_BACKEND_CPU_SIMD_ISA_H

#include "backend/cpu/simd.h"

#ifndef VF_ISA
#define VF_ISA baseline
#endif

#define JOINED(name, isa) name##_##isa
#define SUFFIXED(name, isa) JOINED(name, isa)
#define FOR_ISA(name) SUFFIXED(name, VF_ISA)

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

// simd_mixing.c
void FOR_ISA(vf_mix_runs)(float *to, const float *from, const vf_mixing *mixing,
                          vf_mixed_runs runs);

// simd_products.c
void FOR_ISA(vf_add_product)(vf_matrices p);
void FOR_ISA(vf_add_dots)(vf_matrices p);

// simd_formats.c
void FOR_ISA(vf_copy_rounded)(float *to, const void *from, vf_type type, vf_block block,
                              float slope);
void FOR_ISA(vf_narrow)(vf_bf16 *to, const float *from, int64_t count);
void FOR_ISA(vf_narrow_in_pairs)(vf_bf16 *to, const float *from, int64_t rows, int64_t width);
void FOR_ISA(vf_decode)(float *values, vf_coded_block block);
void FOR_ISA(vf_encode)(vf_coded_block block, const float *values, uint32_t update);

#endif
