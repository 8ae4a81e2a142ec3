// A chunk of an operand, made ready for the tiles once and then read by all threads. It lies as
// [group][slice of the columns][point][Winograd tile][column of the slice].
#pragma once

#include "backend/cpu/conv_algorithm.h"

// What an operand is to the tiles. A gradient's a is transposed within each tile's depth. In bf16,
// its b lies in pairs of Winograd tiles, once from the even ones and once from the odd, so that a
// tap may begin at any.
typedef enum { VF_CONVOLVED_A, VF_GRADIENT_A, VF_GRADIENT_B } vf_packed_role;

typedef struct {
    const vf_conv_algorithm *algorithm;
    const vf_polyphase *polyphase;
    const vf_mixing *mixing; // if the algorithm has several points
    vf_packed_role role;
    int slice;     // its most columns
    int64_t chunk; // the longest, in Winograd tiles
    float *data;
} vf_packing;

static inline int vf_slices(const vf_packing *p) {
    return (int)vf_ceil_div(vf_polyphase_width(p->polyphase), p->slice);
}

static inline int vf_slice_columns(const vf_packing *p, int slice) {
    return (int)vf_min(p->slice, vf_polyphase_width(p->polyphase) - slice * p->slice);
}

// With what fills its tiles.
static inline int vf_slice_width(const vf_packing *p, int slice) {
    int step = p->role == VF_GRADIENT_B ? VF_LINE_FLOATS : 1;
    if (p->algorithm->call->bf16_tiles)
        step = p->role == VF_CONVOLVED_A ? VF_BF16_DEPTH_STEP : VF_BF16_SIDE_STEP;
    return (int)vf_round_up(vf_slice_columns(p, slice), step);
}

int64_t vf_packed_floats(const vf_packing *p);
int64_t vf_packing_scratch_floats(const vf_packing *p); // for each thread
const void *vf_packed_at(const vf_packing *p, int group, int slice, int point, int64_t wino_tile);

// Packs the Winograd tiles from `first` to `end`, and zeros for a tile to run on into.
void vf_pack_chunk(const vf_packing *p, int64_t first, int64_t end, float *scratch,
                   int64_t scratch_stride);
