// The second stage of planning: which values to hold, which to drop and compute again, and which
// to move to the annex and back.
#ifndef VF_PLAN_SCHEDULE_H
#define VF_PLAN_SCHEDULE_H

#include "plan/tasks.h"

typedef struct {
    int64_t bytes; // held at once
    double cost, recompute_cost;
    int64_t window_bytes; // of those bytes, for moves that are under way
} vf_limits;

// Gives `plan` its steps, moves and blocks, without offsets in the arena. False without an error if
// no schedule was found within the limits.
bool vf_schedule(vf_plan *plan, const vf_tasks *tasks, vf_limits limits, vf_error *error);

#endif
