// The third stage of planning: offsets.
#ifndef VF_PLAN_PLACE_H
#define VF_PLAN_PLACE_H

#include "plan/plan.h"

// Gives every block an offset from `base` on, such that blocks in use at one step do not overlap.
// Returns the end of the highest, or -1 with `error` set.
int64_t vf_place_blocks(vf_block_use *blocks, int count, int steps, int64_t base,
                        int64_t chunk_bytes, vf_error *error);

#endif
