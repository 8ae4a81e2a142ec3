// The parameters are the tensors that outlive a step: weights, buffers, optimizer state and
// constants. A vf_params describes them and holds none of their values. Several graphs can share
// one, and name a parameter by its index.
#pragma once

#include "base/memory.h"
#include "graph/formats.h"

enum { VF_MAX_RANK = 4, VF_NAME_BYTES = 112 };

typedef enum {
    VF_WEIGHT,          // trained
    VF_BUFFER,          // part of the model, but frozen, or set by its forward pass
    VF_OPTIMIZER_STATE, // such as Adam's moments
    VF_CONSTANT,        // follows from the config, so never saved
    // These are resident only while graphs that use them run; see runtime/runner.h.
    VF_STATE,    // what one run of a graph leaves for the next, such as a KV cache
    VF_EXTERNAL, // a frozen weight that comes from a file of its own
    VF_RELOADED, // one that comes from the checkpoint
} vf_role;

static inline bool vf_is_saved(vf_role role) {
    return role < VF_CONSTANT || role == VF_RELOADED;
}

static inline bool vf_is_on_demand(vf_role role) {
    return role > VF_CONSTANT;
}

// How a tensor appears in files, where it has the original's axes.
typedef struct {
    int rank;
    int64_t sizes[VF_MAX_RANK];
    int kernel_size; // above 1: a row is [tap][channel] in memory but [channel][tap] in a file
} vf_axes;

typedef struct vf_param vf_param;

// Writes one row of a parameter's initial value.
typedef void vf_initialiser(const vf_param *param, uint64_t seed, int64_t row, float *values);

// An initialiser's own arguments.
typedef struct {
    uint64_t site;
    int64_t fan;
    float gain;
    const void *context;
} vf_init_args;

struct vf_param {
    char name[VF_NAME_BYTES];
    vf_role role;
    vf_shape shape;
    vf_axes axes;
    vf_initialiser *init; // null: zeros
    vf_init_args init_args;
    bool grows;           // a file may have fewer rows; the others then start fresh
    bool is_never_loaded; // it is saved, but always starts from `init`
    int speaker_inputs;   // the last so many of a weight's, which a file may lack
    int moments;          // the index of a weight's first optimizer state; 0 without one
    int group;      // of a weight, below VF_WEIGHT_GROUPS: each is decayed and clipped by itself
    bool uses_muon; // in place of AdamW; it then has one moment
    int average;    // the index of a weight's moving average; 0 without one
    struct {
        int64_t min_rows, max_rows;
    } pool; // of state whose rows follow the budget
};

// A table that `init` computes from `context`, which must outlive the parameters.
static inline vf_param vf_constant_param(int rows, int channels, vf_initialiser *init,
                                         const void *context) {
    return (vf_param){.role = VF_CONSTANT,
                      .shape = vf_shared_shape(rows, channels),
                      .init = init,
                      .init_args.context = context};
}

// The options that change numbers. Zeroed, all is float32.
typedef struct {
    vf_precision precision; // of products; bf16 is also that of activations
    bool quantized_moments; // of 8 bits
} vf_numerics;

typedef struct {
    VF_LIST(vf_param);
    vf_numerics numerics;
    vf_error *error; // the first failure sticks, so that declarations need no checks
} vf_params;

// The parameters first to end - 1, such as all of one network's.
typedef struct {
    int first, end;
} vf_param_range;

// Adds `param` under a formatted name and returns its index.
int vf_params_add(vf_params *params, vf_param param, const char *format, ...) VF_PRINTF(3, 4);
// Makes buffers of the weights among them, so that they are saved but not trained.
void vf_params_freeze(vf_params *params, vf_param_range range);
bool vf_params_have_prefix(const vf_params *params, const char *prefix);
bool vf_params_has(const vf_params *params, const char *name);
int64_t vf_params_bytes(const vf_params *params, vf_role role);
void vf_params_free(vf_params *params);
