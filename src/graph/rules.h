// For the op_*.c files, each of which keeps its ops' shape rules, gradients, costs and reference
// code together.
#ifndef VF_GRAPH_RULES_H
#define VF_GRAPH_RULES_H

#include "base/numbers.h"
#include "graph/ops.h"
#include "graph/tape.h"

extern const vf_op_info vf_input_op, vf_output_op, vf_fill_op, vf_sum_op, vf_copy_op, vf_cast_op;
extern const vf_op_info vf_pool_op, vf_pooled_op;
extern const vf_op_info vf_reshape_op, vf_window_op, vf_gather_op, vf_scatter_op, vf_scatter_sum_op;
extern const vf_op_info vf_ramp_op, vf_take_op, vf_put_op, vf_scan_op, vf_scan_end_op;
extern const vf_op_info vf_cell_op, vf_cell_grad_op;
extern const vf_op_info vf_product_op, vf_softmax_op, vf_softmax_grad_op;
extern const vf_op_info vf_add_op, vf_map_op, vf_map_grad_op, vf_affine_op;
extern const vf_op_info vf_dropout_op, vf_gate_op, vf_gate_grad_op;
extern const vf_op_info vf_standardise_op, vf_standardise_grad_op;
extern const vf_op_info vf_group_standardise_op, vf_group_standardise_grad_op;
extern const vf_op_info vf_cross_entropy_op, vf_cross_entropy_grad_op, vf_argmax_op;
extern const vf_op_info vf_attention_op, vf_attention_grad_op, vf_align_op;
extern const vf_op_info vf_conv_op, vf_deconv_op, vf_kernel_grad_op, vf_column_sum_op;
extern const vf_op_info vf_frames_op, vf_frames_grad_op, vf_magnitude_op, vf_magnitude_grad_op;
extern const vf_op_info vf_distance_op, vf_distance_grad_op;
extern const vf_op_info vf_weight_norm_op, vf_weight_norm_grad_op, vf_power_iteration_op;
extern const vf_op_info vf_spectral_norm_op, vf_spectral_norm_grad_op, vf_invert_op;
extern const vf_op_info vf_veto_op, vf_adamw_op, vf_follow_op, vf_store_op;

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

// These follow the turn of the open scan, if the piece moves with it.
vf_tensor vf_take(vf_graph *graph, vf_tensor x, vf_piece piece, vf_shape rows);
void vf_put(vf_graph *graph, vf_tensor sheet, vf_piece piece, vf_tensor y);

// Zeros, of a shared or a batched shape. A `lasting` one is made once, before the open scan.
vf_tensor vf_new_sum(vf_graph *graph, vf_shape shape, bool lasting);

// The nodes between these two are a scan's body. Its turn changes by `step` each time.
void vf_open_scan(vf_graph *graph, int turns, int first_turn);
void vf_close_scan(vf_graph *graph, int step);
// Passes gradients back through the scan that ends with node `end`. Returns its first node.
int vf_pull_scan(vf_tape *tape, int end);

// Makes the products and activations of an ended graph bf16, if it asks for that, and gives frozen
// weights their true type.
void vf_settle_types(vf_graph *graph);
// Has every sum over the batch pooled with the other ranks before it is read.
void vf_insert_pooling(vf_graph *graph);

// For those two passes, which list an ended graph's nodes anew. The first empties the list, and
// returns what it held, for vf_free.
vf_node *vf_unlist_nodes(vf_graph *graph, int *count);
void vf_relist(vf_graph *graph, vf_node node);

#endif
