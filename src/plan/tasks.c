// Gradient accumulation happens here. The nodes are cut into sweeps. A sweep runs once for each
// micro-batch, adding to the same accumulators, and ends where clips need something that must wait
// for all of them: a sum over the batch, or a weight updated from one. Its shared nodes run only
// once: with the first micro-batch, or with the last if they must wait.
#include "plan/tasks.h"

#include <limits.h>

typedef enum { EVERY_MICRO_BATCH, FIRST_MICRO_BATCH, LAST_MICRO_BATCH } timing;

// Gives each node of the sweep that starts at `first` its timing, and returns the sweep's end.
static int find_sweep(const vf_graph *graph, int first, timing *timings, bool *waits) {
    memset(waits, 0, (size_t)graph->tensors.count * sizeof *waits);
    for (int n = first, last_cut = first; n < graph->nodes.count; n++) {
        const vf_node *node = &graph->nodes.items[n];
        last_cut = node->iterations ? last_cut : n; // a scan is never cut
        // Every micro-batch must have read the old value. All-reduces keep the graph's order.
        bool late = vf_writes_params(graph, node) || vf_is_all_reduce(node);
        for (int i = 0; i < VF_MAX_INPUTS; i++)
            late = late || waits[node->in[i]];
        bool batched = vf_batch_of(graph, node).clips > 0;
        if (batched && late)
            return last_cut;
        timings[n] = batched ? EVERY_MICRO_BATCH : late ? LAST_MICRO_BATCH : FIRST_MICRO_BATCH;
        for (int i = 0; i < VF_MAX_OUTPUTS && node->out[i]; i++)
            waits[node->out[i]] = late || (vf_op_info_of(node->op)->accumulates &&
                                           !vf_shape_of(graph, node->out[i]).clips);
    }
    return graph->nodes.count;
}

int64_t vf_task_count(const vf_graph *graph, int micro_batch) {
    int64_t count = 0, micro_batches = vf_micro_batch_count(graph, micro_batch);
    for (int n = 0; n < graph->nodes.count; n++)
        count += vf_batch_of(graph, &graph->nodes.items[n]).clips ? micro_batches : 1;
    return count;
}

// Every micro-batch of a sweep needs its offloaded weights and its sums. Those that the last one
// has not left in memory are prefetched, and the sums among them were offloaded.
static double min_sweep_copy_cost(const vf_graph *graph, vf_space space, int first, int end,
                                  int64_t bytes, bool *seen) {
    int64_t weights = 0, sums = 0;
    memset(seen, 0, (size_t)graph->tensors.count * sizeof *seen);
    for (const vf_node *node = graph->nodes.items + first; node < graph->nodes.items + end; node++)
        for (int i = 0; vf_batch_of(graph, node).clips && i <= VF_MAX_INPUTS; i++) {
            vf_tensor tensor = i < VF_MAX_INPUTS ? node->in[i] : node->out[0];
            const vf_tensor_info *info = vf_info_of(graph, tensor);
            if (seen[tensor] || info->shape.clips)
                continue;
            seen[tensor] = true;
            if (info->kind == VF_PARAM && vf_is_offloaded(space, info->param))
                weights += vf_shape_bytes(info->shape);
            else if (i == VF_MAX_INPUTS && vf_op_info_of(node->op)->accumulates)
                sums += vf_shape_bytes(info->shape);
        }
    int64_t read = weights + sums - bytes, written = sums - bytes;
    return (read > 0 ? vf_copy_cost(space.backend, read, false) : 0) +
           (written > 0 ? VF_WEAR * vf_copy_cost(space.backend, written, true) : 0);
}

double vf_min_copy_cost(const vf_graph *graph, vf_space space, int64_t bytes, vf_error *error) {
    timing *timings = vf_alloc(graph->nodes.count, sizeof *timings, error);
    bool *marks = vf_alloc(graph->tensors.count, sizeof *marks, error);
    double cost = 0;
    for (int first = 0, end = 0; timings && marks && first < graph->nodes.count; first = end) {
        end = find_sweep(graph, first, timings, marks);
        cost += min_sweep_copy_cost(graph, space, first, end, bytes, marks);
    }
    VF_FREE_ALL(timings, marks);
    return cost;
}

// Whether a micro-batch has the shapes of the one before it, and so its costs.
static bool repeats_shapes(const vf_tasks *t, int micro_index) {
    const vf_graph *graph = t->graph;
    vf_shard own = vf_micro_batch_of(graph, t->micro_batch, micro_index);
    if (!micro_index || own.clips < t->micro_batch)
        return false;
    for (int i = 0; i < graph->length_lists.count; i++) {
        const int64_t *starts = graph->length_lists.items[i], *before = starts - own.clips;
        for (int clip = own.first; clip < own.first + own.clips; clip++)
            if (starts[clip + 1] - starts[clip] != before[clip + 1] - before[clip])
                return false;
    }
    return true;
}

// Returns the node's cost, and makes room for its workspace.
static double measure(vf_tasks *t, const vf_node *node, int micro_index) {
    const vf_backend *backend = t->space.backend;
    vf_shard shard = vf_micro_batch_of(t->graph, t->micro_batch, micro_index);
    if (!vf_is_host_op(node->op)) {
        vf_call call = vf_call_for(t->graph, node, shard);
        int64_t bytes = vf_round_up(backend->workspace_bytes(backend, &call), VF_ALIGNMENT_BYTES);
        t->workspace_bytes = vf_max(t->workspace_bytes, bytes);
    }
    return vf_node_cost(backend, t->graph, node, shard);
}

// `costs` is by node.
static void add_sweep(vf_tasks *t, int first, int end, const timing *timings, double *costs) {
    for (int micro_index = 0; micro_index < t->micro_batches; micro_index++) {
        bool repeats = repeats_shapes(t, micro_index);
        for (int n = first; n < end; n++) {
            bool is_shared = timings[n] != EVERY_MICRO_BATCH;
            if (is_shared &&
                micro_index != (timings[n] == FIRST_MICRO_BATCH ? 0 : t->micro_batches - 1))
                continue;
            if (is_shared || !repeats)
                costs[n] = measure(t, &t->graph->nodes.items[n], micro_index);
            int task = t->tasks.count++;
            t->tasks.items[task] = (vf_task){n, micro_index};
            t->clock[task + 1] = t->clock[task] + costs[n];
        }
    }
}

static bool order_tasks(vf_tasks *t, vf_error *error) {
    const vf_graph *graph = t->graph;
    int64_t count = vf_task_count(graph, t->micro_batch);
    timing *timings = vf_alloc(graph->nodes.count, sizeof *timings, error);
    double *costs = vf_alloc(graph->nodes.count, sizeof *costs, error);
    bool *waits = vf_alloc(graph->tensors.count, sizeof *waits, error);
    t->clock = vf_alloc(count + 1, sizeof *t->clock, error);
    bool ok = timings && costs && waits && t->clock && VF_RESERVE(t->tasks, count, error);
    for (int first = 0, end = 0; ok && first < graph->nodes.count; first = end) {
        end = find_sweep(graph, first, timings, waits);
        add_sweep(t, first, end, timings, costs);
    }
    VF_FREE_ALL(timings, costs, waits);
    return ok;
}

static bool is_pruned(const vf_tensor_info *info) {
    return info->producer < 0 && info->kind != VF_PARAM;
}

// The shared tensors' values come first, and then each micro-batch's.
static void number_values(vf_tasks *t, vf_tensor *first_versions) {
    const vf_graph *graph = t->graph;
    int shared = 0, batched = 0;
    for (vf_tensor tensor = 0; tensor < graph->tensors.count; tensor++) {
        const vf_tensor_info *info = vf_info_of(graph, tensor);
        if (!is_pruned(info))
            t->series[tensor].first = info->shape.clips ? batched++ : shared++;
    }
    t->value_count = shared + batched * t->micro_batches;
    for (vf_tensor tensor = 0; tensor < graph->tensors.count; tensor++) {
        const vf_tensor_info *info = vf_info_of(graph, tensor);
        vf_value_series *series = &t->series[tensor];
        if (info->shape.clips)
            *series = (vf_value_series){shared + series->first, batched};
        if (info->kind == VF_PARAM && !first_versions[info->param])
            first_versions[info->param] = tensor;
        series->holder =
            t->series[info->kind == VF_PARAM ? first_versions[info->param] : tensor].first;
    }
}

static vf_value describe_value(const vf_tasks *t, vf_tensor tensor, int micro_index) {
    const vf_tensor_info *info = vf_info_of(t->graph, tensor);
    vf_shard own = vf_micro_batch_of(t->graph, t->micro_batch, micro_index);
    vf_shape shape = vf_shape_slice(info->shape, own.first, own.clips);
    bool is_param = info->kind == VF_PARAM;
    return (vf_value){.bytes = vf_round_up(vf_shape_bytes(shape), VF_ALIGNMENT_BYTES),
                      .task = -1,
                      .param = is_param ? info->param : VF_NO_PARAM,
                      .holder = vf_holder_of(t, tensor, micro_index),
                      .resident = is_param && !vf_is_offloaded(t->space, info->param),
                      .in_body =
                          info->producer >= 0 && t->graph->nodes.items[info->producer].iterations,
                      .gradient = info->gradient && !shape.clips};
}

static bool list_values(vf_tasks *t, vf_error *error) {
    const vf_graph *graph = t->graph;
    t->series = vf_alloc(graph->tensors.count, sizeof *t->series, error);
    vf_tensor *first_versions = vf_alloc(graph->params->count, sizeof *first_versions, error);
    bool ok = t->series && first_versions;
    if (ok)
        number_values(t, first_versions);
    vf_free(first_versions);
    t->values = ok ? vf_alloc(t->value_count + 1, sizeof *t->values, error) : NULL;
    for (int micro_index = 0; t->values && micro_index < t->micro_batches; micro_index++)
        for (vf_tensor tensor = 0; tensor < graph->tensors.count; tensor++)
            if ((!micro_index || t->series[tensor].stride) && !is_pruned(vf_info_of(graph, tensor)))
                t->values[vf_value_of(t, tensor, micro_index)] =
                    describe_value(t, tensor, micro_index);
    return t->values != NULL;
}

static bool list_node_uses(vf_tasks *t, vf_error *error) {
    t->node_uses = vf_alloc(t->graph->nodes.count, sizeof *t->node_uses, error);
    for (int n = 0; t->node_uses && n < t->graph->nodes.count; n++) {
        const vf_node *node = &t->graph->nodes.items[n];
        vf_node_uses *uses = &t->node_uses[n];
        for (int i = 0; i < VF_MAX_INPUTS; i++)
            if (node->in[i])
                uses->tensors[uses->count++] = node->in[i];
        for (int i = 0; i < VF_MAX_OUTPUTS && node->out[i] && vf_changes_outputs(t->graph, node);
             i++)
            uses->tensors[uses->count++] = node->out[i];
    }
    return t->node_uses != NULL;
}

// What a scan's body uses of the values before it must last through every iteration.
static void outlast_scans(vf_tasks *t) {
    int used[VF_MAX_USES];
    for (int task = t->tasks.count - 1, end = 0; task >= 0; task--) {
        const vf_node *node = vf_task_node(t, task);
        end = node->op == VF_OP_SCAN_END ? task : end;
        for (int i = node->iterations ? vf_task_uses(t, task, used) : 0; i--;)
            if (!t->values[used[i]].in_body)
                t->values[used[i]].release = (int)vf_max(t->values[used[i]].release, end);
    }
}

// A counting sort: each value's `first_use` starts at the end of its run and moves to the front.
static bool list_uses(vf_tasks *t, vf_error *error) {
    int used[VF_MAX_USES];
    for (int task = 0; task < t->tasks.count; task++)
        for (int i = vf_task_uses(t, task, used); i--;) {
            t->values[used[i]].first_use++;
            t->values[used[i]].release = task;
        }
    for (int v = 1; v <= t->value_count; v++)
        t->values[v].first_use += t->values[v - 1].first_use;
    t->uses = vf_alloc(t->values[t->value_count].first_use, sizeof *t->uses, error);
    for (int task = t->tasks.count - 1; t->uses && task >= 0; task--)
        for (int i = vf_task_uses(t, task, used); i--;)
            t->uses[--t->values[used[i]].first_use] = task;
    outlast_scans(t);
    return t->uses != NULL;
}

// A version of a parameter lasts until the next is written.
static void expire_params(const vf_tasks *t, int *expiry, int *overwritten_at) {
    const vf_graph *graph = t->graph;
    for (int task = 0; task < t->tasks.count; task++) {
        const vf_node *node = vf_task_node(t, task);
        for (int i = 0; i < VF_MAX_OUTPUTS && node->out[i] && vf_writes_params(graph, node); i++)
            expiry[t->series[node->out[i]].first] = task;
    }
    for (int param = 0; param < graph->params->count; param++)
        overwritten_at[param] = INT_MAX;
    for (vf_tensor tensor = graph->tensors.count - 1; tensor > VF_NONE; tensor--) {
        const vf_tensor_info *info = vf_info_of(graph, tensor);
        if (info->kind != VF_PARAM)
            continue;
        int written_at = expiry[t->series[tensor].first];
        expiry[t->series[tensor].first] = overwritten_at[info->param];
        overwritten_at[info->param] = written_at;
    }
}

// A value's expiry is the last task at which it can still be had. One whose inputs expire before
// its own last use cannot be recomputed: it is held until then, and that is its expiry in turn.
static void settle_outputs(vf_tasks *t, int task, int *expiry) {
    const vf_node *node = vf_task_node(t, task);
    const vf_op_info *op = vf_op_info_of(node->op);
    int micro_index = t->tasks.items[task].micro_index, inputs_expire = INT_MAX;
    for (int i = 0; i < VF_MAX_INPUTS; i++)
        if (node->in[i])
            inputs_expire =
                (int)vf_min(inputs_expire, expiry[vf_value_of(t, node->in[i], micro_index)]);
    bool recomputable = !op->once && vf_info_of(t->graph, node->out[0])->kind == VF_VALUE;
    for (int i = 0; i < VF_MAX_OUTPUTS && node->out[i]; i++)
        recomputable &=
            t->values[vf_value_of(t, node->out[i], micro_index)].release <= inputs_expire;
    for (int i = 0; i < VF_MAX_OUTPUTS && node->out[i]; i++) {
        int v = vf_value_of(t, node->out[i], micro_index);
        vf_value *value = &t->values[v];
        value->task = task;
        value->recomputable = recomputable;
        // What is computed only once is small, as is a statistic of the batch. Holding it lets all
        // that follows be recomputed.
        vf_shape shape = vf_shape_of(t->graph, node->out[i]);
        bool is_statistic = node->op == VF_OP_ACCUMULATOR && !shape.clips && shape.rows == 1;
        value->release =
            op->once || is_statistic ? t->tasks.count - 1 : (int)vf_max(value->release, task);
        if (value->param == VF_NO_PARAM)
            expiry[v] = recomputable ? inputs_expire : value->release;
    }
}

static bool settle_values(vf_tasks *t, vf_error *error) {
    int *expiry = vf_alloc(t->value_count, sizeof *expiry, error);
    int *overwritten_at = vf_alloc(t->graph->params->count, sizeof(int), error);
    bool ok = expiry && overwritten_at;
    if (ok)
        expire_params(t, expiry, overwritten_at);
    for (int task = 0; ok && task < t->tasks.count; task++)
        if (!vf_op_info_of(vf_task_node(t, task)->op)->accumulates)
            settle_outputs(t, task, expiry);
    vf_free(expiry);
    vf_free(overwritten_at);
    return ok;
}

bool vf_tasks_unroll(vf_tasks *tasks, const vf_graph *graph, int micro_batch, vf_space space,
                     vf_error *error) {
    *tasks = (vf_tasks){.graph = graph,
                        .space = space,
                        .micro_batch = micro_batch,
                        .micro_batches = vf_micro_batch_count(graph, micro_batch)};
    return order_tasks(tasks, error) && list_values(tasks, error) && list_node_uses(tasks, error) &&
           list_uses(tasks, error) && settle_values(tasks, error);
}

void vf_tasks_free(vf_tasks *tasks) {
    vf_free(tasks->tasks.items);
    vf_free(tasks->clock);
    vf_free(tasks->values);
    vf_free(tasks->series);
    vf_free(tasks->node_uses);
    vf_free(tasks->uses);
    *tasks = (vf_tasks){0};
}
