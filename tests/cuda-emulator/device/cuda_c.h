// The part of CUDA C that the kernels use, so that GCC can compile them as C.
#pragma once

#include "cuda-emulator/device/intrinsics.h"

#include <math.h>
#include <stdbool.h>

#define __global__ static
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

#define threadIdx ((emu_dim3){emu_thread_index(), 0, 0})
#define blockIdx ((emu_dim3){emu_group_index(0), emu_group_index(1), emu_group_index(2)})

#define EMU_TEXT(words) #words
#define EMU_TEXT_OF(macro) EMU_TEXT(macro)
#define EMU_SITE __FILE__ ":" EMU_TEXT_OF(__LINE__)

// Each shared array is a section of its own, whose bounds the linker supplies. A second section
// keeps it apart from the next.
#define __shared__ EMU_SHARED_NUMBERED(__COUNTER__)
#define EMU_SHARED_NUMBERED(number) EMU_SHARED_OF(EMU_KERNELS, number)
#define EMU_SHARED_OF(kernels, number) EMU_SHARED(kernels, number)
#define EMU_SHARED(kernels, number) EMU_SHARED_IN(kernels##_##number)
#define EMU_SHARED_IN(name)                                                    \
    static char name##_gap[4096] __attribute__((used, section(#name "_gap"))); \
    extern char __start_##name[], __stop_##name[];                             \
    emu_declare_shared(__start_##name, __stop_##name);                         \
    static __attribute__((used, section(#name)))

#define __syncthreads() emu_barrier(EMU_SITE)

#define EMU_FUNCTION static __forceinline__

typedef union {
    float number;
    unsigned bits;
} emu_word;

EMU_FUNCTION unsigned __float_as_uint(float x) {
    return (emu_word){.number = x}.bits;
}

EMU_FUNCTION float __uint_as_float(unsigned bits) {
    return (emu_word){.bits = bits}.number;
}

EMU_FUNCTION float emu_shuffle_float(const char *site, unsigned members, float x, int source) {
    return __uint_as_float(emu_shuffle(site, members, __float_as_uint(x), source));
}

EMU_FUNCTION int emu_shuffle_int(const char *site, unsigned members, int x, int source) {
    return (int)emu_shuffle(site, members, (unsigned)x, source);
}

// clang-format off
#define __shfl_sync(members, x, source) \
    _Generic((x), float: emu_shuffle_float, int: emu_shuffle_int, unsigned: emu_shuffle) \
    (EMU_SITE, members, x, (source) & (EMU_WARP_THREADS - 1))
// clang-format on
#define __shfl_xor_sync(members, x, flipped) __shfl_sync(members, x, emu_thread_index() ^ (flipped))

#define atomicMin(address, value) emu_atomic(address, value, EMU_MIN)
#define atomicMax(address, value) emu_atomic(address, value, EMU_MAX)

#define EMU_EXTREMES(suffix, type)                       \
    EMU_FUNCTION type emu_min_##suffix(type x, type y) { \
        return x < y ? x : y;                            \
    }                                                    \
    EMU_FUNCTION type emu_max_##suffix(type x, type y) { \
        return x > y ? x : y;                            \
    }
EMU_EXTREMES(int, int)
EMU_EXTREMES(unsigned, unsigned)
EMU_EXTREMES(long, long long)

// clang-format off
#define EMU_EXTREME(which, x, y) \
    _Generic((x) + (y), int: emu_##which##_int, unsigned: emu_##which##_unsigned, \
             long long: emu_##which##_long, float: f##which##f)(x, y)
// clang-format on
#define min(x, y) EMU_EXTREME(min, x, y)
#define max(x, y) EMU_EXTREME(max, x, y)
#define abs(x) _Generic((x), int : __builtin_abs, long long : __builtin_llabs)(x)

// As the card computes it, with the error of the rounded product.
#define __expf(x) exp2f((x)*1.442695041F)

#define sinpif(x) ((float)sin(3.14159265358979323846 * remainder(x, 2)))
#define cospif(x) ((float)cos(3.14159265358979323846 * remainder(x, 2)))

// The functions of kernels/ptx.cl.
#if __CUDA_ARCH__ >= 800

EMU_FUNCTION float tf32_word(float x) {
    return __uint_as_float(isnan(x) ? 0x7FFFE000U : (__float_as_uint(x) + 0x1000U) & 0xFFFFE000U);
}

EMU_FUNCTION unsigned emu_bf16_bits(float x) {
    const unsigned bits = __float_as_uint(x);
    return isnan(x) ? 0x7FFFU : (bits + 0x7FFFU + (bits >> 16 & 1)) >> 16;
}

EMU_FUNCTION float bf16_word(float first, float second) {
    return __uint_as_float(emu_bf16_bits(first) | emu_bf16_bits(second) << 16);
}

// The copies are made here, where the checked build sees them.
EMU_FUNCTION void emu_load_row(const char *site, bool transposes, float words[4],
                               const float *row) {
    typedef struct __align__(16) {
        float at[4];
    }
    aligned_row;
    aligned_row mine = *(const aligned_row *)row;
    emu_load_matrices(site, transposes, mine.at);
    for (int i = 0; i < 4; i++)
        words[i] = mine.at[i];
}

#define load_matrices(...) emu_load_row(EMU_SITE, false, __VA_ARGS__)
#define load_transposed_matrices(...) emu_load_row(EMU_SITE, true, __VA_ARGS__)

EMU_FUNCTION void emu_mma(void (*mma)(const char *, emu_fragments *), const char *site,
                          float upper[2], float lower[2], const float a[4], const float b[2]) {
    emu_fragments mine = {
        {a[0], a[1], a[2], a[3]}, {b[0], b[1]}, {upper[0], upper[1], lower[0], lower[1]}};
    mma(site, &mine);
    for (int i = 0; i < 2; i++) {
        upper[i] = mine.c[i];
        lower[i] = mine.c[2 + i];
    }
}

#define mma_tf32(...) emu_mma(emu_mma_tf32, EMU_SITE, __VA_ARGS__)
#define mma_bf16(...) emu_mma(emu_mma_bf16, EMU_SITE, __VA_ARGS__)

#endif
