// Carries out a plan's moves on a thread of its own, while the steps run.
#ifndef VF_PLAN_MOVER_H
#define VF_PLAN_MOVER_H

#include "plan/arena.h"

vf_mover *vf_mover_start(vf_error *error);
void vf_mover_stop(vf_mover *mover); // accepts null

// For a plan without moves, these three do nothing and need no mover.
void vf_moves_begin(const vf_arena *arena, const vf_plan *plan);
// Starts the moves that may start before this step, and waits for those that are due.
bool vf_moves_reach(const vf_arena *arena, const vf_plan *plan, int step, vf_error *error);
// Returns once the thread is idle. It is due even after a failure.
void vf_moves_end(const vf_arena *arena, const vf_plan *plan);

#endif
