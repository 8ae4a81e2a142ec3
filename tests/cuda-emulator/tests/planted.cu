// Small kernels for the emulator's own tests. Each is sound, but has a fault if `mode` is set.
#include "cuda-emulator/device/cuda_c.h"
#include "cuda-emulator/device/kernels.h"

// clang-format off
#include "backend/gpu/kernels/products.h"
#include "backend/gpu/kernels/arguments.h"
#include "backend/gpu/kernels/fused.h"
#include "backend/gpu/kernels/portable.cl"
// clang-format on

#include "cuda-emulator/tests/planted.h"

#define LAST (VF_GROUP_THREADS - 1)

KERNEL(copy) {
    OUT0[THREAD] = IN(0)[THREAD];
}

KERNEL(missing_barrier) {
    LOCAL_ARRAY float row[VF_GROUP_THREADS];
    row[THREAD] = 0;
    BARRIER();
    row[THREAD] = IN(0)[THREAD];
    if (!a.mode)
        BARRIER();
    OUT0[THREAD] = row[LAST - THREAD];
}

// The lanes of a warp are not in step either.
KERNEL(early_overwrite) {
    LOCAL_ARRAY float row[VF_GROUP_THREADS];
    row[THREAD] = IN(0)[THREAD];
    BARRIER();
    OUT0[THREAD] = row[THREAD ^ 1];
    if (!a.mode)
        BARRIER();
    row[THREAD] = 0;
}

KERNEL(skipped_barrier) {
    if (a.mode && THREAD >= 64)
        return;
    BARRIER();
}

KERNEL(different_barriers) {
    if (a.mode && THREAD == 7)
        BARRIER();
    else
        BARRIER();
}

KERNEL(skipped_shuffle) {
    if (!a.mode || THREAD % 2)
        OUT0[THREAD] = __shfl_xor_sync(0xFFFFFFFFU, IN(0)[THREAD], 5);
}

KERNEL(past_the_end) {
    OUT0[THREAD] = IN(0)[THREAD + a.mode];
}

KERNEL(past_shared) {
    LOCAL_ARRAY float first[VF_GROUP_THREADS];
    LOCAL_ARRAY float second[VF_GROUP_THREADS];
    first[THREAD] = second[THREAD] = 0;
    BARRIER();
    LOCAL const float *either = GROUP_X ? first : second;
    OUT0[THREAD] = either[THREAD + a.mode];
}

KERNEL(past_registers) {
    float own[2] = {IN(0)[THREAD], 1};
    OUT0[THREAD] = own[THREAD % 2 + a.mode];
}

KERNEL(unwritten) {
    OUT0[THREAD] = a.mode ? OUT0[THREAD] : IN(0)[THREAD];
}

// What the group before left there does not count.
KERNEL(unwritten_shared) {
    LOCAL_ARRAY float row[VF_GROUP_THREADS];
    if (!a.mode || GROUP_X == 0)
        row[THREAD] = 1;
    if (GROUP_X == 1)
        OUT0[THREAD] = row[THREAD];
}

KERNEL(racing_groups) {
    if (a.mode || GROUP_X == 0)
        OUT0[THREAD] = 1;
}

// Neighbours may share a word, but not a byte.
KERNEL(racing_halves) {
    ((GLOBAL unsigned short *)OUT0)[a.mode ? THREAD / 2 : THREAD] = 1;
}

KERNEL(racing_atomic) {
    LOCAL_ARRAY int largest[1];
    if (THREAD == 0)
        largest[0] = 0;
    BARRIER();
    atomicMax(largest, THREAD);
    if (!a.mode)
        BARRIER();
    OUT0[THREAD] = (float)largest[0];
}

typedef struct __align__(16) {
    float at[4];
}
wide_load;

KERNEL(misaligned) {
    const wide_load q = *(GLOBAL const wide_load *)(IN(0) + (a.mode ? 2 : 4));
    OUT0[THREAD] = q.at[0] + q.at[3];
}

KERNEL(much_shared) {
    LOCAL_ARRAY float most[12 * 1024];
    OUT0[THREAD] = most[THREAD] = 1;
    if (a.mode) {
        LOCAL_ARRAY float more[1];
        more[0] = 1;
    }
}

// One warp multiplies A [16][8] by B [8][8], in the layout that kernels/ptx.cl describes. `mode`:
// the words are pairs of bf16.
KERNEL(product) {
#if __CUDA_ARCH__ >= 800
    const int g = THREAD / 4, t = THREAD % 4;
    if (THREAD >= 32)
        return;
    GLOBAL const float *x = IN(0), *y = x + 16 * 8;
    const float left[] = {x[g * 8 + t], x[(g + 8) * 8 + t], x[g * 8 + t + 4],
                          x[(g + 8) * 8 + t + 4]},
                right[] = {y[t * 8 + g], y[(t + 4) * 8 + g]};
    float sums[] = {1, 1, 1, 1};
    if (a.mode)
        mma_bf16(sums, sums + 2, left, right);
    else
        mma_tf32(sums, sums + 2, left, right);
    for (int i = 0; i < 4; i++)
        OUT0[(g + i / 2 * 8) * 8 + 2 * t + i % 2] = sums[i];
#endif
}

EMU_DEFINE_KERNELS(PLANTED_KERNELS)
