#include "train/session/session.h"

#include "base/words.h"
#include "plan/check.h"
#include "plan/pooler.h"
#include "train/exchange/foreign.h"
#include "train/session/admission.h"
#include "train/session/spill.h"

#include <stdlib.h>

vf_session vf_session_for(voicefit_job *job, vf_device_use device_use) {
    vf_room room = vf_system_room("");
    return (vf_session){.job = job,
                        .error = &job->error,
                        .log = &job->log,
                        .device_use = device_use,
                        .device = vf_cpu_device(),
                        .room = room,
                        .team = vf_team_of_one(),
                        .own_log = job->log,
                        .threads = job->options.threads ? (int)job->options.threads : room.threads};
}

void vf_session_close(vf_session *s) {
    vf_plan_free(&s->plan);
    vf_transfer_close(&s->transfer);
    vf_graph_free(&s->graph);
    vf_arena_close(&s->arena);
    vf_device_close(&s->device);
    if (s->model)
        s->kind->close(s->model);
    vf_store_free(&s->store);
    vf_config_free(&s->config);
    vf_voice_close(&s->voice);
    *s = (vf_session){0};
}

static void declare_model(vf_session *s, vf_purpose purpose) {
    s->store = (vf_store){.error = s->error, .numerics = vf_config_numerics(&s->config)};
    s->model = s->kind->open(&s->config, purpose, &s->store);
}

static bool mention_slow_bf16(const vf_session *s) {
    vf_backend *backend = s->arena.backend;
    if (s->store.numerics.bf16 && s->log->write && !backend->has_native_bf16(backend))
        vf_say(s->log,
               "%s has no bf16 instructions that voicefit can use, so --precision bf16 saves "
               "memory there but is slower than float32.",
               backend->name);
    return true;
}

// The tighter of the flags that bound the host's memory, or else what is free there.
static void limit_heap(const vf_session *s) {
    const vf_options *o = &s->job->options;
    int64_t bytes = s->room.bytes;
    if (o->memory > 0 && !s->device.family)
        bytes = vf_min(bytes, o->memory);
    if (o->host_memory > 0)
        bytes = vf_min(bytes, o->host_memory);
    vf_limit_heap_to(bytes, s->device.family ? s->device.host_bytes : 0,
                     s->device.family ? "--host-memory" : "--memory");
}

static bool choose_device(vf_session *s) {
    char own[VF_DEVICE_ID_BYTES];
    const char *name = s->job->options.device ? s->job->options.device : getenv("VOICEFIT_DEVICE");
    name = name && *name ? name : NULL;
    if (s->team.link)
        name = vf_device_of_rank(name, s->team.seat.machine_rank, own);
    if (!vf_choose_device(&s->device, name, s->device_use == VF_USE_DEVICE, &s->own_log, s->error))
        return false;
    int64_t bridge_bytes = s->team.link && s->device.family ? s->device.family->bridge_bytes : 0;
    s->device.context_bytes += bridge_bytes;
    s->device.host_bytes += bridge_bytes;
    limit_heap(s);
    return true;
}

bool vf_session_open_model(vf_session *s, vf_purpose purpose) {
    declare_model(s, purpose);
    bool is_foreign = vf_voice_path(&s->voice) && !vf_voice_is_ours(&s->voice);
    return s->model &&
           (!is_foreign || vf_foreign_complete(&s->voice.weights, &s->store, s->log, s->error)) &&
           (s->device_use == VF_NO_DEVICE || choose_device(s)) && vf_session_lay_out(s) &&
           mention_slow_bf16(s);
}

bool vf_session_reopen_model(vf_session *s, vf_purpose purpose) {
    static const vf_log silence; // what there is to say of the config has been said
    s->kind->close(s->model);
    vf_store_free(&s->store);
    s->config.log = &silence;
    declare_model(s, purpose);
    s->config.log = s->log;
    return s->model && vf_session_lay_out(s);
}

bool vf_session_lay_out(vf_session *s) {
    vf_arena_close(&s->arena);
    bool ok = vf_arena_open(&s->arena, vf_device_backend(&s->device, s->threads, s->error),
                            &s->store, s->error);
    s->arena.profile = s->job->profile;
    s->arena.team = s->team.link ? &s->team : NULL;
    return ok;
}

vf_share vf_share_of(const vf_session *s, int clips) {
    int64_t rank = s->team.seat.rank, ranks = s->team.seat.ranks;
    int64_t first = vf_ceil_div(clips * rank, ranks), end = vf_ceil_div(clips * (rank + 1), ranks);
    return (vf_share){(int)first, (int)(end - first)};
}

vf_sketch vf_step_sketch(const vf_session *s, int clips) {
    return (vf_sketch){s->model,
                       s->kind->build_step,
                       clips,
                       .drops = !s->job->options.no_dropout,
                       .scans_keep = s->scans_keep,
                       .segment_frames = s->segment_frames,
                       .share = vf_share_of(s, clips)};
}

bool vf_session_build_step(vf_session *s, vf_sketch sketch, const vf_extent *extents) {
    return vf_sketch_build(sketch, &s->graph, &s->store, extents, 0, s->error) &&
           vf_transfer_open(&s->transfer, &s->store, sketch.traced ? &s->graph : NULL, s->error);
}

void vf_session_settle_budget(vf_session *s, int64_t request, const vf_plan *least) {
    int64_t least_peak = vf_peak_bytes(&s->arena, s->needs, least),
            limit = s->job->options.host_memory;
    const vf_device_facts *facts = &s->device.facts;
    if (!s->device.family) {
        s->budget = vf_budget_for(request, least_peak, s->room);
        s->budget.sharers = s->team.seat.machine_ranks;
        // The two budgets are then for the same memory.
        if (limit)
            s->budget.bytes =
                vf_min(s->budget.bytes, limit == VF_LEAST_BUDGET ? s->budget.minimum : limit);
        return;
    }
    int64_t own = vf_host_bytes(s->needs, least);
    vf_room room = {.bytes = facts->free_bytes == VF_UNKNOWN_BYTES ? facts->total_bytes
                                                                   : facts->free_bytes};
    if (facts->uses_host_memory)
        room.bytes = vf_clamp(s->room.bytes - own, 0, room.bytes);
    s->budget = vf_budget_for(request, least_peak, room);
    s->budget.device = s->device.id;
    // Such a device's arena is resident too, so a bound on the host is one on it as well.
    int64_t least_host = own + (facts->uses_host_memory ? s->budget.minimum : 0);
    s->budget.host_minimum = vf_round_up(least_host, VF_MIB);
    s->budget.host_limit = limit == VF_LEAST_BUDGET ? s->budget.host_minimum : limit;
    s->budget.host_room = s->room.bytes;
    if (facts->uses_host_memory && s->budget.host_limit >= s->budget.host_minimum)
        s->budget.bytes = vf_min(s->budget.bytes, s->budget.host_limit - own);
    s->budget.host_bytes = own;
}

void vf_session_measure_device(vf_session *s) {
    int64_t used = s->device.gpu ? s->device.driver->used_bytes(s->device.gpu) : VF_UNKNOWN_BYTES;
    if (used == VF_UNKNOWN_BYTES)
        return;
    int64_t planned = vf_peak_bytes(&s->arena, s->needs, vf_session_plan(s));
    s->device_bytes = used;
    vf_say(s->log, "device memory: %s measured, %s planned, %s allowed.%s", vf_size_text(used).text,
           vf_size_text(planned).text, vf_size_text(s->budget.bytes).text,
           used > planned ? " That is more than was planned: another program on the card has "
                            "grown, or the driver has."
                          : "");
}

bool vf_session_progress(const vf_session *s, voicefit_progress progress) {
    progress.resident = vf_resident_bytes();
    progress.budget = s->budget.bytes;
    progress.held = s->device.family ? s->device_bytes : progress.resident;
    return !s->job->on_progress || s->job->on_progress(s->job->progress_context, &progress);
}

bool vf_session_may_go_on(const vf_session *s, voicefit_progress progress) {
    return vf_session_progress(s, progress) ||
           VF_FAIL(s->error, VF_FAILED, "stopped on request; nothing was written.");
}

static bool improve(vf_session *s, const vf_plan *least, vf_space space) {
    bool fits = s->budget.bytes >= s->budget.minimum;
    int64_t room = fits ? vf_plan_room(&s->arena, s->needs, s->budget.bytes) : 0;
    return s->arena.annex ? vf_fit_with_annex(s, least, space, room)
                          : !fits || vf_plan_improve(&s->plan, &s->graph, space, room, s->error);
}

// Unless the heaviest step has all that it can use, lighter ones may find a use for more.
static bool fit_heaviest(vf_session *s, int64_t request) {
    vf_space space = s->arena.space;
    space.most_length = vf_plan_length(s->fallback);
    s->needs.planning_bytes =
        vf_max(s->needs.reading_bytes, s->needs.earlier_bytes - s->needs.shaping_bytes);
    vf_session_settle_budget(s, request, s->fallback);
    if (!improve(s, s->fallback, space))
        return false;
    if (s->plan.clips && !vf_plan_is_ideal(&s->plan) && !s->arena.annex)
        s->plan.bytes =
            vf_min(vf_plan_room(&s->arena, s->needs, s->budget.bytes), 2 * s->plan.bytes);
    s->traffic = vf_traffic_of(&s->arena, vf_session_plan(s));
    vf_plan_drop_tables(&s->plan); // it never runs
    return true;
}

static bool fit_only_step(vf_session *s, int64_t request) {
    int64_t mark = vf_heap_mark();
    if (!vf_plan_least(&s->plan, &s->graph, s->arena.space, s->error))
        return false;
    // The search for a better plan does the same work again, while holding this one.
    s->needs.planning_bytes = vf_max(vf_heap_rise(mark) + vf_plan_host_bytes(&s->plan),
                                     vf_max(s->needs.reading_bytes, s->needs.earlier_bytes));
    vf_session_settle_budget(s, request, &s->plan);
    if (!improve(s, &s->plan, s->arena.space))
        return false;
    s->traffic = vf_traffic_of(&s->arena, &s->plan);
    return s->budget.bytes < s->budget.minimum ||
           vf_plan_check(&s->plan, &s->graph, s->arena.space, s->error);
}

// The stacks are those of OpenMP's threads but the first, of the loader and of the mover.
int64_t vf_session_runtime_bytes(const vf_session *s) {
    return vf_runtime_bytes(&s->arena, &s->device) + vf_transfer_host_bytes(&s->transfer) +
           vf_voice_host_bytes(&s->voice) + (s->threads + 1) * s->room.huge_stack_bytes +
           (s->team.link ? vf_team_host_bytes(&s->team) + VF_POOLER_BYTES : 0);
}

bool vf_session_fit(vf_session *s, int64_t request) {
    s->needs.loader_bytes += s->model->host_bytes;
    s->needs.runtime_bytes += vf_session_runtime_bytes(s) + vf_graph_host_bytes(&s->graph);
    return s->fallback ? fit_heaviest(s, request) : fit_only_step(s, request);
}
