// The fused ops in which each thread works alone.
#include "backend/gpu/fused.h"

_Static_assert(VF_UNARY_SCALE == VF_SCALE && VF_UNARY_LEAKY == VF_LEAKY &&
                   VF_UNARY_TANH == VF_TANH && VF_UNARY_EXP == VF_EXP &&
                   VF_UNARY_SIGMOID == VF_SIGMOID && VF_UNARY_SOFTPLUS == VF_SOFTPLUS &&
                   VF_UNARY_SOFTSIGN == VF_SOFTSIGN && VF_UNARY_SINE == VF_SINE &&
                   VF_UNARY_GELU == VF_GELU && VF_UNARY_EXACT_GELU == VF_EXACT_GELU &&
                   VF_UNARY_SILU == VF_SILU && VF_UNARY_FUNCTIONS == VF_SILU + 1 &&
                   VF_UPDATE_AT == VF_HYPER_UPDATE && VF_DECAY_AT == VF_HYPER_DECAY &&
                   VF_STEP_AT == VF_HYPER_STEP_SIZE &&
                   VF_VARIANCE_AT == VF_HYPER_VARIANCE_CORRECTION &&
                   VF_FOUND_INF_AT == VF_HYPER_FOUND_INF && VF_SQUARES_AT == VF_HYPER_GRAD_SQUARES,
               "the kernels know these by number");

static void set_function(vf_fused_op *op, const vf_call *call) {
    const vf_node *node = call->node;
    op->as.row.value = node->value;
    switch (node->op) {
    case VF_OP_ADD:
        op->kind = VF_FUSED_ADD;
        break;
    case VF_OP_AFFINE:
        op->kind = VF_FUSED_AFFINE;
        for (int i = 1; i <= 2; i++)
            op->mode |= call->in[i].shape.clips < call->out[0].shape.clips ? VF_SHARED(i) : 0;
        break;
    case VF_OP_UNARY:
    case VF_OP_UNARY_GRAD:
        op->kind = node->op == VF_OP_UNARY ? VF_FUSED_UNARY : VF_FUSED_UNARY_GRAD;
        op->mode = (unsigned char)node->unary.function;
        op->as.row.value = node->unary.value;
        break;
    case VF_OP_DISTANCE_GRAD:
        op->kind = VF_FUSED_DISTANCE_GRAD;
        op->mode = node->distance.squared;
        op->as.row =
            (vf_row_arguments){node->distance.scale, node->distance.slope, node->distance.target};
        break;
    default:
        op->kind = call->in[0].shape.channels ? VF_FUSED_ASSIGN : VF_FUSED_FILL;
    }
}

bool vf_fuse_map(vf_queue *queue, const vf_call *call, vf_error *error) {
    vf_queued_op q = vf_fused_op_for(call, VF_FUSED_FILL, call->out[0].shape);
    set_function(&q.op, call);
    return vf_enqueue(queue, &q, error);
}

// A CONV_TRANSPOSE from one channel.
bool vf_fuse_outer_product(vf_queue *queue, const vf_call *call, vf_error *error) {
    vf_queued_op q = vf_fused_op_for(call, VF_FUSED_AFFINE, call->out[0].shape);
    q.op.mode = VF_ONE_COLUMN | VF_SHARED(1);
    q.operands[2] = call->in[VF_CONV_ADDEND];
    q.operands[VF_CONV_ADDEND] = (vf_view){0};
    return vf_enqueue(queue, &q, error);
}

vf_adam_arguments vf_adam_arguments_of(const vf_adam_settings *adam) {
    return (vf_adam_arguments){(float)adam->beta1,   (float)(1 - adam->beta1),
                               (float)adam->beta2,   (float)(1 - adam->beta2),
                               (float)adam->epsilon, adam->clamp,
                               adam->max_norm,       adam->coupled_decay};
}

// The hyperparameters become operand 4. Moments change where they are.
bool vf_fuse_update(vf_queue *queue, const vf_call *call, vf_error *error) {
    enum { MOMENTS = 1 << 1 | 1 << 2, HYPER = 4 };
    const vf_node *node = call->node;
    vf_queued_op q = vf_fused_op_for(call, VF_FUSED_ADAMW, call->out[0].shape);
    if (node->op == VF_OP_ADAMW) {
        bool commits = call->out[1].shape.channels > 0;
        q.op.as.adam = vf_adam_arguments_of(&node->adam);
        q.op.mode = (unsigned char)(2 * node->adam.group + commits);
        q.written |= commits ? MOMENTS : 0;
        return vf_enqueue(queue, &q, error);
    }
    bool averages = node->op == VF_OP_EMA_UPDATE;
    int hyper = averages ? 2 : 1;
    q.op.kind = averages ? VF_FUSED_EMA : VF_FUSED_ASSIGN;
    q.op.mode = node->ema.keeps_max;
    q.op.as.row.value = node->ema.rate;
    q.operands[HYPER] = call->in[hyper];
    q.operands[hyper] = (vf_view){0};
    return vf_enqueue(queue, &q, error);
}

bool vf_fuse_window(vf_queue *queue, const vf_call *call, vf_error *error) {
    vf_window_settings w = call->node->window;
    vf_shape x = call->in[0].shape;
    vf_queued_op q = vf_fused_op_for(call, VF_FUSED_WINDOW, call->out[0].shape);
    q.op.as.row = (vf_row_arguments){
        .row = w.row, .channel = w.channel, .other_rows = (int)x.rows, .other_width = x.channels};
    q.op.is_aligned &= x.channels % VF_QUAD == 0 && w.channel % VF_QUAD == 0;
    q.shifted = w.row != 0;
    return vf_enqueue(queue, &q, error);
}

// Operand 1 is added to what operand 0 gives, so the input that names rows moves aside.
static void move_indices(vf_queued_op *q) {
    q->operands[VF_ROW_INDICES] = q->operands[1];
    q->operands[1] = (vf_view){0};
}

bool vf_fuse_gather(vf_queue *queue, const vf_call *call, vf_error *error) {
    vf_queued_op q = vf_fused_op_for(call, VF_FUSED_GATHER, call->out[0].shape);
    q.clips = call->out[0].shape;
    q.other_clips = call->in[0].shape;
    q.op.mode = !q.other_clips.clips;
    move_indices(&q);
    q.shifted = 1 << 0;
    return vf_enqueue(queue, &q, error);
}

static vf_clip_arguments clip_arguments(vf_dropout_settings dropout, vf_slice_settings slice,
                                        int first_clip) {
    vf_mask mask = vf_mask_of(dropout, first_clip);
    return (vf_clip_arguments){dropout.key,         first_clip,   mask.threshold, mask.scale,
                               slice.per_iteration, slice.number, slice.shift};
}

bool vf_fuse_slice(vf_queue *queue, const vf_call *call, vf_error *error) {
    bool adds = call->node->op != VF_OP_SLICE;
    vf_shape part = (adds ? call->in : call->out)->shape;
    vf_queued_op q = vf_fused_op_for(call, VF_FUSED_SLICE, part);
    q.op.mode = adds;
    q.op.as.clip = clip_arguments((vf_dropout_settings){0}, call->node->slice, 0);
    q.clips = part;
    q.other_clips = (adds ? call->out : call->in)->shape;
    move_indices(&q);
    q.shifted = 1 << 0 | 1 << VF_ROW_INDICES;
    if (adds) {
        q.operands[1] = call->in[0];
        q.operands[0] = call->out[0];
        q.shifted |= 1 << VF_RESULT;
    }
    return vf_enqueue(queue, &q, error);
}

bool vf_fuse_mask(vf_queue *queue, const vf_call *call, vf_error *error) {
    vf_shape x = call->in[0].shape;
    vf_queued_op q =
        call->node->op == VF_OP_DROPOUT
            ? vf_fused_op_for(call, VF_FUSED_DROPOUT, x)
            : vf_fused_op_for(call, VF_FUSED_GATE, vf_with_channels(x, x.channels / 2));
    q.op.as.clip = clip_arguments(call->node->dropout, (vf_slice_settings){0}, x.first_clip);
    q.clips = x;
    return vf_enqueue(queue, &q, error);
}

bool vf_fuse_lstm_cell(vf_queue *queue, const vf_call *call, vf_error *error) {
    const vf_lstm_cell_settings *settings = &call->node->lstm_cell;
    vf_shape last = call->in[1].shape;
    vf_queued_op q =
        vf_fused_op_for(call, VF_FUSED_LSTM_CELL, vf_with_channels(last, last.channels / 2));
    q.op.as.clip = clip_arguments(settings->dropout, settings->slice, last.first_clip);
    q.operands[VF_SECOND_RESULT] = call->out[1];
    q.written |= 1 << VF_SECOND_RESULT;
    return vf_enqueue(queue, &q, error);
}
