// The second stage of planning: which values are dropped and computed again.
#ifndef VF_PLAN_SCHEDULE_H
#define VF_PLAN_SCHEDULE_H

#include "plan/tasks.h"

// Makes a plan, without offsets yet, that never holds over `bytes` and costs at most `cost`. False
// if none is found, with `error` set only if something failed as well.
bool vf_schedule(vf_plan *plan, const vf_tasks *tasks, int64_t bytes, double cost, vf_error *error);

#endif
