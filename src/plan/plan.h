// A plan runs a graph in a bounded part of the arena: an order of steps, each one node for one
// micro-batch, with an offset for every operand. docs/architecture.md explains the method.
//
// A plan holds no shapes, so it also runs any graph of the same nodes whose tensors are no larger.
#ifndef VF_PLAN_PLAN_H
#define VF_PLAN_PLAN_H

#include "backend/backend.h"
#include "base/numbers.h"
#include "graph/graph.h"
#include "plan/cost.h"

enum { VF_ALIGNMENT_BYTES = 64, VF_NO_BLOCK = -1, VF_NO_SLOT = -1 };

// Where the arena is free for a plan, which starts there with the back end's workspace.
typedef struct {
    const vf_backend *backend;
    int64_t base;
    int64_t least_bytes; // what other plans need of the same space, which a plan may as well take
    int most_length;     // unless 0, a bound on a plan's tables, which are then counted elsewhere

    // Where the arena has an annex.
    const bool *is_away; // by slot: it lives there, and a plan must bring it to each use
    int64_t annex_bytes; // that a plan may have for its own values
} vf_space;

// A stretch of the arena, in use from one step to another, both included.
typedef struct {
    int64_t offset, bytes;
    int first_step, last_step;
    bool gradient; // of a weight
} vf_block_use;

typedef struct {
    int node, part;
    int in[VF_MAX_INPUTS], out[VF_MAX_OUTPUTS]; // blocks; VF_NO_BLOCK if absent, or in its slot
} vf_step;

// A block's copy to or from the annex. Moves run in order, alongside the steps.
typedef struct {
    int block;
    int slot;       // that it is of; VF_NO_SLOT for one of the plan's values
    int64_t offset; // of such a value in the annex
    int start, due; // it may begin before the one step, and must end before the other
    bool saves;     // to the annex
} vf_move;

typedef struct {
    int micro_batch;   // see vf_part_of
    bool tables_apart; // they do not share the arena's budget
    VF_LIST(vf_step) steps;
    VF_LIST(vf_block_use) blocks;
    VF_LIST(vf_move) moves;
    int64_t annex_bytes; // for its own values
    int64_t workspace_offset, workspace_bytes;
    int64_t bytes;          // of the arena, from the space's base
    int64_t live_bytes;     // the most that tensors hold at once
    int64_t gradient_bytes; // the most that weights' gradients hold at once
    double cost;            // in seconds of a nominal machine; only ratios mean anything
    double recompute_cost;  // the part of that spent on computing tensors again
    double move_cost;       // and on moves, as if they overlapped nothing, and with their wear
    double ideal_cost;      // of its graph, with memory unlimited
    int clips;              // of the graph's share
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
    return plan->micro_batch == plan->clips && plan->recompute_cost == 0 && plan->move_cost == 0;
}

static inline int vf_plan_length(const vf_plan *plan) {
    return plan->steps.count + plan->moves.count;
}

int64_t vf_plan_host_bytes(const vf_plan *plan);
void vf_plan_drop_tables(vf_plan *plan); // leaves only its figures
void vf_plan_free(vf_plan *plan);

// Its part of the arena, and its own tables where they share that memory.
static inline int64_t vf_plan_footprint(const vf_plan *plan) {
    return plan->bytes + (plan->tables_apart ? 0 : vf_plan_host_bytes(plan));
}

static inline bool vf_is_away(vf_space space, int slot) {
    return space.is_away && space.is_away[slot];
}

// A plan also runs where some of the slots that it would move have stayed in the arena.
static inline bool vf_is_move_made(vf_space space, const vf_move *move) {
    return move->slot == VF_NO_SLOT || vf_is_away(space, move->slot);
}

// The first aligned offset from `offset` on where `bytes` do not cross the end of a chunk.
static inline int64_t vf_fit_in_chunk(int64_t offset, int64_t bytes, int64_t chunk_bytes) {
    offset = vf_round_up(offset, VF_ALIGNMENT_BYTES);
    return offset % chunk_bytes <= chunk_bytes - bytes ? offset : vf_round_up(offset, chunk_bytes);
}

// The graph's share of the batch goes in parts of a micro-batch, of which the last may be smaller.
static inline int vf_part_count(const vf_graph *graph, int micro_batch) {
    return (int)vf_ceil_div(graph->share.clips, micro_batch);
}

static inline vf_share vf_part_of(const vf_graph *graph, int micro_batch, int part) {
    int before = part * micro_batch;
    return (vf_share){graph->share.first + before,
                      (int)vf_min(micro_batch, graph->share.clips - before)};
}

// The shapes of a node's operands for some clips. The addresses are left zero.
vf_call vf_call_for(const vf_graph *graph, const vf_node *node, vf_share part);

#endif
