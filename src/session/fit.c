#include "session/fit.h"

#include "base/strings.h"
#include "runtime/reducer.h"
#include "session/offload.h"

// A model with fewer bytes of parameters gains too little for the time that a disk takes. To go by
// the gain itself would let a longer clip lower the minimum.
#define MIN_OFFLOADING_BYTES (12 * VF_MIB)

// Sets the budget, given that the session has its minimum plan.
static void choose_budget(vf_session *s, int64_t request) {
    const vf_plan *least = &s->plan;
    int64_t min_peak = vf_peak_bytes(&s->runner.arena, s->usage, least),
            limit = s->options->host_memory;
    const vf_device_facts *facts = &s->device.facts;
    if (!s->device.family) {
        s->budget = vf_budget_for(request, min_peak, s->room);
        s->budget.sharers = s->comm.rank_info.machine_ranks;
        // The two budgets are then for the same memory.
        if (limit)
            s->budget.bytes =
                vf_min(s->budget.bytes, limit == VF_MIN_BUDGET ? s->budget.minimum : limit);
        return;
    }
    int64_t own = vf_host_peak_bytes(s->usage, least);
    vf_resources room = {.bytes = facts->free_bytes == VF_UNKNOWN_BYTES ? facts->total_bytes
                                                                        : facts->free_bytes};
    if (facts->uses_host_memory)
        room.bytes = vf_clamp(s->room.bytes - own, 0, room.bytes);
    s->budget = vf_budget_for(request, min_peak, room);
    s->budget.device = s->device.id;
    // Such a device's arena is resident too, so a bound on the host is one on it as well.
    int64_t min_host = own + (facts->uses_host_memory ? s->budget.minimum : 0);
    s->budget.host_minimum = vf_round_up(min_host, VF_MIB);
    s->budget.host_limit = limit == VF_MIN_BUDGET ? s->budget.host_minimum : limit;
    s->budget.host_room = s->room.bytes;
    if (facts->uses_host_memory && s->budget.host_limit >= s->budget.host_minimum)
        s->budget.bytes = vf_min(s->budget.bytes, s->budget.host_limit - own);
    s->budget.host_bytes = own;
}

// Besides what the workload has allocated. The stacks are those of the team's threads but the
// first, of the loader and of the copy engine.
static int64_t session_bytes(const vf_session *s) {
    return vf_runtime_bytes(&s->runner.arena, &s->device) + s->model_bytes +
           vf_checkpoint_header_allowance(&s->checkpoint) +
           (s->threads + 1) * s->room.huge_stack_bytes +
           (s->comm.transport ? vf_comm_allowance_bytes(&s->comm) + VF_REDUCER_BYTES : 0);
}

static bool open_transfer(vf_session *s) {
    vf_runner *r = &s->runner;
    const vf_graph *traced = s->step && s->step->spec.traced ? &s->step->graph : NULL;
    return s->device.family
               ? vf_transfer_open_discrete(&r->transfer, &r->params, traced, s->threads, s->error)
               : vf_transfer_open(&r->transfer, &r->params, traced, s->error);
}

static bool open_workload(vf_session *s, const vf_workload *work, bool offloads) {
    if (work->close)
        work->close(work->context);
    if (!vf_session_lay_out(s))
        return false;
    s->usage = (vf_memory_usage){.runtime_bytes = session_bytes(s)};
    int64_t *outer = vf_charge_to(&s->usage.runtime_bytes);
    if ((!offloads || vf_begin_offloading(s)) && work->open(work->context))
        open_transfer(s);
    vf_charge_to(outer);
    return s->error->status == VF_OK;
}

// Where steps differ, their tables are counted apart, and those of this plan do not last.
static void take_figures(vf_session *s) {
    s->plan = *vf_plan_of(s->step);
    if (!s->step->spec.fixed_lengths) {
        memset(&s->plan.steps, 0, sizeof s->plan.steps);
        memset(&s->plan.blocks, 0, sizeof s->plan.blocks);
        memset(&s->plan.copies, 0, sizeof s->plan.copies);
    }
}

static bool improve_step(vf_session *s, const vf_lengths *heaviest, int64_t room) {
    vf_dynamic_graph *step = s->step;
    bool is_fixed = step->spec.fixed_lengths != NULL, offloads = s->runner.arena.offload != NULL;
    if (!is_fixed && !vf_dynamic_graph_build(step, heaviest, 0, s->error))
        return false;
    if (offloads ? !vf_divide_memory(s, room)
                 : room && !vf_dynamic_graph_improve(step, room, s->error))
        return false;
    if (room && is_fixed && !vf_dynamic_graph_verify(step, s->error))
        return false;

    take_figures(s);
    s->traffic = vf_traffic_of(&s->runner.arena, vf_plan_of(step));
    s->flops = vf_graph_flops(&step->graph);
    s->has_scans = vf_has_scans(&step->graph);
    s->runs_fallback = !is_fixed && !step->plan.clips;
    // Unless the heaviest step has all that it can use, lighter ones may find a use for more.
    if (step->plan.clips && !vf_plan_is_ideal(&s->plan) && !offloads)
        s->plan.bytes = vf_min(room, 2 * s->plan.bytes);
    vf_dynamic_graph_release(step);
    return true;
}

// `earlier_bytes` is what an attempt before this one has held while it planned.
static bool find_budget(vf_session *s, const vf_workload *work, int64_t request, bool offloads,
                        int64_t earlier_bytes) {
    if (!open_workload(s, work, offloads))
        return false;
    vf_arena *arena = &s->runner.arena;
    vf_memory_usage *usage = &s->usage;
    vf_needs needs = vf_needs_of(&s->runner);
    usage->runtime_bytes += needs.replanning_bytes;
    usage->startup_bytes = vf_max(usage->startup_bytes, earlier_bytes - usage->runtime_bytes);
    arena->space.min_bytes = needs.space_bytes;
    s->plan = (vf_plan){.bytes = needs.space_bytes};
    if (s->step) {
        usage->startup_bytes = vf_max(usage->startup_bytes, s->step->startup_bytes);
        s->step->fallback.bytes = vf_max(s->step->fallback.bytes, needs.space_bytes);
        take_figures(s);
    }

    choose_budget(s, request);
    return true;
}

static bool attempt(vf_session *s, const vf_workload *work, int64_t request, bool offloads,
                    int64_t earlier_bytes, int64_t ceiling) {
    s->outlines_step = ceiling != 0;
    if (!find_budget(s, work, request, offloads, earlier_bytes))
        return false;
    if (!s->outlines_step || s->budget.minimum > ceiling)
        return true;
    s->outlines_step = false;
    return find_budget(s, work, request, offloads, earlier_bytes);
}

// Where the arena is the host's memory, --host-memory bounds it too.
static bool suffices(const vf_session *s, int64_t request) {
    const vf_budget *b = &s->budget;
    bool is_host_short = s->options->host_memory == VF_MIN_BUDGET ||
                         (b->host_limit && b->host_limit < b->host_minimum);
    return request != VF_MIN_BUDGET && b->bytes >= b->minimum &&
           (vf_offloads_to_host(s) || !is_host_short);
}

// Beside the loader. It leaves out the fallbacks' tables, which `planning_bytes` covers.
static int64_t bytes_while_planning(const vf_session *s) {
    vf_needs needs = vf_needs_of(&s->runner);
    int64_t step_bytes =
        s->step && !s->step->spec.fixed_lengths ? vf_plan_table_bytes(&s->step->fallback) : 0;
    return s->usage.runtime_bytes - needs.replanning_bytes - step_bytes + s->usage.startup_bytes +
           needs.planning_bytes;
}

bool vf_is_offloading_an_option(const vf_session *s) {
    return vf_may_offload(s) && s->runner.arena.space.base >= MIN_OFFLOADING_BYTES;
}

static bool choose_offloading(vf_session *s, const vf_workload *work, int64_t request,
                              int64_t unspilled_ceiling) {
    s->unspilled_minimum = 0;
    if (!attempt(s, work, request, false, 0, unspilled_ceiling))
        return false;
    if (suffices(s, request) || !vf_is_offloading_an_option(s))
        return true;

    int64_t minimum = s->budget.minimum;
    int64_t earlier_bytes = bytes_while_planning(s);
    if (!attempt(s, work, request, true, earlier_bytes, work->ceiling))
        return false;
    if (s->budget.minimum >= minimum)
        return attempt(s, work, request, false, 0, unspilled_ceiling);
    s->unspilled_minimum = minimum;
    return true;
}

bool vf_session_set_budget(vf_session *s, const vf_workload *work, int64_t request) {
    // Offloading nearly always needs less than even the formula allows without it.
    if (work->ceiling > VF_FORMULA_ONLY && vf_may_offload(s)) {
        if (!choose_offloading(s, work, request, VF_FORMULA_ONLY))
            return false;
        if (s->runner.arena.offload)
            return true;
    }
    return choose_offloading(s, work, request, work->ceiling);
}

bool vf_session_speed_up(vf_session *s, const vf_workload *work) {
    const vf_arena *arena = &s->runner.arena;
    bool fits = s->budget.bytes >= s->budget.minimum;
    int64_t room = fits ? vf_space_within(arena, s->usage, s->budget.bytes) : 0;
    if (s->step)
        return improve_step(s, work->heaviest, room);
    return !arena->offload || vf_divide_memory(s, room);
}

bool vf_session_fit(vf_session *s, const vf_workload *work, int64_t request) {
    return vf_session_set_budget(s, work, request) && vf_session_speed_up(s, work);
}

bool vf_fit_inference(vf_session *s, vf_workload work) {
    if (!vf_session_fit(s, &work, s->options->memory) || !vf_budget_fits(s->budget, s->error))
        return false;
    if (vf_spilled_weight_bytes(s))
        vf_logf(s->log,
                "spilling %s of weights to a file in %s, which is slow. --memory %s avoids that.",
                vf_size_text(vf_spilled_weight_bytes(s)).text, s->runner.arena.offload->folder,
                vf_size_flag(vf_unspilled_minimum(s)).text);
    return true;
}

int64_t vf_available_space(const vf_session *s) {
    const vf_arena *arena = &s->runner.arena;
    return arena->offload ? s->plan.bytes : vf_space_within(arena, s->usage, s->budget.bytes);
}

void vf_offer_spare_memory(vf_session *s) {
    const vf_arena *arena = &s->runner.arena;
    vf_admit_libraries(&s->device, arena->backend,
                       s->budget.bytes - vf_peak_bytes(arena, s->usage, &s->plan));
}

void vf_report_device_memory(vf_session *s) {
    int64_t used = s->device.gpu ? s->device.driver->used_bytes(s->device.gpu) : VF_UNKNOWN_BYTES;
    if (used == VF_UNKNOWN_BYTES)
        return;
    int64_t planned = vf_peak_bytes(&s->runner.arena, s->usage, &s->plan);
    s->device_bytes = used;
    vf_logf(s->log, "device memory: %s measured, %s planned, %s allowed.%s",
            vf_size_text(used).text, vf_size_text(planned).text, vf_size_text(s->budget.bytes).text,
            used > planned ? " That is more than was planned: another program on the card has "
                             "grown, or the driver has."
                           : "");
}
