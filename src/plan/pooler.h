// Adds the other ranks' terms to a plan's sums, on a thread of its own, while the steps run.
#ifndef VF_PLAN_POOLER_H
#define VF_PLAN_POOLER_H

#include "plan/arena.h"

// What a pooler holds on the host, its thread's stack included.
#define VF_POOLER_BYTES (VF_PIECE_BYTES + 256 * VF_KIB)

// For all ranks at once. Their devices add up among themselves, if every one has a bridge.
vf_pooler *vf_pooler_start(const vf_arena *arena, vf_error *error);
void vf_pooler_stop(vf_pooler *pooler); // accepts null

bool vf_pooler_has_bridge(const vf_pooler *pooler);
// What was wrong with this rank's; "" if nothing was, or it has none.
const char *vf_bridge_fault(const vf_pooler *pooler);

// All ranks must make these two calls in one order. The second waits for the oldest sum.
bool vf_pool_begin(const vf_arena *arena, int64_t offset, int64_t floats, vf_error *error);
bool vf_pool_await(const vf_arena *arena, vf_error *error);
// Returns once the thread, if there is one, is idle. It is due even after a failure.
void vf_pools_end(const vf_arena *arena);

#endif
