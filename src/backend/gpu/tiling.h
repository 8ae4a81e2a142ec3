// Chooses a convolution's tile, and the parts that its sum is split into, to suit the card.
#pragma once

#include "backend/gpu/launch.h"

// A launch's result as matrices of one size: one for each group of channels, in each phase.
typedef struct {
    vf_op op;
    int64_t rows, terms;
    int columns, groups, phases;
    int64_t elements; // of the result
    bool is_aligned, may_split;
} vf_tiled_product;

typedef struct {
    vf_kernel_id kernel;
    int64_t down, across;
    int parts;
} vf_tiling;

vf_tiling vf_tiling_for(const vf_device *device, vf_tiled_product product, vf_precision precision);

// Room for the parts on any card, for this product and for all with fewer rows and terms.
int64_t vf_part_floats(vf_tiled_product product);
