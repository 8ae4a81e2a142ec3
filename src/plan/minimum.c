// The plan of least memory.
//
// What greedy eviction and placement reach jumps about as a clip grows, and a budget that followed
// it could fall. So a formula that only grows with the tensors says how much the plan takes, and
// the search has to stay within that. Only where it cannot does the plan take more.
#include "base/strings.h"
#include "plan/stages.h"

// Checkpointing a chain of n equal tensors holds about sqrt(n) of them (Chen et al., 2016), and the
// scheduler needs so many times that.
#define CHECKPOINT_FACTOR 1.5
// For the gaps that placement leaves. Without offloading, one more may be as large as a tensor.
#define GAP_SHARE 0.08
#define UNEVICTABLE_GAP_SHARE 0.05
// Each try holds this share of the last one's evictable bytes.
#define TRY_RATIO 0.88

enum { TRIES = 16 };

// What a search holds for each task, with its step and its values, and for each block that it
// places.
enum { TASK_BYTES = 170, BLOCK_BYTES = 290 };

// The most bytes at one time.
typedef struct {
    int64_t unevictable;
    int64_t pinned;      // those, and what the running task or scan uses
    int64_t activations; // of one micro-batch, that can be recomputed
    int64_t all;
    int64_t largest, largest_recomputable, largest_activation;
} peaks;

static void add_during(peaks *changes, int first, int last, peaks bytes) {
    for (int sign = 1, task = first; sign >= -1; sign -= 2, task = last + 1) {
        changes[task].unevictable += sign * bytes.unevictable;
        changes[task].pinned += sign * bytes.pinned;
        changes[task].activations += sign * bytes.activations;
        changes[task].all += sign * bytes.all;
    }
}

// A scan pins what its body uses from its start to its end, and an all-reduce until its wait.
static void add_uses(peaks *changes, const vf_tasks *t, int v) {
    const vf_value *value = &t->values[v];
    for (int use = value->first_use, last = -1; use < value[1].first_use; use++) {
        int first = t->uses[use];
        if (first <= last)
            continue;
        int earliest = (int)vf_max(last, value->task) + 1;
        last = vf_task_node(t, first)->op == VF_OP_ALL_REDUCE ? t->uses[use + 1] : first;
        while (first > earliest && vf_task_node(t, first)->iterations)
            first--;
        while (vf_task_node(t, last)->iterations && vf_task_node(t, last)->op != VF_OP_SCAN_END)
            last++;
        add_during(changes, first, last, (peaks){.pinned = value->bytes});
    }
}

static bool is_activation(const vf_tasks *t, const vf_value *value) {
    return value->recomputable && t->tasks.items[value->task].micro_index == 0 &&
           vf_batch_of(t->graph, vf_task_node(t, value->task)).clips;
}

static void add_value(peaks *changes, const vf_tasks *t, int v) {
    const vf_value *value = &t->values[v];
    int64_t bytes = value->bytes;
    int made = value->task, first = (int)vf_max(made, 0);
    if (value->in_body || !(value->recomputable || vf_is_offloadable(t, v))) {
        add_during(changes, first, value->release, (peaks){bytes, bytes, .all = bytes});
        return;
    }
    add_during(changes, first, value->release,
               (peaks){.activations = is_activation(t, value) ? bytes : 0, .all = bytes});
    if (made >= 0)
        add_during(changes, made, made, (peaks){.pinned = bytes});
    add_uses(changes, t, v);
}

static bool find_peaks(peaks *most, const vf_tasks *t, vf_error *error) {
    peaks *changes = vf_alloc(t->tasks.count + 1, sizeof *changes, error), now = *most = (peaks){0};
    for (int v = 0; changes && v < t->value_count; v++) {
        const vf_value *value = &t->values[v];
        if (value->resident || value->holder != v)
            continue;
        add_value(changes, t, v);
        most->largest = vf_max(most->largest, value->bytes);
        if (value->recomputable)
            most->largest_recomputable = vf_max(most->largest_recomputable, value->bytes);
        if (is_activation(t, value))
            most->largest_activation = vf_max(most->largest_activation, value->bytes);
    }
    for (const peaks *c = changes; changes && c < changes + t->tasks.count; c++) {
        most->unevictable = vf_max(most->unevictable, now.unevictable += c->unevictable);
        most->pinned = vf_max(most->pinned, now.pinned += c->pinned);
        most->activations = vf_max(most->activations, now.activations += c->activations);
        most->all = vf_max(most->all, now.all += c->all);
    }
    vf_free(changes);
    return changes != NULL;
}

// With an offload store, nothing else has to stay.
static int64_t bytes_to_hold(peaks most, vf_space space) {
    double checkpoints = sqrt((double)most.activations * (double)most.largest_activation);
    int64_t spare = space.offload_bytes ? 0 : (int64_t)(CHECKPOINT_FACTOR * checkpoints);
    return vf_min(most.pinned + spare, most.all);
}

static vf_table_sizes table_sizes(const vf_graph *graph, int micro_batch, vf_space space) {
    // For ten tasks. A scan's body is neither recomputed nor offloaded.
    static const vf_table_sizes in_body = {10, 6}, recomputing = {19, 14},
                                offloading = {14, 16, 11};
    vf_table_sizes sizes = {0};
    for (const vf_node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count;
         node++) {
        vf_table_sizes each = node->iterations      ? in_body
                              : space.offload_bytes ? offloading
                                                    : recomputing;
        int tasks = vf_batch_of(graph, node).clips ? vf_micro_batch_count(graph, micro_batch) : 1;
        sizes.steps += tasks * each.steps;
        sizes.blocks += tasks * each.blocks;
        sizes.copies += tasks * each.copies;
    }
    return (vf_table_sizes){sizes.steps / 10, sizes.blocks / 10, sizes.copies / 10};
}

int64_t vf_min_plan_search_bytes(const vf_graph *graph, int micro_batch, vf_space space) {
    return TASK_BYTES * vf_task_count(graph, micro_batch) +
           BLOCK_BYTES * table_sizes(graph, micro_batch, space).blocks;
}

int64_t vf_min_plan_table_bytes(const vf_graph *graph, int micro_batch, vf_space space) {
    vf_table_sizes sizes = table_sizes(graph, micro_batch, space);
    return sizes.steps * (int64_t)sizeof(vf_plan_step) +
           sizes.blocks * (int64_t)sizeof(vf_block_use) +
           sizes.copies * (int64_t)sizeof(vf_async_copy);
}

static int64_t allowed_bytes(const vf_tasks *t, peaks most) {
    vf_space space = t->space;
    int64_t workspace_bytes = t->workspace_bytes;
    int64_t held = bytes_to_hold(most, space);
    int64_t tensors = held + (int64_t)(GAP_SHARE * (double)(held - most.unevictable) +
                                       UNEVICTABLE_GAP_SHARE * (double)most.unevictable);
    tensors += space.offload_bytes ? 0 : most.largest_recomputable;
    int64_t bytes = workspace_bytes + tensors, chunk_bytes = space.backend->chunk_bytes;
    int64_t chunk_ends = (space.base % chunk_bytes + bytes) / chunk_bytes; // which no block crosses
    bytes += chunk_ends * vf_max(most.largest, workspace_bytes);
    return vf_max(vf_round_up(bytes, VF_ALIGNMENT_BYTES), space.min_bytes);
}

// What the formula says of a graph's tasks.
typedef struct {
    vf_tasks tasks;
    peaks most;
    int64_t allowed;
} formula;

// vf_tasks_free is due even after a failure.
static bool apply_formula(formula *f, const vf_graph *graph, int micro_batch, vf_space space,
                          vf_error *error) {
    if (!vf_tasks_unroll(&f->tasks, graph, micro_batch, space, error) ||
        !find_peaks(&f->most, &f->tasks, error))
        return false;
    f->allowed = allowed_bytes(&f->tasks, f->most);
    return true;
}

// Micro-batches between the first and the last only add to the peaks. What they make unevictable
// leaves smaller gaps, so all is taken to be that.
int64_t vf_min_plan_bound(const vf_graph *graph, int micro_batch, vf_space space, vf_error *error) {
    vf_graph ends = *graph;
    ends.shard.clips -= micro_batch * (int)vf_max(vf_micro_batch_count(graph, micro_batch) - 2, 0);
    formula f;
    int64_t bytes = 0;
    if (apply_formula(&f, &ends, micro_batch, space, error)) {
        f.most.unevictable = bytes_to_hold(f.most, space);
        bytes = allowed_bytes(&f.tasks, f.most);
    }
    vf_tasks_free(&f.tasks);
    return bytes;
}

// False without an error if there is no schedule. Recomputing one value can call for many others,
// and so fail at one limit and not at a lower one. Offloading alone never fails.
static bool try_schedule(vf_plan *plan, const formula *f, int attempt, vf_error *error) {
    const vf_tasks *t = &f->tasks;
    int64_t unevictable = f->most.unevictable;
    int64_t evictable = bytes_to_hold(f->most, t->space) - unevictable + VF_ALIGNMENT_BYTES;
    double share = t->space.offload_bytes ? 0 : vf_max_recompute_share(t->space.backend);
    vf_limits limits = {unevictable + (int64_t)((double)evictable * pow(TRY_RATIO, attempt)),
                        INFINITY, share * vf_tasks_cost(t), .may_exceed = true,
                        .reserved = table_sizes(t->graph, t->micro_batch, t->space)};
    vf_plan_free(plan);
    return vf_schedule(plan, t, limits, error);
}

static bool lay_out(vf_plan *plan, const vf_tasks *t, vf_placement placement, int64_t max_bytes,
                    vf_error *error) {
    return vf_lay_out(plan, t, placement, max_bytes, error) ||
           VF_FAIL(error, VF_NO_FIT,
                   "one tensor takes %s, and the device's largest buffer is %s. Use a smaller "
                   "model or another device.",
                   vf_size_text(vf_largest_block(plan)).text,
                   vf_size_text(t->space.backend->chunk_bytes).text);
}

// The smallest plan so far, and how to make it again.
typedef struct {
    int attempt;
    vf_placement placement;
    int64_t bytes;
} record;

// Whether a placement of the schedule keeps to the formula. None goes on once it has lost.
static bool try_placements(vf_plan *plan, const formula *f, int attempt, record *best,
                           vf_error *error) {
    for (vf_placement placement = VF_LARGEST_FIRST; placement <= VF_LASTING_FIRST; placement++) {
        if (plan->workspace_bytes + plan->live_bytes >= best->bytes ||
            !lay_out(plan, &f->tasks, placement, best->bytes, error))
            return false;
        if (plan->bytes <= f->allowed)
            return true;
        if (plan->bytes < best->bytes)
            *best = (record){attempt, placement, plan->bytes};
    }
    return false;
}

// It holds one plan at a time, since its own memory counts too.
static bool search(vf_plan *plan, const formula *f, vf_error *error) {
    record best = {.bytes = INT64_MAX};
    double last_cost = 0;
    for (int attempt = 0; attempt < TRIES && error->status == VF_OK; attempt++) {
        if (!try_schedule(plan, f, attempt, error))
            continue;
        // A lower limit has changed nothing, and what is held is too much even without gaps.
        if (plan->cost == last_cost && plan->live_bytes > f->allowed)
            break;
        if (try_placements(plan, f, attempt, &best, error))
            return true;
        last_cost = plan->cost;
    }
    // Where no try has a schedule, the limit rises until one does.
    for (int attempt = -1; best.bytes == INT64_MAX && error->status == VF_OK; attempt--)
        if (try_schedule(plan, f, attempt, error) && try_placements(plan, f, attempt, &best, error))
            return true;
    return error->status == VF_OK && try_schedule(plan, f, best.attempt, error) &&
           lay_out(plan, &f->tasks, best.placement, INT64_MAX, error);
}

static bool outline(vf_plan *plan, const vf_tasks *t, vf_error *error) {
    *plan = vf_empty_plan(t);
    plan->is_outline = true;
    plan->cost = INFINITY;
    return vf_reserve_tables(plan, table_sizes(t->graph, t->micro_batch, t->space), error);
}

bool vf_plan_min_memory_at(vf_plan *plan, const vf_graph *graph, int micro_batch, vf_space space,
                           int64_t max_bytes, vf_error *error) {
    *plan = (vf_plan){0};
    formula f;
    bool ok = apply_formula(&f, graph, micro_batch, space, error) &&
              (f.allowed <= max_bytes ? search(plan, &f, error) : outline(plan, &f.tasks, error));
    vf_tasks_free(&f.tasks);
    if (ok)
        plan->bytes = vf_max(plan->bytes, f.allowed);
    else
        vf_plan_free(plan);
    return ok;
}

bool vf_plan_min_memory(vf_plan *plan, const vf_graph *graph, vf_space space, vf_error *error) {
    return vf_plan_min_memory_at(plan, graph, 1, space, INT64_MAX, error);
}
