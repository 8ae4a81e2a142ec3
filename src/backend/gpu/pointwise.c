// Ops with kernels of their own that have a thread for each element.
#include "backend/gpu/fused.h"
#include "backend/gpu/ops.h"

_Static_assert(VF_CODES_IN_BLOCK == VF_BLOCK_CODES && VF_BLOCK_CODES == VF_GROUP_THREADS,
               "a block of codes has a thread for each");

// Sets the arguments of an op that knows nothing of clips, and returns its kernel.
static vf_kernel_id elementwise(const vf_call *call, vf_arguments *a) {
    const vf_node *node = call->node;
    a->value = node->value;
    switch (node->op) {
    case VF_OP_MAGNITUDE:
        return VF_KERNEL_magnitude;
    case VF_OP_MAGNITUDE_GRAD:
        a->count /= 2;
        a->width /= 2;
        return VF_KERNEL_magnitude_grad;
    default:
        a->count = call->in[0].shape.rows;
        a->mode = node->spline.inverts;
        a->value = node->spline.scale;
        return VF_KERNEL_spline;
    }
}

static bool run_elementwise(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    vf_kernel_id kernel = elementwise(call, &launch.arguments);
    return vf_launch_elements(device, &launch, kernel, launch.arguments.count, error);
}

static bool run_quantized_update(vf_device *device, const vf_call *call, vf_error *error) {
    const vf_node *node = call->node;
    vf_launch launch = vf_launch_for(call);
    vf_arguments *a = &launch.arguments;
    if (node->op == VF_OP_ADAMW) {
        a->adam = vf_adam_arguments_of(&node->adam);
        a->mode = node->adam.group;
    } else {
        a->mode = node->ema.keeps_max;
        a->value = node->ema.rate;
    }
    vf_shape moments = call->in[1].shape;
    return vf_launch_groups(device, &launch, VF_KERNEL_quantized_update,
                            moments.rows * vf_row_blocks(moments), 1, 1, error);
}

static bool run_copy(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    vf_pointer from = vf_operand(&launch, 0), to = vf_operand(&launch, VF_FIRST_OUTPUT);
    return device->driver->copy(device->gpu, to, from, vf_shape_bytes(call->out[0].shape), error);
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

static bool rotate_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                         vf_error *error) {
    vf_arguments *a = &launch->arguments;
    a->wides = call->node->depth;
    a->parts = call->in[1].shape.channels;
    return vf_launch_clip_elements(device, launch, VF_KERNEL_rotary, a->clips.wide, a->width,
                                   error);
}

static bool convolve_frames(vf_device *device, const vf_call *call, vf_launch *launch,
                            vf_error *error) {
    vf_arguments *a = &launch->arguments;
    a->wides = call->in[0].shape.channels;
    a->kernel_size = call->node->variable_conv.taps;
    a->stride = call->node->variable_conv.hop;
    return vf_launch_clip_elements(device, launch, VF_KERNEL_variable_conv, a->clips.wide, a->width,
                                   error);
}

const vf_gpu_op vf_gpu_elementwise = {.run = run_elementwise};
const vf_gpu_op vf_gpu_copy = {.run = run_copy};
const vf_gpu_op vf_gpu_quantized_update = {.run = run_quantized_update};
const vf_gpu_op vf_gpu_unfold = {.run = run_unfold};
const vf_gpu_op vf_gpu_rotary = {.run_clips = rotate_clips};
const vf_gpu_op vf_gpu_variable_conv = {.run_clips = convolve_frames, .sides = {0, 1}};
