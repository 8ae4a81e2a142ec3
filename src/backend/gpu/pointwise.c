// Ops that have a thread for each element.
#include "backend/gpu/ops.h"

_Static_assert(VF_MAP_SCALE == VF_SCALE && VF_MAP_LEAKY == VF_LEAKY && VF_MAP_TANH == VF_TANH &&
                   VF_MAP_EXP == VF_EXP && VF_MAP_SIGMOID == VF_SIGMOID &&
                   VF_MAP_SOFTPLUS == VF_SOFTPLUS && VF_MAP_SOFTSIGN == VF_SOFTSIGN &&
                   VF_MAP_SINE == VF_SINE && VF_MAP_GELU == VF_GELU &&
                   VF_UPDATE_AT == VF_RATE_UPDATE && VF_DECAY_AT == VF_RATE_DECAY &&
                   VF_STEP_AT == VF_RATE_STEP && VF_VARIANCE_AT == VF_RATE_VARIANCE &&
                   VF_VETO_AT == VF_RATE_VETO && VF_SQUARES_AT == VF_RATE_SQUARES,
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
    case VF_OP_MAP:
    case VF_OP_MAP_GRAD:
        a->mode = (int)node->map.function;
        a->value = node->map.value;
        return node->op == VF_OP_MAP ? VF_KERNEL_map : VF_KERNEL_map_grad;
    case VF_OP_MAGNITUDE:
        return VF_KERNEL_magnitude;
    case VF_OP_MAGNITUDE_GRAD:
        a->count /= 2;
        a->width /= 2;
        return VF_KERNEL_magnitude_grad;
    case VF_OP_ADAMW:
        a->beta1 = (float)node->adam.beta1;
        a->rest1 = (float)(1 - node->adam.beta1);
        a->beta2 = (float)node->adam.beta2;
        a->rest2 = (float)(1 - node->adam.beta2);
        a->value = (float)node->adam.epsilon;
        a->bound = node->adam.clamp;
        a->most_norm = node->adam.most_norm;
        a->norm_epsilon = VF_NORM_EPSILON;
        a->coupled_decay = node->adam.coupled_decay;
        a->weight_group = node->adam.group;
        return VF_KERNEL_adamw;
    case VF_OP_FOLLOW:
        a->mode = node->follow.peaks;
        a->value = node->follow.share;
        return VF_KERNEL_follow;
    case VF_OP_CAST:
        a->slope = 1;
        return VF_KERNEL_cast;
    case VF_OP_STORE:
        return VF_KERNEL_store;
    default:
        return VF_KERNEL_fill;
    }
}

bool vf_gpu_elementwise(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    vf_kernel_id kernel = elementwise(call, &launch.arguments);
    vf_shape moments = call->in[1].shape;
    if (vf_is_coded(moments))
        return vf_launch_groups(device, &launch, VF_KERNEL_coded_update,
                                moments.rows * vf_row_blocks(moments), 1, 1, error);
    return vf_launch_elements(device, &launch, kernel, launch.arguments.count, error);
}

bool vf_gpu_copy(vf_device *device, const vf_call *call, vf_error *error) {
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

bool vf_gpu_mask(vf_device *device, const vf_call *call, vf_error *error) {
    return vf_for_clips(device, call, (vf_sides){0}, mask_clips, error);
}

static bool frame_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                        vf_error *error) {
    bool forward = call->node->op == VF_OP_FRAMES;
    vf_arguments *a = &launch->arguments;
    a->taps = (forward ? call->out : call->in)[0].shape.channels;
    a->stride = call->node->frames.hop;
    a->padding = call->node->frames.before;
    return vf_launch_clip_elements(device, launch,
                                   forward ? VF_KERNEL_frames : VF_KERNEL_frames_grad,
                                   forward ? a->clips.narrow : a->clips.wide, a->width, error);
}

bool vf_gpu_frames(vf_device *device, const vf_call *call, vf_error *error) {
    vf_sides sides = call->node->op == VF_OP_FRAMES ? (vf_sides){0, VF_FIRST_OUTPUT}
                                                    : (vf_sides){VF_FIRST_OUTPUT, 0};
    return vf_for_clips(device, call, sides, frame_clips, error);
}
