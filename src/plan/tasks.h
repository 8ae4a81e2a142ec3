// The first stage of planning: a graph unrolled over micro-batches, with nothing recomputed yet.
#pragma once

#include "plan/plan.h"

// An offload counts as so many times its duration, since it also wears a disk.
enum { VF_WEAR = 4 };

typedef struct {
    int node, micro_index;
} vf_task;

// A shared tensor, or one micro-batch of a batched one.
typedef struct {
    int64_t bytes;
    int task;      // that makes it; -1 for what a parameter holds at the start
    int first_use; // into `uses`; the next value's ends the run
    int release;   // the last task that may need it, to read or to recompute something else
    int param;     // or VF_NO_PARAM
    int holder;    // all versions of a parameter are held, and used, as its first; otherwise itself
    bool resident; // a parameter that stays in the arena, so it takes none of the plan's space
    bool in_body;  // of a scan, and so made anew on every iteration
    bool recomputable; // whenever it is needed, all that it comes from can be had again
    bool gradient;     // of a weight
} vf_value;

// A tensor's values. Those of a micro-batch lie together, as its tasks do.
typedef struct {
    int first, stride; // the stride is 0 for a shared tensor
    int holder;        // of the first
} vf_value_series;

// The tensors that a node reads, adds to or updates.
enum { VF_MAX_USES = VF_MAX_INPUTS + VF_MAX_OUTPUTS };
typedef struct {
    int count;
    vf_tensor tensors[VF_MAX_USES];
} vf_node_uses;

typedef struct {
    const vf_graph *graph;
    vf_space space;
    int micro_batch, micro_batches;
    VF_LIST(vf_task) tasks;
    double *clock;           // [tasks + 1]: the cost of all earlier tasks
    int64_t workspace_bytes; // the most that a task needs
    int value_count;
    vf_value *values;        // [value_count + 1]
    vf_value_series *series; // by tensor
    vf_node_uses *node_uses;
    int *uses; // tasks, in order, that read a value or add to it
} vf_tasks;

int64_t vf_task_count(const vf_graph *graph, int micro_batch);
// A lower bound on what copies cost for each micro-batch after the first, if a plan holds `bytes`.
double vf_min_copy_cost(const vf_graph *graph, vf_space space, int64_t bytes, vf_error *error);
// vf_tasks_free is due even after a failure.
bool vf_tasks_unroll(vf_tasks *tasks, const vf_graph *graph, int micro_batch, vf_space space,
                     vf_error *error);
void vf_tasks_free(vf_tasks *tasks);

static inline int vf_value_of(const vf_tasks *tasks, vf_tensor tensor, int micro_index) {
    return tasks->series[tensor].first + tasks->series[tensor].stride * micro_index;
}

static inline int vf_holder_of(const vf_tasks *tasks, vf_tensor tensor, int micro_index) {
    return tasks->series[tensor].holder + tasks->series[tensor].stride * micro_index;
}

// The values that a task reads, adds to or updates. Returns how many.
static inline int vf_task_uses(const vf_tasks *tasks, int task, int values[VF_MAX_USES]) {
    vf_task own = tasks->tasks.items[task];
    const vf_node_uses *uses = &tasks->node_uses[own.node];
    for (int i = 0; i < uses->count; i++)
        values[i] = vf_holder_of(tasks, uses->tensors[i], own.micro_index);
    return uses->count;
}

// Whether the node changes its outputs where they lie, and so needs them in memory.
static inline bool vf_changes_outputs(const vf_graph *graph, const vf_node *node) {
    return vf_op_info_of(node->op)->accumulates || vf_writes_params(graph, node);
}

static inline const vf_node *vf_task_node(const vf_tasks *tasks, int task) {
    return &tasks->graph->nodes.items[tasks->tasks.items[task].node];
}

static inline bool vf_is_offloadable(const vf_tasks *tasks, int v) {
    const vf_value *value = &tasks->values[v];
    return value->param != VF_NO_PARAM || (tasks->space.offload_bytes && !value->in_body &&
                                           vf_task_node(tasks, value->task)->op != VF_OP_SCAN);
}

static inline double vf_task_cost(const vf_tasks *tasks, int task) {
    return tasks->clock[task + 1] - tasks->clock[task];
}

static inline double vf_tasks_cost(const vf_tasks *tasks) {
    return tasks->clock[tasks->tasks.count];
}
