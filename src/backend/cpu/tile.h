// The one matrix product under every convolution: a small dense tile, summed over several pairs of
// operands. It comes from LIBXSMM (tile_xsmm.c) or from CBLAS (tile_cblas.c).
#pragma once

#include "graph/formats.h"

typedef unsigned long long vf_byte_offset;

// c [rows][columns] += a [rows][depth] x b [depth][columns], all without gaps between rows.
typedef struct {
    int rows, columns, depth;
    bool transposed;    // a is [depth][rows]
    void (*code)(void); // set by vf_tile_prepare
} vf_tile;

// Rows in one call of a convolution's float32 tile. Only these two counts occur, so the generated
// code is bounded however the clips' lengths vary.
enum { VF_TALL_TILE_ROWS = 24, VF_SHORT_TILE_ROWS = 6 };

// A weight's gradient has tiles of one depth, and of as many rows as columns at most.
enum { VF_WIDEST_TILE = 64, VF_DEEPEST_TILE = 128, VF_GRADIENT_TILE_DEPTH = 32 };

// Once, before any tile. `isa` is the name of the vf_simd in use.
void vf_tiles_start(const char *isa);
// What the tiles hold, beyond the size of their library; less than 0 if most of that stays unread.
int64_t vf_tiles_runtime_bytes(int threads);

vf_tile vf_tile_prepare(int rows, int columns, int depth, bool transposed);

// Adds `pairs` products, whose operands lie at the given offsets from `a` and `b`.
void vf_tile_run(const vf_tile *tile, const float *a, const vf_byte_offset *a_offsets,
                 const float *b, const vf_byte_offset *b_offsets, int pairs, float *c);

// The micro-kernels for a processor's own bf16 products, with float32 sums. Their a is never
// transposed, and their b is [depth / 2][columns][2].
typedef struct vf_bf16_microkernel {
    bool (*prepare)(vf_tile *tile); // sets its code; may be null
    void (*run)(const vf_tile *tile, const vf_bf16 *a, const vf_byte_offset *a_offsets,
                const vf_bf16 *b, const vf_byte_offset *b_offsets, int pairs, float *c);
    void (*enter)(void), (*leave)(void); // around a thread's runs; may be null
} vf_bf16_microkernel;

// Their tiles' sizes are multiples of the two steps.
enum { VF_BF16_SIDE_STEP = 16, VF_BF16_DEPTH_STEP = 32, VF_TALL_BF16_ROWS = 2 * VF_BF16_SIDE_STEP };

// The library's, or null if it has none for this processor. May come before vf_tiles_start.
const vf_bf16_microkernel *vf_tiles_bf16_microkernel(const char *isa);
// Our own for AMX. Null unless the processor has it and Linux lets this process use it.
const vf_bf16_microkernel *vf_amx_microkernel(void);
