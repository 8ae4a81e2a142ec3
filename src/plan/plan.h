// A plan runs a graph in a bounded part of the arena: an order of steps, each one node for one
// micro-batch, with an offset for every operand. docs/architecture.md explains the method.
//
// A plan holds no shapes, so it also runs any graph of the same nodes whose tensors are no larger.
#pragma once

#include "backend/backend.h"
#include "base/numbers.h"
#include "graph/graph.h"
#include "plan/cost.h"

enum { VF_ALIGNMENT_BYTES = 64, VF_NO_BLOCK = -1, VF_NO_PARAM = -1 };

// Offsets from here on are the offload store's.
#define VF_OFFLOAD_OFFSET (INT64_C(1) << 62)

// Where the arena is free for a plan, which starts there with the back end's workspace.
typedef struct {
    const vf_backend *backend;
    int64_t base;
    int64_t min_bytes; // what other plans need of the same space, which a plan may as well take
    int max_length;    // unless 0, a bound on a plan's tables, which are then counted elsewhere

    // Where the arena has an offload store.
    const bool *is_offloaded; // by parameter: it lives there, and a plan must bring it to each use
    int64_t offload_bytes;    // that a plan may have for its own values
} vf_space;

// A stretch of the arena, in use from one step to another, both included.
typedef struct {
    int64_t offset, bytes;
    int first_step, last_step;
    bool gradient; // of a weight
} vf_block_use;

// One node, for one micro-batch.
typedef struct {
    int node, micro_index;
    int in[VF_MAX_INPUTS], out[VF_MAX_OUTPUTS]; // blocks; VF_NO_BLOCK if absent or resident
} vf_plan_step;

// A block's copy to or from the offload store. Copies run in order, alongside the steps.
typedef struct {
    int block;
    int param;      // that it is of; VF_NO_PARAM for one of the plan's values
    int64_t offset; // of such a value in the offload store
    int start, due; // it may begin before the one step, and must end before the other
    bool offloads;  // otherwise it prefetches
} vf_async_copy;

typedef struct {
    int micro_batch;   // see vf_micro_batch_of
    bool tables_apart; // the three lists below do not share the arena's budget
    bool is_outline;   // see vf_plan_min_memory_at
    VF_LIST(vf_plan_step) steps;
    VF_LIST(vf_block_use) blocks;
    VF_LIST(vf_async_copy) copies;
    int64_t offload_bytes; // for its own values
    int64_t workspace_offset, workspace_bytes;
    int64_t bytes;          // of the arena, from the space's base
    int64_t live_bytes;     // the most that tensors hold at once
    int64_t gradient_bytes; // the most that weights' gradients hold at once
    double cost;            // in seconds of a nominal machine; only ratios mean anything
    double recompute_cost;  // the part of that spent on computing tensors again
    double copy_cost;       // and on copies, as if they overlapped nothing, and with their wear
    double ideal_cost;      // of its graph, with memory unlimited
    int clips;              // of the graph's shard
} vf_plan;

// The host's memory that the minimum plan reserves for its tables, and that to allow for finding a
// plan of that size. Neither depends on the clips' lengths.
int64_t vf_min_plan_table_bytes(const vf_graph *graph, int micro_batch, vf_space space);
int64_t vf_min_plan_search_bytes(const vf_graph *graph, int micro_batch, vf_space space);

// The plan that needs the least memory without being absurdly slow. The same on every call, and
// no smaller for more or longer clips.
bool vf_plan_min_memory(vf_plan *plan, const vf_graph *graph, vf_space space, vf_error *error);
// The same, among those that take so many clips at a time. If that would take over `max_bytes`,
// there is no search, and the plan is an outline: it has a formula's bytes and empty tables, both
// of which the search nearly always keeps to and never goes below.
bool vf_plan_min_memory_at(vf_plan *plan, const vf_graph *graph, int micro_batch, vf_space space,
                           int64_t max_bytes, vf_error *error);
// A lower bound on that plan's bytes, for clips of one length. Its time does not grow with them.
int64_t vf_min_plan_bound(const vf_graph *graph, int micro_batch, vf_space space, vf_error *error);

// Replaces `plan` by the fastest one found whose footprint is within `bytes`. It must fit already,
// or else be zeroed, and then stays so if none is found.
bool vf_plan_improve(vf_plan *plan, const vf_graph *graph, vf_space space, int64_t bytes,
                     vf_error *error);

static inline bool vf_plan_is_ideal(const vf_plan *plan) {
    return plan->micro_batch == plan->clips && plan->recompute_cost == 0 && plan->copy_cost == 0;
}

static inline int vf_plan_length(const vf_plan *plan) {
    return plan->steps.count + plan->copies.count;
}

int64_t vf_plan_table_bytes(const vf_plan *plan);
void vf_plan_drop_tables(vf_plan *plan); // leaves only its figures
void vf_plan_free(vf_plan *plan);

// Its part of the arena, and its own tables where they share that memory.
static inline int64_t vf_plan_footprint(const vf_plan *plan) {
    return plan->bytes + (plan->tables_apart ? 0 : vf_plan_table_bytes(plan));
}

static inline bool vf_is_offloaded(vf_space space, int param) {
    return space.is_offloaded && space.is_offloaded[param];
}

// A plan also runs where some of the parameters that it would prefetch have stayed in the arena.
static inline bool vf_is_copy_made(vf_space space, const vf_async_copy *copy) {
    return copy->param == VF_NO_PARAM || vf_is_offloaded(space, copy->param);
}

static inline int64_t vf_offload_offset_of(const int64_t *param_offsets,
                                           const vf_async_copy *copy) {
    return copy->param == VF_NO_PARAM ? copy->offset
                                      : param_offsets[copy->param] - VF_OFFLOAD_OFFSET;
}

// The first aligned offset from `offset` on where `bytes` do not cross the end of a chunk.
static inline int64_t vf_fit_in_chunk(int64_t offset, int64_t bytes, int64_t chunk_bytes) {
    offset = vf_round_up(offset, VF_ALIGNMENT_BYTES);
    return offset % chunk_bytes <= chunk_bytes - bytes ? offset : vf_round_up(offset, chunk_bytes);
}

// The graph's shard of the batch is cut into micro-batches, of which the last may be smaller.
static inline int vf_micro_batch_count(const vf_graph *graph, int micro_batch) {
    return (int)vf_ceil_div(graph->shard.clips, micro_batch);
}

static inline vf_shard vf_micro_batch_of(const vf_graph *graph, int micro_batch, int micro_index) {
    int before = micro_index * micro_batch;
    return (vf_shard){graph->shard.first + before,
                      (int)vf_min(micro_batch, graph->shard.clips - before)};
}

// The shapes of a node's operands for some clips. The addresses are left zero.
vf_call vf_call_for(const vf_graph *graph, const vf_node *node, vf_shard shard);
