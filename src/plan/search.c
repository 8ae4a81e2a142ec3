// The search for the fastest plan within a budget, over the micro-batch, and how much to hold at
// once.
#include "plan/stages.h"

enum { SEARCH_PRECISION = 50, PLACEMENT_TRIES = 5 };

// The window for copies holds so many of the largest parameter, within this share of the space.
enum { WINDOW_PARAMS = 4, WINDOW_SHARE = 6 };

int64_t vf_largest_block(const vf_plan *plan) {
    int64_t bytes = plan->workspace_bytes;
    for (int i = 0; i < plan->blocks.count; i++)
        bytes = vf_max(bytes, plan->blocks.items[i].bytes);
    return bytes;
}

bool vf_lay_out(vf_plan *plan, const vf_tasks *tasks, vf_placement placement, int64_t max_bytes,
                vf_error *error) {
    vf_space space = tasks->space;
    int64_t chunk_bytes = space.backend->chunk_bytes;
    plan->ideal_cost = vf_graph_cost(space.backend, tasks->graph);
    if (vf_largest_block(plan) > chunk_bytes)
        return false;
    plan->workspace_offset = vf_fit_in_chunk(space.base, plan->workspace_bytes, chunk_bytes);
    vf_address_range range = {plan->workspace_offset + plan->workspace_bytes,
                              space.base + vf_min(max_bytes, INT64_MAX - space.base), chunk_bytes};
    int64_t top = vf_place_blocks(plan->blocks.items, plan->blocks.count, plan->steps.count, range,
                                  placement, error);
    plan->bytes = vf_max(top - space.base, space.min_bytes);
    return top >= 0;
}

static void replace(vf_plan *plan, vf_plan *better) {
    vf_plan_free(plan);
    *plan = *better;
    *better = (vf_plan){0};
}

static int64_t window_within(const vf_tasks *tasks, int64_t bytes) {
    int64_t largest = 0;
    for (const vf_value *v = tasks->values; v < tasks->values + tasks->value_count; v++)
        largest = v->param == VF_NO_PARAM ? largest : vf_max(largest, v->bytes);
    return tasks->space.is_offloaded ? vf_min(WINDOW_PARAMS * largest, bytes / WINDOW_SHARE) : 0;
}

// Offsets leave gaps, so a schedule may need a few tries at holding less before it fits.
static void try_tasks(vf_plan *best, const vf_tasks *tasks, int64_t bytes, double recomputed_share,
                      vf_error *error) {
    vf_limits limits = {bytes - tasks->workspace_bytes, best->clips ? best->cost : INFINITY,
                        recomputed_share * vf_tasks_cost(tasks)};
    limits.window_bytes = window_within(tasks, limits.bytes);
    for (int attempt = 0; attempt < PLACEMENT_TRIES; attempt++) {
        vf_plan candidate;
        if (!vf_schedule(&candidate, tasks, limits, error)) {
            if (!limits.window_bytes || error->status != VF_OK)
                return;
            limits.window_bytes = 0;
            continue;
        }
        vf_delay_reuse(&candidate, tasks->graph, tasks->space.backend->overlapping_steps);
        bool placed = vf_lay_out(&candidate, tasks, VF_LARGEST_FIRST, INT64_MAX, error);
        int64_t excess = vf_plan_footprint(&candidate) - bytes;
        limits.bytes = vf_min(limits.bytes, candidate.live_bytes) - excess -
                       attempt * candidate.live_bytes / SEARCH_PRECISION;
        limits.may_exceed = tasks->space.is_offloaded != NULL;
        if (placed && excess <= 0)
            replace(best, &candidate);
        vf_plan_free(&candidate);
        if (!placed || excess <= 0)
            return;
    }
}

static bool is_best_of_size(const vf_plan *plan, int micro_batch) {
    return plan->micro_batch == micro_batch && plan->recompute_cost == 0 && plan->copy_cost == 0;
}

// Smaller micro-batches only cost more, so the search ends at one that cannot win.
static void try_sizes(vf_plan *plan, const vf_graph *graph, vf_space space, int64_t bytes,
                      double recomputed_share, vf_error *error) {
    double tasks_cost = 0; // of the last size
    double copy_cost = space.is_offloaded ? vf_min_copy_cost(graph, space, bytes, error) : 0;
    for (int size = graph->shard.clips;
         !space.max_length || vf_task_count(graph, size) <= space.max_length;
         size = (size + 1) / 2) {
        double min_cost = tasks_cost + copy_cost * (vf_micro_batch_count(graph, size) - 1);
        if (is_best_of_size(plan, size) || (plan->clips && min_cost > plan->cost))
            return;
        vf_tasks tasks;
        bool hopeful = vf_tasks_unroll(&tasks, graph, size, space, error) &&
                       (!plan->clips || vf_tasks_cost(&tasks) < plan->cost);
        if (hopeful) {
            tasks_cost = vf_tasks_cost(&tasks);
            try_tasks(plan, &tasks, bytes, recomputed_share, error);
        }
        vf_tasks_free(&tasks);
        if (!hopeful || size == 1 || error->status != VF_OK || is_best_of_size(plan, size))
            return;
    }
}

// A plan that drops nothing is found quickly, and its cost cuts the other tries short.
bool vf_plan_improve(vf_plan *plan, const vf_graph *graph, vf_space space, int64_t bytes,
                     vf_error *error) {
    if (!space.is_offloaded)
        try_sizes(plan, graph, space, bytes, 0, error);
    if (error->status == VF_OK)
        try_sizes(plan, graph, space, bytes, vf_max_recompute_share(space.backend), error);
    if (error->status == VF_OK && space.is_offloaded && !plan->clips) // recomputing has run away
        try_sizes(plan, graph, space, bytes, 0, error);
    return error->status == VF_OK;
}
