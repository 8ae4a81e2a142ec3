// An independent check of a plan. It shares no code with the planner and trusts none of its
// bookkeeping: it follows the steps, and tracks what each stretch of the arena holds.
#pragma once

#include "plan/plan.h"

// Fails unless every operand lies within the plan's bytes and one chunk; every read finds the right
// clips of the right tensor, whole; no output overlaps an input except as its op allows; and each
// term of a sum, update of a parameter and output happens exactly once.
bool vf_plan_check(const vf_plan *plan, const vf_graph *graph, vf_space space, vf_error *error);
