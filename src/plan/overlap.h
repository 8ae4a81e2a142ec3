// Between scheduling and placing: lets moves run alongside the steps, as far as there is room.
#ifndef VF_PLAN_OVERLAP_H
#define VF_PLAN_OVERLAP_H

#include "plan/plan.h"

// The bytes that the blocks hold at each step, or only weights' gradients. For vf_free.
int64_t *vf_load_of(const vf_plan *plan, bool gradients, vf_error *error);

// Takes moves whose `start` is the earliest step that their data allows, and whose `due` is the
// edge of their block's life. Lengthens those lives, by at most `window_bytes` at any step and to
// a load of at most `most_bytes`, and puts the moves in their order.
bool vf_overlap_moves(vf_plan *plan, const vf_graph *graph, int64_t window_bytes,
                      int64_t most_bytes, vf_error *error);

#endif
