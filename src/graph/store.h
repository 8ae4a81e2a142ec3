// The tensors that outlive a step: weights, optimizer state and constants. The store describes
// them and holds none of their values. Several graphs can work on one store.
#ifndef VF_GRAPH_STORE_H
#define VF_GRAPH_STORE_H

#include "base/memory.h"
#include "graph/shape.h"

enum { VF_MAX_RANK = 4, VF_NAME_BYTES = 96 };

typedef enum {
    VF_WEIGHT,   // trained
    VF_BUFFER,   // part of the model, but frozen, or set by its forward pass
    VF_MOMENT,   // an optimizer's
    VF_CONSTANT, // follows from the config, so never saved
    // These two are resident only while graphs that use them run; see runtime/runner.h.
    VF_STATE,    // what one run of a graph leaves for the next, such as a KV cache
    VF_EXTERNAL, // a frozen weight that comes from a file of its own
} vf_role;

static inline bool vf_is_saved(vf_role role) {
    return role < VF_CONSTANT;
}

static inline bool vf_is_on_demand(vf_role role) {
    return role > VF_CONSTANT;
}

// How a tensor appears in files, where it has the original's axes.
typedef struct {
    int rank;
    int64_t sizes[VF_MAX_RANK];
    int taps; // above 1: a row is [tap][channel] in memory but [channel][tap] in a file
} vf_axes;

typedef struct vf_slot vf_slot;

// Writes one row of a slot's starting value.
typedef void vf_filler(const vf_slot *slot, uint64_t seed, int64_t row, float *values);

// A filler's own arguments.
typedef struct {
    uint64_t site;
    int64_t fan;
    float gain;
    const void *context;
} vf_start;

struct vf_slot {
    char name[VF_NAME_BYTES];
    vf_role role;
    vf_shape shape;
    vf_axes axes;
    vf_filler *fill; // null: zeros
    vf_start start;
    bool grows;         // a file may have fewer rows; the others then start fresh
    int speaker_inputs; // the last so many of a kernel's, which a file may lack
    int moments;        // a weight's first optimizer slot; 0 without one
    int group;   // of a weight, below VF_WEIGHT_GROUPS: each is decayed and clipped by itself
    int average; // the slot of a weight's moving average; 0 without one
};

// The options that change numbers. Zeroed, all is float32.
typedef struct {
    bool bf16;          // products and activations
    bool small_moments; // of 8 bits
} vf_numerics;

typedef struct {
    VF_LIST(vf_slot) slots;
    vf_numerics numerics;
    vf_error *error; // the first failure sticks, so that declarations need no checks
} vf_store;

// The slots first to end - 1, such as all of one network's.
typedef struct {
    int first, end;
} vf_slot_range;

// Adds `slot` under a formatted name and returns its index.
int vf_store_add(vf_store *store, vf_slot slot, const char *format, ...) VF_PRINTF(3, 4);
bool vf_store_has(const vf_store *store, const char *name);
int64_t vf_store_bytes(const vf_store *store, vf_role role);
void vf_store_free(vf_store *store);

#endif
