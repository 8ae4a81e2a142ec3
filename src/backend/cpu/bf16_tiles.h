// The tiles that run on a processor's own bf16 instructions. There are few enough sizes to make
// them all at once, and to check each against plain C before any is used.
#pragma once

#include "backend/cpu/tile.h"

enum {
    VF_BF16_SIDES = VF_WIDEST_TILE / VF_BF16_SIDE_STEP,
    VF_BF16_DEPTHS = VF_DEEPEST_TILE / VF_BF16_DEPTH_STEP
};

typedef struct {
    const vf_bf16_microkernel *microkernel;
    vf_tile tiles[VF_BF16_SIDES * VF_BF16_SIDES * VF_BF16_DEPTHS];
} vf_bf16_tiles;

// False unless `microkernel` has every tile, and computes each rightly.
bool vf_bf16_tiles_make(vf_bf16_tiles *tiles, const vf_bf16_microkernel *microkernel);

// The next four take float32 tiles and operands if `tiles` is null. A thread runs tiles only
// between entering and leaving.
vf_tile vf_tiles_choose(const vf_bf16_tiles *tiles, int rows, int columns, int depth);
void vf_tiles_enter(const vf_bf16_tiles *tiles);
void vf_tiles_run(const vf_bf16_tiles *tiles, const vf_tile *tile, const void *a,
                  const vf_byte_offset *a_offsets, const void *b, const vf_byte_offset *b_offsets,
                  int pairs, float *c);
void vf_tiles_leave(const vf_bf16_tiles *tiles);
