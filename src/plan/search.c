// The search over the planner's outer choices: the micro-batch, and how much to hold at once.
#include "base/strings.h"
#include "plan/stages.h"

// Past this share of a step's cost, recomputation buys almost no more memory.
#define MAX_RECOMPUTE_SHARE 0.5

enum { SEARCH_PRECISION = 50, PLACEMENT_TRIES = 5 };

// The window for copies holds so many of the largest parameter, within this share of the space.
enum { WINDOW_PARAMS = 4, WINDOW_SHARE = 6 };

static int64_t workspace_bytes(const vf_graph *graph, int micro_batch, const vf_backend *backend) {
    int64_t bytes = 0;
    for (const vf_node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count;
         node++) {
        int micro_batches =
            vf_batch_of(graph, node).clips ? vf_micro_batch_count(graph, micro_batch) : 1;
        for (int micro_index = 0; micro_index < micro_batches && !vf_is_host_op(node->op);
             micro_index++) {
            vf_call call =
                vf_call_for(graph, node, vf_micro_batch_of(graph, micro_batch, micro_index));
            bytes = vf_max(bytes, backend->workspace_bytes(backend, &call));
        }
    }
    return vf_round_up(bytes, VF_ALIGNMENT_BYTES);
}

static int64_t largest_block(const vf_plan *plan) {
    int64_t bytes = plan->workspace_bytes;
    for (int i = 0; i < plan->blocks.count; i++)
        bytes = vf_max(bytes, plan->blocks.items[i].bytes);
    return bytes;
}

// False without an error if a block is larger than a chunk.
static bool lay_out(vf_plan *plan, const vf_graph *graph, vf_space space, vf_error *error) {
    int64_t chunk_bytes = space.backend->chunk_bytes;
    plan->tables_apart = space.backend->is_discrete || space.max_length;
    plan->clips = graph->shard.clips;
    plan->ideal_cost = vf_graph_cost(graph);
    plan->workspace_bytes = workspace_bytes(graph, plan->micro_batch, space.backend);
    if (largest_block(plan) > chunk_bytes)
        return false;
    plan->workspace_offset = vf_fit_in_chunk(space.base, plan->workspace_bytes, chunk_bytes);
    int64_t top =
        vf_place_blocks(plan->blocks.items, plan->blocks.count, plan->steps.count,
                        plan->workspace_offset + plan->workspace_bytes, chunk_bytes, error);
    plan->bytes = vf_max(top - space.base, space.min_bytes);
    return top >= 0;
}

static void replace(vf_plan *plan, vf_plan *better) {
    vf_plan_free(plan);
    *plan = *better;
    *better = (vf_plan){0};
}

// Doubles the limit until a schedule exists, then bisects. Dropping values greedily is not
// monotone, so this finds a low limit, not provably the lowest.
static bool schedule_min_memory(vf_plan *plan, const vf_tasks *tasks, vf_error *error) {
    double max_cost = MAX_RECOMPUTE_SHARE * vf_tasks_cost(tasks);
    // Recomputing adds steps, so savings much smaller than the plan's own tables are not real.
    int64_t grain = tasks->tasks.count * (int64_t)sizeof(vf_plan_step) / 4 + VF_ALIGNMENT_BYTES,
            low = grain;
    for (int v = 0; v < tasks->value_count; v++)
        low = tasks->values[v].resident ? low : vf_max(low, tasks->values[v].bytes);
    for (; !vf_schedule(plan, tasks, (vf_limits){2 * low, INFINITY, max_cost}, error); low *= 2)
        if (error->status != VF_OK)
            return false;
    while (plan->live_bytes - low > vf_max(grain, low / SEARCH_PRECISION) &&
           error->status == VF_OK) {
        int64_t middle = low + (plan->live_bytes - low) / 2;
        vf_plan candidate;
        if (vf_schedule(&candidate, tasks, (vf_limits){middle, INFINITY, max_cost}, error))
            replace(plan, &candidate);
        else
            low = middle;
    }
    return error->status == VF_OK;
}

bool vf_plan_min_memory(vf_plan *plan, const vf_graph *graph, vf_space space, vf_error *error) {
    return vf_plan_min_memory_at(plan, graph, 1, space, error);
}

bool vf_plan_min_memory_at(vf_plan *plan, const vf_graph *graph, int micro_batch, vf_space space,
                           vf_error *error) {
    *plan = (vf_plan){0};
    vf_tasks tasks;
    bool ok = vf_tasks_unroll(&tasks, graph, micro_batch, space, error) &&
              schedule_min_memory(plan, &tasks, error);
    vf_tasks_free(&tasks);
    if (ok && !lay_out(plan, graph, space, error))
        ok = VF_FAIL(error, VF_NO_FIT,
                     "one tensor takes %s, and the device's largest buffer is %s. Use a smaller "
                     "model or another device.",
                     vf_size_text(largest_block(plan)).text,
                     vf_size_text(space.backend->chunk_bytes).text);
    if (!ok)
        vf_plan_free(plan);
    return ok;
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
    vf_limits limits = {
        bytes - workspace_bytes(tasks->graph, tasks->micro_batch, tasks->space.backend),
        best->clips ? best->cost : INFINITY, recomputed_share * vf_tasks_cost(tasks)};
    limits.window_bytes = window_within(tasks, limits.bytes);
    for (int attempt = 0; attempt < PLACEMENT_TRIES; attempt++) {
        vf_plan candidate;
        if (!vf_schedule(&candidate, tasks, limits, error)) {
            if (!limits.window_bytes || error->status != VF_OK)
                return;
            limits.window_bytes = 0;
            continue;
        }
        bool placed = lay_out(&candidate, tasks->graph, tasks->space, error);
        int64_t excess = vf_plan_footprint(&candidate) - bytes;
        limits.bytes =
            candidate.live_bytes - excess - attempt * candidate.live_bytes / SEARCH_PRECISION;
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
    for (int size = graph->shard.clips;
         !space.max_length || vf_task_count(graph, size) <= space.max_length;
         size = (size + 1) / 2) {
        if (is_best_of_size(plan, size))
            return;
        vf_tasks tasks;
        bool hopeful = vf_tasks_unroll(&tasks, graph, size, space, error) &&
                       (!plan->clips || vf_tasks_cost(&tasks) < plan->cost);
        if (hopeful)
            try_tasks(plan, &tasks, bytes, recomputed_share, error);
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
        try_sizes(plan, graph, space, bytes, MAX_RECOMPUTE_SHARE, error);
    return error->status == VF_OK;
}
