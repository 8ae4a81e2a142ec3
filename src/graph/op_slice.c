// Taking a slice of each clip's rows, and adding one to an accumulator. Each is the other's
// gradient.
#include "graph/rules.h"

static vf_tensor iteration_for(const vf_graph *graph, vf_slice_settings slice) {
    return slice.per_iteration ? graph->iteration : VF_NONE;
}

vf_tensor vf_slice(vf_graph *graph, vf_tensor x, vf_slice_settings slice, vf_shape rows) {
    vf_shape from = vf_shape_of(graph, x);
    vf_require(graph, VF_OP_SLICE, from.clips && rows.clips, "it takes rows of clips");
    return vf_emit(graph,
                   (vf_node){VF_OP_SLICE, .in = {x, iteration_for(graph, slice)}, .slice = slice},
                   vf_with_channels(rows, from.channels));
}

void vf_slice_add(vf_graph *graph, vf_tensor accumulator, vf_slice_settings slice, vf_tensor y) {
    vf_shape to = vf_shape_of(graph, accumulator);
    if (vf_require(graph, VF_OP_SLICE_ADD,
                   to.clips && to.channels == vf_shape_of(graph, y).channels,
                   "it adds rows to an accumulator of their width"))
        vf_append(graph, (vf_node){VF_OP_SLICE_ADD,
                                   {y, iteration_for(graph, slice)},
                                   {accumulator},
                                   .slice = slice});
}

vf_tensor vf_slice_rows(vf_graph *graph, vf_tensor x, int first, vf_shape like) {
    return vf_slice(graph, x, (vf_slice_settings){.shift = first}, like);
}

vf_tensor vf_pad(vf_graph *graph, vf_tensor x) {
    return vf_slice_rows(graph, x, 0,
                         vf_even_shape(graph, vf_longest_clip(vf_shape_of(graph, x)), 1));
}

static void move_slices(const vf_operands *o) {
    bool takes = o->node->op == VF_OP_SLICE;
    for (int clip = 0; clip < o->in[0].shape.clips; clip++) {
        vf_array whole = vf_clip_of(takes ? o->in[0] : o->out[0], clip);
        vf_array part = vf_clip_of(takes ? o->out[0] : o->in[0], clip);
        int64_t start =
            vf_slice_start(o->node->slice, vf_clip_of(o->in[1], clip).data, part.shape.rows);
        for (int64_t i = 0; i < vf_elements(part.shape); i++) {
            int64_t at = start * part.shape.channels + i;
            bool inside = at >= 0 && at < vf_elements(whole.shape);
            if (takes)
                part.data[i] = inside ? whole.data[at] : 0;
            else if (inside)
                whole.data[at] += part.data[i];
        }
    }
}

// Outside a scan the gradient is the opposite slice, which unlike an accumulator can be recomputed.
static void slice_gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_graph *graph = autograd->graph;
    vf_tensor x = node->in[0];
    if (graph->iteration)
        vf_slice_add(graph, vf_grad_accumulator(autograd, x), node->slice, dy);
    else
        vf_accumulate_grad(autograd, x,
                           vf_slice_rows(graph, dy, -node->slice.shift, vf_shape_of(graph, x)));
}

static void slice_add_gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_tensor y = node->in[0];
    if (vf_requires_grad(autograd, y))
        vf_accumulate_grad(
            autograd, y,
            vf_slice(autograd->graph, dy, node->slice, vf_shape_of(autograd->graph, y)));
}

const vf_op_info vf_slice_op = {move_slices, .gradient = slice_gradient};
const vf_op_info vf_slice_add_op = {move_slices, slice_add_gradient, .accumulates = true};
const vf_op_info vf_scan_end_op = {move_slices, .accumulates = true};
