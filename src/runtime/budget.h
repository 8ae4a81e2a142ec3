// What a run will hold, and whether the budget and the machine allow it.
//
// Every figure comes from sizes and stated allowances, never from a measurement, so that `plan`
// and `train` agree with each other from call to call. docs/memory.md lists the allowances.
#pragma once

#include "backend/device.h"
#include "os/system.h"
#include "runtime/arena.h"
#include "voicefit.h"

enum { VF_DEFAULT_BUDGET = 0, VF_MIN_BUDGET = -1 };

// What a command holds on the host, besides its arena. See vf_charge_to.
typedef struct {
    int64_t loader_bytes, runtime_bytes;
    int64_t startup_bytes; // only while it reads and plans, before the arena is taken
} vf_memory_usage;

// What any command holds: code, libraries and the main stack.
int64_t vf_process_bytes(void);
// What any run on this arena holds on the host: code, libraries, threads and tables.
int64_t vf_runtime_bytes(const vf_arena *arena, const vf_device *device);

// What a command holds before it takes an arena. The process's growth alone would not tell, where
// a calling program's other threads allocate meanwhile.
int64_t vf_own_resident_bytes(int64_t driver_bytes);
// Keeps this thread within so much of the host's memory until an arena is taken. `flag` sets that.
void vf_limit_heap_to(int64_t bytes, int64_t driver_bytes, const char *flag);
// On a discrete device, the peak and the ledger are of its memory. This is then the rest.
int64_t vf_host_peak_bytes(vf_memory_usage usage, const vf_plan *min_plan);

int64_t vf_peak_bytes(const vf_arena *arena, vf_memory_usage usage, const vf_plan *plan);
// What a budget leaves for a plan's footprint, and for parameters that might be offloaded.
int64_t vf_space_within(const vf_arena *arena, vf_memory_usage usage, int64_t budget);

enum { VF_LEDGER_ITEMS = 7 };
void vf_fill_ledger(voicefit_item ledger[VF_LEDGER_ITEMS], const vf_arena *arena,
                    vf_memory_usage usage, const vf_plan *plan);

typedef struct {
    int64_t bytes, minimum;
    vf_resources room;
    int sharers; // above 1: so many ranks have each such a room on the machine

    // Only for a discrete device.
    const char *device;
    int64_t host_bytes;                          // as vf_host_peak_bytes gives it
    int64_t host_minimum, host_limit, host_room; // a limit of 0 is none
    int64_t host_offload_bytes; // of that minimum, what --no-spill keeps from the disk
} vf_budget;

// `request` is a size, VF_LEAST_BUDGET or VF_DEFAULT_BUDGET.
vf_budget vf_budget_for(int64_t request, int64_t min_peak, vf_resources room);
// Fails with VF_NO_FIT and what would work, if the budget is too small or more than is free.
bool vf_budget_fits(vf_budget budget, vf_error *error);
