// Which calls the kernel `fused` takes, and how their rows are shared among groups of threads.
#include "backend/gpu/fused.h"

#include "backend/gpu/convolve.h"
#include "backend/gpu/tiles.h"

enum {
    // A group takes a quad for each thread, or of a large tensor all that they can load at once.
    FEW_ELEMENTS = VF_GROUP_THREADS * VF_QUAD,
    MANY_ELEMENTS = VF_LOADS_AHEAD * FEW_ELEMENTS,
    BUSY_GROUPS = 256, // that a large card runs at once
    // Beyond these, one group takes longer over a clip than a launch on the whole card would.
    MAX_CLIP_ELEMENTS = 1 << 15,
    MAX_CLIP_TERMS = 1 << 17,
};

static bool is_within(const vf_call *call, vf_shape shape, int64_t elements) {
    return call->node->iterations && vf_matrix_rows(shape) * shape.channels <= elements;
}

bool vf_goes_by_clip(const vf_call *call, vf_shape shape) {
    return shape.clips && is_within(call, shape, MAX_CLIP_ELEMENTS);
}

void vf_divide_by_clip(vf_queued_op *q, vf_shape own) {
    q->op.by_clip = true;
    q->groups = own.clips;
    q->clips = own;
}

vf_queued_op vf_fused_op_for(const vf_call *call, int kind, vf_shape own) {
    int64_t each =
        vf_clamp(vf_ceil_div(vf_elements(own), BUSY_GROUPS), FEW_ELEMENTS, MANY_ELEMENTS);
    int64_t group_rows = vf_min(vf_ceil_div(each, own.channels), MANY_ELEMENTS / own.channels);
    vf_queued_op q = {.op = {.kind = (unsigned char)kind,
                             .rows = (int)own.rows,
                             .width = own.channels,
                             .is_aligned = own.channels % VF_QUAD == 0,
                             .across = 1},
                      .groups = (int)vf_ceil_div(own.rows, vf_max(group_rows, 1)),
                      .written = 1U << VF_RESULT};
    memcpy(q.operands, call->in, sizeof call->in);
    q.operands[VF_RESULT] = call->out[0];
    if (vf_goes_by_clip(call, own))
        vf_divide_by_clip(&q, own);
    return q;
}

static bool has_one_row_each(vf_shape shape) {
    return shape.clips && shape.rows == shape.clips;
}

static bool is_bare_product(const vf_call *call) {
    const vf_conv_settings *c = &call->node->conv;
    bool is_bare = vf_is_linear_layer(c->geometry) && c->slope == 1 && c->gate_slope == 1 &&
                   !call->in[VF_CONV_BIAS].shape.channels && !call->in[VF_CONV_GATE].shape.channels;
    for (int i = 0; i < VF_WORKSPACE; i++)
        is_bare = is_bare && vf_shape_at(call, i).type == VF_F32;
    return is_bare;
}

// A scan's layers in which one factor is a vector, such as attention's query and its energies.
static vf_fusion *layer_fusion(const vf_call *call) {
    if (!call->node->iterations || !is_bare_product(call))
        return NULL;
    vf_op op = call->node->op;
    vf_shape weight = op == VF_OP_CONV_WGRAD ? call->out[0].shape : call->in[VF_CONV_WEIGHT].shape;
    vf_shape wide = vf_shape_at(call, vf_convolution_sides(call).wide);
    if (weight.rows == 1 && !vf_rounds(call->node) && is_within(call, wide, MAX_CLIP_TERMS))
        return op == VF_OP_CONV             ? vf_fuse_matrix_vector
               : op == VF_OP_CONV_TRANSPOSE ? vf_fuse_outer_product
                                            : vf_fuse_column_sum;
    if (op == VF_OP_CONV_WGRAD || !has_one_row_each(call->in[0].shape) ||
        !is_within(call, weight, MAX_CLIP_TERMS))
        return NULL;
    return op == VF_OP_CONV ? vf_fuse_matrix_vector : vf_fuse_vector_matrix;
}

static vf_fusion *bmm_fusion(const vf_call *call) {
    vf_shape a = call->in[0].shape, b = call->in[1].shape;
    if (call->node->form == VF_A_TRANSPOSED_B && a.channels == 1)
        return is_within(call, b, MAX_CLIP_TERMS) ? vf_fuse_vector_matrix : NULL;
    if (call->node->form == VF_A_B_TRANSPOSED && has_one_row_each(b))
        return is_within(call, a, MAX_CLIP_TERMS) ? vf_fuse_matrix_vector : NULL;
    return NULL;
}

vf_fusion *vf_fusion_for(const vf_call *call) {
    vf_shape x = call->in[0].shape;
    switch (call->node->op) {
    case VF_OP_FILL:
    case VF_OP_ACCUMULATOR:
    case VF_OP_SCAN:
    case VF_OP_CAST:
    case VF_OP_ADD:
    case VF_OP_AFFINE:
    case VF_OP_UNARY:
    case VF_OP_UNARY_GRAD:
    case VF_OP_DISTANCE_GRAD:
        return vf_fuse_map;
    case VF_OP_COPY:
    case VF_OP_RESHAPE:
        return x.type != call->out[0].shape.type ? vf_fuse_map : NULL;
    case VF_OP_ASSIGN:
    case VF_OP_EMA_UPDATE:
    case VF_OP_ADAMW:
        return vf_is_quantized(call->in[1].shape) ? NULL : vf_fuse_update;
    case VF_OP_WINDOW:
        return vf_fuse_window;
    case VF_OP_GATHER:
        return vf_fuse_gather;
    case VF_OP_SLICE:
    case VF_OP_SLICE_ADD:
    case VF_OP_SCAN_END:
        return vf_fuse_slice;
    case VF_OP_DROPOUT:
    case VF_OP_GATE:
    case VF_OP_GATE_GRAD:
        return vf_fuse_mask;
    case VF_OP_LSTM_CELL:
    case VF_OP_LSTM_CELL_GRAD:
        return vf_fuse_lstm_cell;
    case VF_OP_LAYER_NORM:
    case VF_OP_LAYER_NORM_GRAD:
    case VF_OP_WEIGHT_NORM:
    case VF_OP_WEIGHT_NORM_GRAD:
        return vf_fuse_row_norm;
    case VF_OP_POWER_ITERATION:
        return vf_fuse_power_iteration;
    case VF_OP_COLUMN_SUM:
        return vf_fuse_column_sum;
    case VF_OP_DISTANCE:
        return vf_fuse_distance;
    case VF_OP_CHECK_FINITE:
        return vf_fuse_check_finite;
    case VF_OP_SCATTER:
        return !call->in[1].shape.channels && vf_goes_by_clip(call, x) ? vf_fuse_vector_matrix
                                                                       : NULL;
    case VF_OP_SOFTMAX:
    case VF_OP_SOFTMAX_GRAD:
        return x.channels == 1 && vf_goes_by_clip(call, x) ? vf_fuse_softmax : NULL;
    case VF_OP_BMM:
        return bmm_fusion(call);
    default:
        return vf_is_convolution(call->node) ? layer_fusion(call) : NULL;
    }
}

// A scan's ops are all cut alike, so that they can still form chains.
static bool lists_clips(const vf_call *call, vf_fusion *fusion) {
    bool tells_clips_apart =
        fusion == vf_fuse_gather || fusion == vf_fuse_slice || fusion == vf_fuse_mask;
    bool is_ragged = false;
    for (int i = 0; tells_clips_apart && i < VF_WORKSPACE; i++)
        is_ragged |= vf_shape_at(call, i).clips && !vf_is_even(vf_shape_at(call, i));
    return is_ragged || call->node->iterations;
}

bool vf_fuse(vf_queue *queue, const vf_call *call, vf_fusion *fusion, vf_error *error) {
    int all = (int)vf_max(vf_max(call->in[0].shape.clips, call->out[0].shape.clips), 1);
    int most = lists_clips(call, fusion) ? VF_LAUNCH_CLIPS : all;
    for (int first = 0, clips = 0; first < all; first += clips) {
        clips = (int)vf_min(all - first, most);
        vf_call part = vf_call_slice(call, first, clips);
        while (!vf_has_countable_elements(&part)) {
            if (clips == 1)
                return vf_require_countable_clips(&part, error);
            part = vf_call_slice(call, first, clips /= 2);
        }
        if (!fusion(queue, &part, error))
            return false;
    }
    return true;
}
