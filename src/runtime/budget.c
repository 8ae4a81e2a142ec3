#include "runtime/budget.h"

#include "base/strings.h"
#include "os/module.h"

// The main stack, libraries' own data, JSON trees, and what the C library's heap wastes.
#define HEAP_ALLOWANCE_BYTES (3 * VF_MIB)
// For a parameter: its entry in the index of a file being read, and of one being written.
#define PARAM_INDEX_BYTES 640

// libzip brings OpenSSL along, which is loaded but never called.
#define LOADED_CRYPTO_BYTES (2 * VF_MIB)

// A smaller budget is less than the program itself takes, so it can only be asking for the least
// that works. Any usual run can be planned in the second.
#define SMALLEST_HELD_BYTES (24 * VF_MIB)
#define UNHELD_BYTES (256 * VF_MIB)
// The rest is left for the system and for the files it caches.
#define DEFAULT_SHARE_OF_FREE 0.85

int64_t vf_process_bytes(void) {
    int64_t unread = vf_max(0, vf_code_bytes("libcrypto") - LOADED_CRYPTO_BYTES);
    return vf_code_bytes("") - unread + HEAP_ALLOWANCE_BYTES;
}

int64_t vf_runtime_bytes(const vf_arena *arena, const vf_device *device) {
    const vf_params *params = arena->params;
    // A driver's figure covers all code, since its libraries are far larger than what they touch.
    int64_t process = device->family ? device->host_bytes + HEAP_ALLOWANCE_BYTES
                                     : vf_process_bytes() + arena->backend->runtime_bytes;
    return process + params->count * (int64_t)PARAM_INDEX_BYTES;
}

int64_t vf_own_resident_bytes(int64_t driver_bytes) {
    int64_t measured = vf_resident_bytes();
    if (!vf_is_shared_library())
        return measured;
    return vf_min(measured, vf_process_bytes() + driver_bytes + vf_max(0, vf_heap_held()));
}

void vf_limit_heap_to(int64_t bytes, int64_t driver_bytes, const char *flag) {
    bool can_hold = bytes >= driver_bytes + SMALLEST_HELD_BYTES;
    int64_t spare = can_hold ? bytes - vf_own_resident_bytes(driver_bytes) - HEAP_ALLOWANCE_BYTES
                             : UNHELD_BYTES;
    vf_heap_limit limit = {vf_heap_held() + spare};
    snprintf(
        limit.refusal, sizeof limit.refusal,
        "this does not fit in %s, which is too little even to read and plan it. `%s min` takes "
        "the least that works.",
        vf_size_text(bytes).text, flag);
    vf_heap_set_limit(limit);
}

int64_t vf_host_peak_bytes(vf_memory_usage usage, const vf_plan *min_plan) {
    return usage.loader_bytes + usage.runtime_bytes +
           vf_max(usage.startup_bytes, vf_plan_table_bytes(min_plan));
}

// The loader's and the runtime's share of the memory that the budget is for.
static vf_memory_usage within_budget(const vf_arena *arena, vf_memory_usage usage) {
    const vf_backend *backend = arena->backend;
    return backend->is_discrete
               ? (vf_memory_usage){2 * arena->staging_bytes, backend->runtime_bytes}
               : usage;
}

static int64_t fixed_bytes(const vf_arena *arena) {
    return arena->space.base + arena->kept_bytes + arena->backend->scratch_bytes;
}

int64_t vf_peak_bytes(const vf_arena *arena, vf_memory_usage usage, const vf_plan *plan) {
    usage = within_budget(arena, usage);
    int64_t running = fixed_bytes(arena) + vf_plan_footprint(plan);
    return usage.loader_bytes + usage.runtime_bytes + vf_max(running, usage.startup_bytes);
}

int64_t vf_space_within(const vf_arena *arena, vf_memory_usage usage, int64_t budget) {
    usage = within_budget(arena, usage);
    return budget - usage.loader_bytes - usage.runtime_bytes - fixed_bytes(arena) +
           arena->kept_bytes;
}

void vf_fill_ledger(voicefit_item ledger[VF_LEDGER_ITEMS], const vf_arena *arena,
                    vf_memory_usage usage, const vf_plan *plan) {
    int64_t weights = vf_arena_role_bytes(arena, VF_WEIGHT) + vf_arena_role_bytes(arena, VF_BUFFER);
    int64_t optimizer = vf_arena_role_bytes(arena, VF_OPTIMIZER_STATE);
    int64_t tables = fixed_bytes(arena) - weights - optimizer, space = plan->bytes;
    int64_t outside = vf_peak_bytes(arena, usage, plan) - fixed_bytes(arena) - space;
    bool is_discrete = arena->backend->is_discrete, spills = arena->offload != NULL;
    usage = within_budget(arena, usage);
    const voicefit_item items[VF_LEDGER_ITEMS] = {
        {"weights", weights,
         spills ? "those of the model's parameters that are not spilled"
                : "the model's parameters"},
        {"gradients", plan->gradient_bytes, "of the weights being updated at one time"},
        {"optimizer", optimizer,
         spills ? "the moments that are not spilled" : "two moments for each weight"},
        {"activations", space - plan->gradient_bytes - plan->workspace_bytes,
         spills ? "layers' outputs, their gradients, and what is fetched"
                : "layers' outputs, their gradients and normalised kernels"},
        {"workspace", plan->workspace_bytes + tables, "scratch and constant tables"},
        {"loader", usage.loader_bytes,
         is_discrete ? "two batches" : "clip index, two batches, decoder, validation"},
        {"runtime", outside - usage.loader_bytes,
         is_discrete ? "the driver's context, with its kernels"
                     : "code, libraries, stacks, the graph and the plan"},
    };
    for (int i = 0; i < VF_LEDGER_ITEMS; i++)
        ledger[i] = items[i];
}

vf_budget vf_budget_for(int64_t request, int64_t min_peak, vf_resources room) {
    vf_budget budget = {request, vf_round_up(min_peak, VF_MIB), room};
    if (request == VF_MIN_BUDGET)
        budget.bytes = budget.minimum;
    if (request == VF_DEFAULT_BUDGET) {
        int64_t most = (int64_t)(DEFAULT_SHARE_OF_FREE * (double)room.bytes) / VF_MIB * VF_MIB;
        budget.bytes = budget.minimum <= room.bytes ? vf_max(most, budget.minimum) : most;
    }
    return budget;
}

static bool host_fits(vf_budget b, vf_error *error) {
    if (b.host_offload_bytes &&
        b.host_minimum > vf_min(b.host_room, b.host_limit ? b.host_limit : INT64_MAX))
        return VF_FAIL(
            error, VF_NO_FIT,
            "%s does not fit on %s, and --no-spill keeps that in the host's memory, which then "
            "needs --host-memory %s. Allow that, give a larger --memory, or leave --no-spill out.",
            vf_size_text(b.host_offload_bytes).text, b.device, vf_size_flag(b.host_minimum).text);
    if (b.host_minimum > b.host_room || b.host_limit > b.host_room)
        return VF_FAIL(
            error, VF_NO_FIT,
            "only %s of the host's memory is free. Beside %s this needs at least %s there "
            "(--host-memory %s): free some, or give a --host-memory between the two.",
            vf_size_text(b.host_room).text, b.device, vf_size_text(b.host_minimum).text,
            vf_size_flag(b.host_minimum).text);
    return !b.host_limit || b.host_limit >= b.host_minimum ||
           VF_FAIL(error, VF_NO_FIT,
                   "this does not fit in %s of the host's memory, mostly because of the driver of "
                   "%s. Give "
                   "--host-memory %s or more.",
                   vf_size_text(b.host_limit).text, b.device, vf_size_flag(b.host_minimum).text);
}

bool vf_budget_fits(vf_budget b, vf_error *error) {
    char where[96];
    snprintf(where, sizeof where, "%s%s", b.room.in_container ? "within " : "on ",
             b.device              ? b.device
             : b.room.in_container ? "this container's limit"
                                   : "this machine");
    if (b.sharers > 1)
        snprintf(where + strlen(where), sizeof where - strlen(where), " for each of its %d ranks",
                 b.sharers);
    if (b.minimum > b.room.bytes)
        return VF_FAIL(error, VF_NO_FIT,
                       "this needs at least %s (--memory %s), but only %s is free %s. Free some "
                       "memory, or choose a smaller model: `voicefit plan` shows what would help.",
                       vf_size_text(b.minimum).text, vf_size_flag(b.minimum).text,
                       vf_size_text(b.room.bytes).text, where);
    if (b.bytes < b.minimum)
        return VF_FAIL(
            error, VF_NO_FIT,
            "this does not fit in %s. The minimum budget is %s: give --memory %s "
            "or more. For training, `voicefit plan` shows what holds the memory and what would "
            "lower it.",
            vf_size_text(b.bytes).text, vf_size_text(b.minimum).text, vf_size_flag(b.minimum).text);
    if (b.bytes > b.room.bytes)
        return VF_FAIL(
            error, VF_NO_FIT,
            "the budget is %s, but only %s is free %s. Give less, down to the least that "
            "works (--memory %s), or leave --memory out to use what is free.",
            vf_size_text(b.bytes).text, vf_size_text(b.room.bytes).text, where,
            vf_size_flag(b.minimum).text);
    return !b.device || host_fits(b, error);
}
