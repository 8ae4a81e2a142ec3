// The stages of planning that follow the unrolling of tasks.h. search.c and minimum.c run them.
#pragma once

#include "plan/tasks.h"

typedef struct {
    int64_t steps, blocks, copies;
} vf_table_sizes;

typedef struct {
    int64_t bytes;               // held at once
    double cost, recompute_cost; // if the second is 0, all that is evicted is offloaded
    int64_t window_bytes;        // of those bytes, for copies that are under way
    bool may_exceed;             // `bytes`, where nothing more can be evicted
    vf_table_sizes reserved;
} vf_limits;

static inline vf_plan vf_empty_plan(const vf_tasks *tasks) {
    return (vf_plan){.micro_batch = tasks->micro_batch,
                     .tables_apart = tasks->space.backend->is_discrete || tasks->space.max_length,
                     .workspace_bytes = tasks->workspace_bytes,
                     .clips = tasks->graph->shard.clips};
}

bool vf_reserve_tables(vf_plan *plan, vf_table_sizes sizes, vf_error *error);

// Decides which values to hold, which to drop and recompute, and which to offload. Gives `plan` its
// steps, copies and blocks, without offsets in the arena. False without an error if no schedule was
// found within the limits.
bool vf_schedule(vf_plan *plan, const vf_tasks *tasks, vf_limits limits, vf_error *error);

// The bytes that the blocks hold at each step, or only weights' gradients. For vf_free.
int64_t *vf_live_bytes_by_step(const vf_plan *plan, bool gradients, vf_error *error);

// Lets copies run alongside the steps, as far as there is room. Takes copies whose `start` is the
// earliest step that their data allows, and whose `due` is the edge of their block's life.
// Lengthens those lives, by at most `window_bytes` at any step and to a load of at most
// `max_bytes`, and puts the copies in their order.
bool vf_overlap_copies(vf_plan *plan, const vf_graph *graph, int64_t window_bytes,
                       int64_t max_bytes, vf_error *error);

// Keeps the blocks of a scan's body for so many more steps, which can then run side by side.
void vf_delay_reuse(vf_plan *plan, const vf_graph *graph, int steps);

// The second begins with the blocks that are in use for a third of the steps, such as gradients.
typedef enum { VF_LARGEST_FIRST, VF_LASTING_FIRST } vf_placement;

typedef struct {
    int64_t base, ceiling, chunk_bytes;
} vf_address_range;

// Gives every block an offset from the base on, such that blocks in use at one step do not overlap.
// Returns the end of the highest, or -1 with `error` set. Stops at the first above the ceiling.
int64_t vf_place_blocks(vf_block_use *blocks, int count, int steps, vf_address_range range,
                        vf_placement placement, vf_error *error);

// Gives a schedule its workspace and its offsets. False without an error if a block is larger than
// a chunk. A plan that comes to over `max_bytes` is left unfinished.
bool vf_lay_out(vf_plan *plan, const vf_tasks *tasks, vf_placement placement, int64_t max_bytes,
                vf_error *error);
int64_t vf_largest_block(const vf_plan *plan);
