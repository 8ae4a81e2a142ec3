// How long a plan would take on this machine's CPU.
#pragma once

#include "plan/plan.h"

// In seconds, without its copies. Times a few of its calls, in an arena of its own that is no
// larger than the plan's. Returns 0 on failure.
double vf_estimate_seconds(const vf_plan *plan, const vf_graph *graph, int threads,
                           int64_t arena_bytes, vf_error *error);
