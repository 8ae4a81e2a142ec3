// Holds small ops back, so that one launch of the kernel `fused` runs many of them.
//
// The queue is a few launches that are being filled. An op joins the first that does not come
// before anything it depends on, which is told from the addresses that both use. It shares a launch
// with such an op only if each group of threads would then depend on nothing but its own work.
// No result depends on which ops happen to share a launch.
#pragma once

#include "backend/gpu/launch.h"

// The start of a plan's workspace holds the parts of sums whose last step is still queued.
enum { VF_MAX_PART_FLOATS = 1 << 16, VF_QUEUE_WORKSPACE_BYTES = 1 << 20 };

typedef struct {
    vf_fused_op op; // but for what the other fields give
    int groups;     // that it asks for
    vf_view operands[VF_FUSED_OPERANDS];
    unsigned written; // a bit for each operand
    unsigned shifted; // and for each whose rows are not taken in step with the op's own
    bool has_parts;   // each group sums its rows, so their number cannot change
    // Shapes whose clips the op tells apart. Each may be zeroed.
    vf_shape clips, other_clips;
} vf_queued_op;

typedef struct vf_queue vf_queue;

// For vf_free.
vf_queue *vf_queue_open(vf_device *device, vf_error *error);

bool vf_enqueue(vf_queue *queue, const vf_queued_op *op, vf_error *error);
// Room in the call's workspace, for at most VF_MAX_PART_FLOATS.
vf_view vf_room_for_parts(vf_queue *queue, const vf_call *call, int parts, int width);

// Launches all that is queued, or all that must come before a call which is not.
bool vf_flush(vf_queue *queue, vf_error *error);
bool vf_flush_before(vf_queue *queue, const vf_call *call, vf_error *error);
