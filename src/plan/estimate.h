// How long a plan would take on this machine's CPU.
#ifndef VF_PLAN_ESTIMATE_H
#define VF_PLAN_ESTIMATE_H

#include "plan/plan.h"

// In seconds, without its moves. Times a few of its calls, in an arena of its own that is no
// larger than the plan's. Returns 0 on failure.
double vf_estimate_seconds(const vf_plan *plan, const vf_graph *graph, int threads,
                           int64_t arena_bytes, vf_error *error);

#endif
