// How long a plan would take on this machine's CPU.
#ifndef VF_PLAN_ESTIMATE_H
#define VF_PLAN_ESTIMATE_H

#include "plan/plan.h"

// In seconds, without its moves. Times a few of its calls, in a small arena of its own. Returns 0
// on failure.
double vf_estimate_seconds(const vf_plan *plan, const vf_graph *graph, int threads,
                           vf_error *error);

#endif
