#include "train/host_threads.h"

#include "data/loader.h"

// Of the host's memory that is still free, where --host-memory does not say.
#define DEFAULT_SHARE_OF_SPARE 0.5

#define PLANNER_STACK_BYTES (512 * VF_KIB)

static int64_t spare_host_bytes(const vf_session *s) {
    const vf_budget *b = &s->budget;
    int64_t held = b->host_bytes;
    if (s->device.facts.uses_host_memory)
        held += vf_peak_bytes(&s->runner.arena, s->usage, &s->plan);
    return b->host_limit ? b->host_limit - held
                         : (int64_t)(DEFAULT_SHARE_OF_SPARE * (double)(b->host_room - held));
}

// Returns for how many of the `wanted` there is room.
static int take(vf_session *s, int64_t *spare_bytes, int64_t wanted, int64_t thread_bytes) {
    thread_bytes += s->room.huge_stack_bytes;
    int64_t count = vf_max(vf_min(wanted, *spare_bytes / thread_bytes), 0);
    *spare_bytes -= count * thread_bytes;
    s->budget.host_bytes += count * thread_bytes;
    return (int)count;
}

vf_host_threads vf_add_host_threads(vf_session *s, const vf_dataset *dataset) {
    if (!s->device.family || s->threads == 1)
        return (vf_host_threads){1};
    const vf_dynamic_graph *step = s->step;
    int64_t spare_bytes = spare_host_bytes(s);
    int planners = take(s, &spare_bytes, !step->spec.fixed_lengths,
                        step->replanning_bytes + PLANNER_STACK_BYTES);
    // One core launches the kernels. The first of the loader's threads only waits for any others.
    int64_t wanted = vf_min(s->threads - 1 - planners, step->spec.shard.clips);
    int64_t loader_bytes = vf_loader_thread_bytes(dataset) + s->model_bytes;
    bool has_room_for_two = spare_bytes >= 2 * (loader_bytes + s->room.huge_stack_bytes);
    int loaders = wanted > 1 && has_room_for_two ? take(s, &spare_bytes, wanted, loader_bytes) : 1;
    return (vf_host_threads){loaders, planners};
}
