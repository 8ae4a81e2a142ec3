// Initialisers of weights, and how parameters are declared.
#pragma once

#include "graph/params.h"

// Uniform within +-gain / sqrt(fan), or normal with that deviation.
vf_initialiser vf_fill_uniform, vf_fill_normal;
vf_initialiser vf_fill_ones;
// The length of a row of the uniform, or normal, weight whose `init_args` the parameter shares.
vf_initialiser vf_fill_length, vf_fill_normal_length;
// Each row a random direction.
vf_initialiser vf_fill_direction;
// A square matrix that is a random rotation.
vf_initialiser vf_fill_rotation;

// A weight of one row, which files hold as a vector.
vf_param vf_vector_param(vf_role role, int size, vf_initialiser *fill);

// A weight that files hold as a matrix.
vf_param vf_matrix_param(int rows, int columns, vf_initialiser *fill, int64_t fan, float gain);

// Where the layers of a module are declared.
typedef struct {
    vf_params *params;
    char prefix[VF_NAME_BYTES]; // of their names, with its dot
    bool is_frozen;             // its matrices are then stored as bf16, if products are
    int undecayed_group;        // of the optimizer, for its biases, norms and embeddings
} vf_scope;

vf_scope vf_scope_within(const vf_scope *outer, const char *format, ...) VF_PRINTF(2, 3);
// Adds the parameter PREFIX LAYER ENDING, which starts from random numbers of its own.
int vf_scope_add(const vf_scope *scope, vf_param param, bool decays, const char *layer,
                 const char *ending);
