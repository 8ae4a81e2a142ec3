// A graph with random weights and inputs, and two ways to run it: through a plan on a back end,
// or node by node with no plan at all.
#ifndef TESTS_RIG_H
#define TESTS_RIG_H

#include "graph/ops.h"
#include "graph/tape.h"
#include "plan/arena.h"
#include "support/testing.h"

enum { RIG_SLOTS = 400, RIG_PORTS = 200 };

typedef struct {
    vf_error error;
    vf_store store;
    vf_graph graph;
    uint64_t key, draws;
    int slots_used;
    float *slots[RIG_SLOTS];
    const void *inputs[RIG_PORTS];
} rig;

// What a run leaves: every output for the whole batch, and every slot.
typedef struct {
    float *outputs[RIG_PORTS], *slots[RIG_SLOTS];
} results;

rig *rig_begin(uint64_t seed, int clips);
void rig_end(rig *r);
void rig_free(rig *r);

int rig_between(rig *r, int low, int high);
// Random values, each from 0.1 to 1 times `size` away from zero.
int rig_slot(rig *r, vf_role role, int64_t rows, int channels, float size);
vf_tensor rig_weight(rig *r, int64_t rows, int channels, float size);
vf_tensor rig_input(rig *r, vf_shape shape);
void rig_output(rig *r, vf_tensor x);
// Pulls the gradient of `loss`, and makes each weight's an output, in the order of their slots.
void rig_output_gradients(rig *r, vf_tensor loss);
// Gives a weight two moments, and updates it.
void rig_update(rig *r, int slot, vf_tensor gradient);

results rig_run_unplanned(rig *r);
void rig_open_arena(rig *r, vf_arena *arena, vf_cpu_options options);
// Checks the plan, and runs it in an arena that starts full of NaN.
results rig_run(rig *r, vf_arena *arena, const vf_plan *plan);
// Each tensor must agree to within `share` of its largest element.
void rig_compare(const rig *r, const results *got, const results *want, double share);

#endif
