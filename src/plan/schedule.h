// The second stage of planning: which values to hold, and which to drop and compute again.
#ifndef VF_PLAN_SCHEDULE_H
#define VF_PLAN_SCHEDULE_H

#include "plan/tasks.h"

typedef struct {
    int64_t bytes; // held at once
    double cost;
    int steps; // 0 for any number
} vf_limits;

// Gives `plan` its steps and blocks, without offsets. False without an error if no schedule was
// found within the limits.
bool vf_schedule(vf_plan *plan, const vf_tasks *tasks, vf_limits limits, vf_error *error);

#endif
