// What a run will hold, and whether the budget and the machine allow it.
//
// Every figure comes from sizes and stated allowances, never from a measurement, so that `plan`
// and `train` agree with each other from call to call. docs/memory.md lists the allowances.
#ifndef VF_TRAIN_SESSION_BUDGET_H
#define VF_TRAIN_SESSION_BUDGET_H

#include "backend/device.h"
#include "base/system.h"
#include "plan/arena.h"
#include "voicefit.h"

// What a run holds on the host, besides its store and its main plan.
typedef struct {
    int64_t loader_bytes;
    int64_t runtime_bytes;
    int64_t planning_bytes; // held while planning, before the arena is taken
    int64_t reading_bytes;  // likewise while reading the dataset; `planning_bytes` covers it
    int64_t earlier_bytes;  // and by an earlier attempt to fit
    int64_t shaping_bytes;  // the part of `runtime_bytes` that is for planning each step
    int64_t annex_bytes;    // for the values of other plans than the main one
} vf_needs;

// What any run on this arena holds on the host: code, libraries, threads and tables.
int64_t vf_runtime_bytes(const vf_arena *arena, const vf_device *device);

// Keeps this thread within so much of the host's memory until an arena is taken. `flag` sets that.
void vf_limit_heap_to(int64_t bytes, int64_t driver_bytes, const char *flag);
// On a remote device, the peak and the ledger are of its memory. This is then the rest.
int64_t vf_host_bytes(vf_needs needs, const vf_plan *least);

int64_t vf_peak_bytes(const vf_arena *arena, vf_needs needs, const vf_plan *plan);
// What a budget leaves for a plan's footprint, and for slots that might go to an annex.
int64_t vf_plan_room(const vf_arena *arena, vf_needs needs, int64_t budget);

enum { VF_LEDGER_ITEMS = 7 };
void vf_fill_ledger(voicefit_item ledger[VF_LEDGER_ITEMS], const vf_arena *arena, vf_needs needs,
                    const vf_plan *plan);

typedef struct {
    int64_t bytes, minimum;
    vf_room room;
    int sharers; // above 1: so many ranks have each such a room on the machine

    // Only for a remote device.
    const char *device;
    int64_t host_bytes;                          // as vf_host_bytes gives it
    int64_t host_minimum, host_limit, host_room; // a limit of 0 is none
    int64_t host_annex_bytes; // of that minimum, what --no-spill keeps from the disk
} vf_budget;

// `request` is a size, VF_LEAST_BUDGET or VF_DEFAULT_BUDGET.
vf_budget vf_budget_for(int64_t request, int64_t least_peak, vf_room room);
// Fails with VF_NO_FIT and what would work, if the budget is too small or more than is free.
bool vf_budget_fits(vf_budget budget, vf_error *error);

#endif
