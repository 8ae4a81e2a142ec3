// Winograd's minimal filtering (Lavin and Gray, 2016): `outputs` neighbours of a convolution with
// `taps` from only outputs + taps - 1 products, one at each point of an interpolation.
//
//     y = to_outputs ((of_taps weight) * (of_inputs x))
//     dweight = to_taps ((of_outputs dy) * (of_inputs x))
#pragma once

#include "backend/cpu/simd.h"

typedef struct {
    vf_mixing of_inputs, of_taps, of_outputs, to_outputs, to_taps;
} vf_winograd;

// For at most VF_MAX_MIXED points.
void vf_winograd_make(vf_winograd *w, int outputs, int taps);
