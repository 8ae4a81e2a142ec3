// For the op_*.c files, each of which keeps its ops' shape rules, gradients, costs and reference
// code together.
#pragma once

#include "base/numbers.h"
#include "graph/autograd.h"
#include "graph/ops.h"

// The last node, if it made `x` and nothing has read that; otherwise null. An op may then emit a
// copy of it with itself fused in. The plain node is pruned, unless something reads it later.
static inline const vf_node *vf_fresh_producer_of(const vf_graph *graph, vf_tensor x) {
    const vf_tensor_info *info = vf_info_of(graph, x);
    return !info->read && info->producer == graph->nodes.count - 1 ? vf_producer_of(graph, x)
                                                                   : NULL;
}

// If a leaky ReLU made `*x`, replaces `*x` by its input and returns its slope; otherwise 1. An op
// that applies the slope as it reads spares the ReLU's output its memory and its time.
float vf_absorb_leaky(const vf_graph *graph, vf_tensor *x);

// These follow the iteration of the open scan, if the slice moves with it.
vf_tensor vf_slice(vf_graph *graph, vf_tensor x, vf_slice_settings slice, vf_shape rows);
void vf_slice_add(vf_graph *graph, vf_tensor accumulator, vf_slice_settings slice, vf_tensor y);

// The nodes between these two are a scan's body. Its iteration changes by `step` each time.
void vf_open_scan(vf_graph *graph, int iterations, int first_iteration);
void vf_close_scan(vf_graph *graph, int step);
