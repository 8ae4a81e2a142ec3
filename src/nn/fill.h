// Starting values for weights, as fillers of slots.
#ifndef VF_NN_FILL_H
#define VF_NN_FILL_H

#include "graph/store.h"

// Uniform within +-gain / sqrt(fan), or normal with that deviation.
vf_filler vf_fill_uniform, vf_fill_normal;
vf_filler vf_fill_ones;
// The length of a row of the uniform, or normal, weight whose `start` the slot shares.
vf_filler vf_fill_length, vf_fill_normal_length;
// Each row a random direction.
vf_filler vf_fill_direction;
// A square matrix that is a random rotation.
vf_filler vf_fill_rotation;

// A slot for a weight of one row, which files hold as a vector.
vf_slot vf_vector_slot(vf_role role, int size, vf_filler *fill);

#endif
