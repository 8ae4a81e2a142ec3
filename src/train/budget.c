#include "train/budget.h"

#include "base/words.h"
#include "train/job.h"

// The main stack, libraries' own data, JSON trees, and what the C library's heap wastes.
#define HEAP_ALLOWANCE_BYTES (3 * VF_MIB)
// For a slot: its entry in the index of a file being read, and of one being written.
#define SLOT_INDEX_BYTES 640

// The rest is left for the system and for the files it caches.
#define DEFAULT_SHARE_OF_FREE 0.85

int64_t vf_runtime_bytes(const vf_arena *arena) {
    const vf_store *store = arena->store;
    return vf_code_bytes() + HEAP_ALLOWANCE_BYTES + arena->backend->runtime_bytes +
           vf_bytes_of(store->slots.items) + store->slots.count * (int64_t)SLOT_INDEX_BYTES;
}

int64_t vf_peak_bytes(const vf_arena *arena, vf_needs needs, const vf_plan *plan) {
    int64_t running = arena->space.base + vf_plan_footprint(plan);
    return needs.loader_bytes + needs.runtime_bytes + vf_max(running, needs.planning_bytes);
}

int64_t vf_plan_room(const vf_arena *arena, vf_needs needs, int64_t budget) {
    return budget - needs.loader_bytes - needs.runtime_bytes - arena->space.base;
}

void vf_fill_ledger(voicefit_item ledger[VF_LEDGER_ITEMS], const vf_arena *arena, vf_needs needs,
                    const vf_plan *plan) {
    int64_t weights =
        vf_store_bytes(arena->store, VF_WEIGHT) + vf_store_bytes(arena->store, VF_BUFFER);
    int64_t optimizer = vf_store_bytes(arena->store, VF_MOMENT);
    int64_t tables = arena->space.base - weights - optimizer, space = plan->bytes;
    int64_t outside = vf_peak_bytes(arena, needs, plan) - arena->space.base - space;
    const voicefit_item items[VF_LEDGER_ITEMS] = {
        {"weights", weights, "the model's parameters"},
        {"gradients", plan->gradient_bytes, "of the weights being updated at one time"},
        {"optimizer", optimizer, "two moments for each weight"},
        {"activations", space - plan->gradient_bytes - plan->workspace_bytes,
         "layers' outputs, their gradients and normalised kernels"},
        {"workspace", plan->workspace_bytes + tables, "threads' scratch and constant tables"},
        {"loader", needs.loader_bytes, "clip index, two batches, decoder, validation"},
        {"runtime", outside - needs.loader_bytes,
         "code, libraries, stacks, the graph and the plan"},
    };
    for (int i = 0; i < VF_LEDGER_ITEMS; i++)
        ledger[i] = items[i];
}

vf_budget vf_budget_for(int64_t request, int64_t least_peak, vf_room room) {
    vf_budget budget = {request, vf_round_up(least_peak, VF_MIB), room};
    if (request == VF_LEAST_BUDGET)
        budget.bytes = budget.minimum;
    if (request == VF_DEFAULT_BUDGET) {
        int64_t most = (int64_t)(DEFAULT_SHARE_OF_FREE * (double)room.bytes) / VF_MIB * VF_MIB;
        budget.bytes = budget.minimum <= room.bytes ? vf_max(most, budget.minimum) : most;
    }
    return budget;
}

bool vf_budget_fits(vf_budget b, vf_error *error) {
    const char *where = b.room.in_container ? "within this container's limit" : "on this machine";
    if (b.minimum > b.room.bytes)
        return VF_FAIL(error, VF_NO_FIT,
                       "this needs at least %s (--memory %s), but only %s is free %s. Free some "
                       "memory, or choose a smaller model: `voicefit plan` shows what would help.",
                       vf_size_text(b.minimum).text, vf_size_flag(b.minimum).text,
                       vf_size_text(b.room.bytes).text, where);
    if (b.bytes < b.minimum)
        return VF_FAIL(
            error, VF_NO_FIT,
            "this does not fit in %s. The least budget that works is %s: give --memory %s "
            "or more. `voicefit plan` shows what holds the memory and what would lower it.",
            vf_size_text(b.bytes).text, vf_size_text(b.minimum).text, vf_size_flag(b.minimum).text);
    if (b.bytes > b.room.bytes)
        return VF_FAIL(
            error, VF_NO_FIT,
            "the budget is %s, but only %s is free %s. Give less, down to the least that "
            "works (--memory %s), or leave --memory out to use what is free.",
            vf_size_text(b.bytes).text, vf_size_text(b.room.bytes).text, where,
            vf_size_flag(b.minimum).text);
    return true;
}
