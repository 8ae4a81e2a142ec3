// Ops that have a thread for each element.
#include "backend/gpu/ops.h"

_Static_assert(VF_UNARY_SCALE == VF_SCALE && VF_UNARY_LEAKY == VF_LEAKY &&
                   VF_UNARY_TANH == VF_TANH && VF_UNARY_EXP == VF_EXP &&
                   VF_UNARY_SIGMOID == VF_SIGMOID && VF_UNARY_SOFTPLUS == VF_SOFTPLUS &&
                   VF_UNARY_SOFTSIGN == VF_SOFTSIGN && VF_UNARY_SINE == VF_SINE &&
                   VF_UNARY_GELU == VF_GELU && VF_UNARY_EXACT_GELU == VF_EXACT_GELU &&
                   VF_UPDATE_AT == VF_HYPER_UPDATE && VF_DECAY_AT == VF_HYPER_DECAY &&
                   VF_STEP_AT == VF_HYPER_STEP_SIZE &&
                   VF_VARIANCE_AT == VF_HYPER_VARIANCE_CORRECTION &&
                   VF_FOUND_INF_AT == VF_HYPER_FOUND_INF && VF_SQUARES_AT == VF_HYPER_GRAD_SQUARES,
               "the kernels know these by number");
_Static_assert(VF_CODES_IN_BLOCK == VF_BLOCK_CODES && VF_BLOCK_CODES == VF_GROUP_THREADS,
               "a block of codes has a thread for each");

// Sets the arguments of an op that knows nothing of clips, and returns its kernel.
static vf_kernel_id elementwise(const vf_call *call, vf_arguments *a) {
    const vf_node *node = call->node;
    a->value = node->value;
    switch (node->op) {
    case VF_OP_ADD:
        return VF_KERNEL_add;
    case VF_OP_AFFINE:
        for (int i = 1; i <= 2; i++)
            a->mode |= (call->in[i].shape.rows == 1) << i;
        return VF_KERNEL_affine;
    case VF_OP_WINDOW:
        a->window = (vf_window_arguments){call->in[0].shape.rows, call->in[0].shape.channels,
                                          node->window.row, node->window.channel};
        return VF_KERNEL_window;
    case VF_OP_UNARY:
    case VF_OP_UNARY_GRAD:
        a->mode = (int)node->unary.function;
        a->value = node->unary.value;
        return node->op == VF_OP_UNARY ? VF_KERNEL_unary : VF_KERNEL_unary_grad;
    case VF_OP_MAGNITUDE:
        return VF_KERNEL_magnitude;
    case VF_OP_MAGNITUDE_GRAD:
        a->count /= 2;
        a->width /= 2;
        return VF_KERNEL_magnitude_grad;
    case VF_OP_SPLINE:
    case VF_OP_SPLINE_GRAD:
        a->count = call->in[0].shape.rows;
        a->mode = node->spline.inverts;
        a->value = node->spline.scale;
        return VF_KERNEL_spline;
    case VF_OP_ADAMW:
        a->beta1 = (float)node->adam.beta1;
        a->rest1 = (float)(1 - node->adam.beta1);
        a->beta2 = (float)node->adam.beta2;
        a->rest2 = (float)(1 - node->adam.beta2);
        a->value = (float)node->adam.epsilon;
        a->bound = node->adam.clamp;
        a->max_norm = node->adam.max_norm;
        a->norm_epsilon = VF_NORM_EPSILON;
        a->coupled_decay = node->adam.coupled_decay;
        a->weight_group = node->adam.group;
        return VF_KERNEL_adamw;
    case VF_OP_EMA_UPDATE:
        a->mode = node->ema.keeps_max;
        a->value = node->ema.rate;
        return VF_KERNEL_ema_update;
    case VF_OP_CAST:
        a->slope = 1;
        return VF_KERNEL_cast;
    case VF_OP_ASSIGN:
        return VF_KERNEL_assign;
    default:
        return VF_KERNEL_fill;
    }
}

static bool run_elementwise(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    vf_kernel_id kernel = elementwise(call, &launch.arguments);
    vf_shape moments = call->in[1].shape;
    if (vf_is_quantized(moments))
        return vf_launch_groups(device, &launch, VF_KERNEL_quantized_update,
                                moments.rows * vf_row_blocks(moments), 1, 1, error);
    return vf_launch_elements(device, &launch, kernel, launch.arguments.count, error);
}

static bool run_copy(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    vf_pointer from = vf_operand(&launch, 0), to = vf_operand(&launch, VF_FIRST_OUTPUT);
    return (from.buffer == to.buffer && from.offset == to.offset) ||
           device->driver->copy(device->gpu, to, from, vf_shape_bytes(call->out[0].shape), error);
}

static bool mask_clips(vf_device *device, const vf_call *call, vf_launch *launch, vf_error *error) {
    vf_shape x = call->in[0].shape;
    bool gates = call->node->op != VF_OP_DROPOUT;
    vf_arguments *a = &launch->arguments;
    a->width = gates ? x.channels / 2 : x.channels;
    vf_set_masks(launch, call->node->dropout, x.first_clip);
    return vf_launch_clip_elements(device, launch, gates ? VF_KERNEL_gate : VF_KERNEL_dropout,
                                   a->clips.wide, a->width, error);
}

static bool frame_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                        vf_error *error) {
    bool forward = call->node->op == VF_OP_UNFOLD;
    vf_arguments *a = &launch->arguments;
    a->kernel_size = (forward ? call->out : call->in)[0].shape.channels;
    a->stride = call->node->unfold.hop;
    a->padding = call->node->unfold.before;
    return vf_launch_clip_elements(device, launch,
                                   forward ? VF_KERNEL_unfold : VF_KERNEL_unfold_grad,
                                   forward ? a->clips.narrow : a->clips.wide, a->width, error);
}

static bool run_unfold(vf_device *device, const vf_call *call, vf_error *error) {
    vf_sides sides = call->node->op == VF_OP_UNFOLD ? (vf_sides){0, VF_FIRST_OUTPUT}
                                                    : (vf_sides){VF_FIRST_OUTPUT, 0};
    return vf_for_clips(device, call, sides, frame_clips, error);
}

const vf_gpu_op vf_gpu_elementwise = {.run = run_elementwise};
const vf_gpu_op vf_gpu_copy = {.run = run_copy};
const vf_gpu_op vf_gpu_mask = {.run_clips = mask_clips};
const vf_gpu_op vf_gpu_unfold = {.run = run_unfold};
