// The tiles that run on a processor's own bf16 instructions. There are few enough sizes to make
// them all at once, and to check each against plain C before any is used.
#ifndef VF_BACKEND_CPU_BF16_TILES_H
#define VF_BACKEND_CPU_BF16_TILES_H

#include "backend/cpu/simd.h"
#include "backend/cpu/tile.h"

// Columns, a convolution's depths and a gradient's rows come in multiples of this.
enum { VF_BF16_TILE_STEP = 16 };
enum {
    VF_BF16_TILE_COUNT = VF_WIDEST_TILE / VF_BF16_TILE_STEP *
                         (2 * VF_DEEPEST_TILE + VF_WIDEST_TILE) / VF_BF16_TILE_STEP
};

typedef struct {
    const vf_bf16_unit *unit;
    vf_tile tiles[VF_BF16_TILE_COUNT];
} vf_bf16_tiles;

// False unless `unit` has every tile, and computes each rightly.
bool vf_bf16_tiles_make(vf_bf16_tiles *tiles, const vf_bf16_unit *unit, const vf_simd *simd);
// Null if `tiles` is, or has none of this size.
const vf_tile *vf_bf16_tile(const vf_bf16_tiles *tiles, int rows, int columns, int depth);

#endif
