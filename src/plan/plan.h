// A plan runs a graph in a bounded part of the arena: an order of steps, each one node for one
// micro-batch, with an offset for every operand. docs/architecture.md explains the method.
//
// A plan holds no shapes, so it also runs any graph of the same nodes whose tensors are no larger.
#ifndef VF_PLAN_PLAN_H
#define VF_PLAN_PLAN_H

#include "backend/backend.h"
#include "base/numbers.h"
#include "graph/graph.h"

enum { VF_ALIGNMENT_BYTES = 64, VF_NO_BLOCK = -1 };

// Where the arena is free for a plan, which starts there with the back end's workspace.
typedef struct {
    const vf_backend *backend;
    int64_t base;
    int64_t least_bytes; // what other plans need of the same space, which a plan may as well take
    int most_steps;      // unless 0, a bound on a plan's tables, which are then counted elsewhere
} vf_space;

// A stretch of the arena, in use from one step to another, both included.
typedef struct {
    int64_t offset, bytes;
    int first_step, last_step;
    bool gradient; // of a weight
} vf_block_use;

typedef struct {
    int node, part;
    int in[VF_MAX_INPUTS], out[VF_MAX_OUTPUTS]; // blocks; VF_NO_BLOCK if absent or stored
} vf_step;

typedef struct {
    int micro_batch;   // part p is the clips from p micro_batch on
    bool tables_apart; // they do not share the arena's budget
    VF_LIST(vf_step) steps;
    VF_LIST(vf_block_use) blocks;
    int64_t workspace_offset, workspace_bytes;
    int64_t bytes;          // of the arena, from the space's base
    int64_t live_bytes;     // the most that tensors hold at once
    int64_t gradient_bytes; // the most that weights' gradients hold at once
    double cost;            // in seconds of a nominal machine; only ratios mean anything
    double recompute_cost;  // the part of that spent on computing tensors again
    double ideal_cost;      // of its graph, with memory unlimited
    int clips;
} vf_plan;

// The plan that needs the least memory without being absurdly slow. The same on every call.
bool vf_plan_least(vf_plan *plan, const vf_graph *graph, vf_space space, vf_error *error);
// The same, among those that take more than one clip at a time.
bool vf_plan_least_in_parts(vf_plan *plan, const vf_graph *graph, int micro_batch, vf_space space,
                            vf_error *error);

// Replaces `plan` by the fastest one found whose footprint is within `bytes`. It must fit already,
// or else be zeroed, and then stays so if none is found.
bool vf_plan_improve(vf_plan *plan, const vf_graph *graph, vf_space space, int64_t bytes,
                     vf_error *error);

static inline bool vf_plan_is_ideal(const vf_plan *plan) {
    return plan->micro_batch == plan->clips && plan->recompute_cost == 0;
}

int64_t vf_plan_host_bytes(const vf_plan *plan);
void vf_plan_drop_tables(vf_plan *plan); // leaves only its figures
void vf_plan_free(vf_plan *plan);

// Its part of the arena, and its own tables where they share that memory.
static inline int64_t vf_plan_footprint(const vf_plan *plan) {
    return plan->bytes + (plan->tables_apart ? 0 : vf_plan_host_bytes(plan));
}

// The first aligned offset from `offset` on where `bytes` do not cross the end of a chunk.
static inline int64_t vf_fit_in_chunk(int64_t offset, int64_t bytes, int64_t chunk_bytes) {
    offset = vf_round_up(offset, VF_ALIGNMENT_BYTES);
    return offset % chunk_bytes <= chunk_bytes - bytes ? offset : vf_round_up(offset, chunk_bytes);
}

// The shapes of a node's operands for some clips. The addresses are left zero.
vf_call vf_call_for(const vf_graph *graph, const vf_node *node, int first_clip, int clips);

#endif
