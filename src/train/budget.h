// What a run will hold, and whether the budget and the machine allow it.
//
// Every figure comes from sizes and stated allowances, never from a measurement, so that `plan`
// and `train` agree with each other from call to call. docs/memory.md lists the allowances.
#ifndef VF_TRAIN_BUDGET_H
#define VF_TRAIN_BUDGET_H

#include "base/system.h"
#include "plan/arena.h"
#include "voicefit.h"

// What a run holds besides its store and its main plan.
typedef struct {
    int64_t loader_bytes;
    int64_t runtime_bytes;
    int64_t planning_bytes; // held while planning, before the arena is taken
} vf_needs;

// The runtime of any run on this arena: code, libraries, threads and tables.
int64_t vf_runtime_bytes(const vf_arena *arena);

int64_t vf_peak_bytes(const vf_arena *arena, vf_needs needs, const vf_plan *plan);
// What a budget leaves for a plan's footprint.
int64_t vf_plan_room(const vf_arena *arena, vf_needs needs, int64_t budget);

enum { VF_LEDGER_ITEMS = 7 };
void vf_fill_ledger(voicefit_item ledger[VF_LEDGER_ITEMS], const vf_arena *arena, vf_needs needs,
                    const vf_plan *plan);

typedef struct {
    int64_t bytes, minimum;
    vf_room room;
} vf_budget;

// `request` is a size, VF_LEAST_BUDGET or VF_DEFAULT_BUDGET.
vf_budget vf_budget_for(int64_t request, int64_t least_peak, vf_room room);
// Fails with VF_NO_FIT and what would work, if the budget is too small or more than is free.
bool vf_budget_fits(vf_budget budget, vf_error *error);

#endif
