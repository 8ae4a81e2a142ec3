// A graph with random weights and inputs, and two ways to run it: through a plan on a back end, or
// node by node in each op's reference code. Comparing the two checks a back end, or the planner.
#ifndef VF_TRIAL_TRIAL_H
#define VF_TRIAL_TRIAL_H

#include "graph/ops.h"
#include "graph/tape.h"
#include "plan/arena.h"

enum { VF_TRIAL_SLOTS = 400, VF_TRIAL_PORTS = 200 };

// The first error sticks in `error`. Every array that a trial hands out lasts as long as it does.
typedef struct {
    vf_error error;
    vf_store store;
    vf_graph graph;
    uint64_t key, draws;
    int slots_used;
    float *slots[VF_TRIAL_SLOTS], *inputs[VF_TRIAL_PORTS];
    VF_LIST(float *) arrays;
} vf_trial;

// What a run leaves: every output for the whole batch, and every slot.
typedef struct {
    float *outputs[VF_TRIAL_PORTS], *slots[VF_TRIAL_SLOTS];
} vf_trial_results;

// Null if memory runs out.
vf_trial *vf_trial_begin(uint64_t seed, int clips);
void vf_trial_free(vf_trial *t);

int vf_trial_between(vf_trial *t, int low, int high);
// Random values, each from 0.1 to 1 times `size` away from zero.
int vf_trial_slot(vf_trial *t, vf_role role, int64_t rows, int channels, float size);
vf_tensor vf_trial_weight(vf_trial *t, int64_t rows, int channels, float size);
vf_tensor vf_trial_input(vf_trial *t, vf_shape shape);
void vf_trial_output(vf_trial *t, vf_tensor x);
// Gives a weight two moments and a follower and updates them, unless the gradient is out of this
// bound, which also holds back what is assigned. Returns the update's preview.
#define VF_TRIAL_GRADIENT_BOUND 1e15F
vf_tensor vf_trial_update(vf_trial *t, int slot, vf_tensor gradient);

// These need the graph ended.
bool vf_trial_run_unplanned(vf_trial *t, vf_trial_results *results);
// Checks the plan, takes the arena, and runs in it with every undefined number a NaN.
bool vf_trial_run(vf_trial *t, vf_arena *arena, const vf_plan *plan, vf_trial_results *results);
// With ample memory. Takes over `backend`, which may be null after a failure to open it.
bool vf_trial_run_on(vf_trial *t, vf_backend *backend, vf_trial_results *results);
// Each tensor must agree to within `share` of its largest element. In one of a narrow type, a
// thousandth of the numbers may instead be a step of that type apart, unless `share` is 0.
bool vf_trial_compare(vf_trial *t, const vf_trial_results *got, const vf_trial_results *want,
                      double share);

#endif
