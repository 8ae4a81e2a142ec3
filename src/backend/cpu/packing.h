// A chunk of an operand, made ready for the tiles once and then read by all threads. It lies as
// [group][slice of the columns][point][bundle][column of the slice].
#ifndef VF_BACKEND_CPU_PACKING_H
#define VF_BACKEND_CPU_PACKING_H

#include "backend/cpu/scheme.h"

// The last three are bf16: plainly, as a tile's b, and transposed within each tile's depth.
typedef enum { VF_AS_FLOATS, VF_AS_HALVES, VF_AS_PAIRS, VF_AS_TURNED } vf_packed_form;

typedef struct {
    const vf_scheme *scheme;
    const vf_fold *fold;
    const vf_mixing *mixing; // if the scheme has several points
    int slice;               // its most columns
    bool pads;               // to whole lines
    vf_packed_form form;
    int64_t chunk; // the longest, in bundles
    float *data;
} vf_packing;

static inline int vf_slices(const vf_packing *p) {
    return (int)vf_ceil_div(vf_fold_width(p->fold), p->slice);
}

static inline int vf_slice_columns(const vf_packing *p, int slice) {
    return (int)vf_min(p->slice, vf_fold_width(p->fold) - slice * p->slice);
}

static inline int vf_slice_width(const vf_packing *p, int slice) {
    return p->pads ? (int)vf_padded(vf_slice_columns(p, slice)) : vf_slice_columns(p, slice);
}

static inline vf_byte_offset vf_packed_bytes(const vf_packing *p, int64_t elements) {
    return (vf_byte_offset)elements * (p->form == VF_AS_FLOATS ? sizeof(float) : sizeof(vf_bf16));
}

int64_t vf_packed_floats(const vf_packing *p);
int64_t vf_packing_scratch_floats(const vf_packing *p); // for each thread
const void *vf_packed_at(const vf_packing *p, int group, int slice, int point, int64_t bundle);

// Packs the bundles from `first` to `end`, and zeros for a tile to run on into.
void vf_pack_chunk(const vf_packing *p, int64_t first, int64_t end, float *scratch,
                   int64_t scratch_stride);

// Transposes packed floats within each depth of a gradient's tile, as VF_AS_TURNED has them. A tile
// that takes them as they were is a seventh slower.
void vf_turn_chunk(const vf_packing *p, int64_t bundles);

#endif
