// The fast CPU kernels, and what they share.
//
// Work is cut into items by the shapes and the thread count alone, and partial sums are added in
// item order, so a result does not depend on which thread took which item.
#pragma once

#include "backend/cpu/bf16_tiles.h"
#include "backend/cpu/simd.h"
#include "base/error.h"
#include "base/numbers.h"

// A call, with the means to carry it out.
typedef struct {
    vf_operands operands;
    const vf_simd *simd;
    int threads;
    float *workspace;
    const vf_bf16_tiles *bf16_tiles; // null unless the call rounds and the processor has them
} vf_cpu_call;

typedef struct {
    void (*run)(const vf_cpu_call *call);
    int64_t (*workspace_floats)(const vf_cpu_call *call); // may be null; must not touch data
} vf_cpu_kernel;

#define VF_OP(op, name, cpu, gpu) extern const vf_cpu_kernel cpu;
#define VF_HOST_OP(op, name)
#include "graph/ops.def"

// This one takes over the convolutions with only a channel or two on one side. Whether it does
// depends on no clip's length.
extern const vf_cpu_kernel vf_cpu_few_channel_conv;
bool vf_is_few_channel_conv(const vf_operands *o);

// vf_cpu_conv hands this one the linear layers that have so few rows.
extern const vf_cpu_kernel vf_cpu_small_m_gemm;
enum { VF_MAX_SMALL_M = 64 };

enum { VF_LINE_FLOATS = 16 }; // a cache line, and the widest vector

static inline int64_t vf_padded(int64_t floats) {
    return vf_round_up(floats, VF_LINE_FLOATS);
}

// Arrays that are used in step should not compete for one set of the cache.
static inline int64_t vf_in_odd_lines(int64_t floats) {
    return (vf_ceil_div(floats, VF_LINE_FLOATS) | 1) * VF_LINE_FLOATS;
}

static inline float *vf_offset_or_null(float *data, int64_t offset) {
    return data ? data + offset : NULL;
}

// Asks for memory that is soon to be read. It need not exist.
static inline void vf_cpu_prefetch(const void *start, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += (int64_t)sizeof(float[VF_LINE_FLOATS]))
        __builtin_prefetch((const char *)start + at, 0, 2);
}

// Runs items 0 to count - 1 on the call's threads.
typedef void vf_item_job(const void *context, int64_t item, int thread);
void vf_cpu_for_items(const vf_cpu_call *call, int64_t count, vf_item_job *job,
                      const void *context);

// Cuts `count` units of `floats` each into ranges worth a thread's while, and returns the sum of
// what `job` returns for them.
typedef double vf_range_job(const vf_cpu_call *call, const void *context, int64_t first,
                            int64_t end);
double vf_cpu_for_ranges(const vf_cpu_call *call, int64_t count, int64_t floats, vf_range_job *job,
                         const void *context);

// The same over the rows of `shape`, cut at the ends of its clips. Rows count from their clip's
// start, and a shared shape is one clip.
typedef void vf_rows_job(const vf_cpu_call *call, int clip, int64_t first, int64_t end);
void vf_cpu_for_rows(const vf_cpu_call *call, vf_shape shape, vf_rows_job *job);
