// Convolutions that round to bf16. Their factors are staged in the workspace, some clips at a time:
// as bf16 for a vendor's product that takes it, and otherwise as float32 for the usual kernels. The
// epilogue follows as a pointwise kernel.
#include "backend/gpu/ops.h"

enum { FACTORS = 2 }; // inputs 0 and 1, in all three ops

// The convolution without its ReLUs and its epilogue, with float32 operands.
static vf_call bare_call(const vf_call *call, vf_node *node) {
    *node = (vf_node){call->node->op, .conv = {call->node->conv.geometry, 1, 1}};
    vf_call bare = {node, {call->in[0], call->in[1]}, {call->out[0]}, call->workspace};
    bare.in[0].shape.type = bare.in[1].shape.type = bare.out[0].shape.type = VF_F32;
    return bare;
}

static bool needs_finish(const vf_call *call) {
    bool needs = call->out[0].shape.type == VF_BF16;
    for (int i = FACTORS; i < VF_MAX_INPUTS; i++)
        needs = needs || call->in[i].shape.channels;
    return needs;
}

static vf_address take_room(vf_call *bare, vf_shape shape) {
    vf_address room = bare->workspace;
    bare->workspace.offset +=
        vf_round_up(vf_shape_bytes(shape), VF_STAGE_ALIGNMENT_FLOATS * (int64_t)sizeof(float));
    return room;
}

static bool stage_factors(vf_device *device, const vf_call *call, vf_call *bare, vf_type type,
                          vf_error *error) {
    const vf_conv_settings *settings = &call->node->conv;
    for (int i = 0; i < FACTORS; i++) {
        vf_view from = call->in[i], *to = &bare->in[i];
        float slope = i == 0                               ? settings->slope
                      : call->node->op == VF_OP_CONV_WGRAD ? settings->gate_slope
                                                           : 1;
        *to = (vf_view){vf_with_type(from.shape, type), from.address};
        if (type == VF_BF16 && from.shape.type == VF_BF16 && slope == 1)
            continue;
        to->address = take_room(bare, to->shape);
        vf_launch cast = {.arguments = {.slope = slope}};
        vf_set_typed_operand(&cast, 0, vf_pointer_to(from.address), from.shape.type);
        vf_set_typed_operand(&cast, VF_FIRST_OUTPUT, vf_pointer_to(to->address), type);
        if (!vf_launch_elements(device, &cast, VF_KERNEL_cast, vf_elements(from.shape), error))
            return false;
    }
    return true;
}

static bool multiply(vf_device *device, const vf_call *call, vf_call bare, vf_error *error) {
    if (vf_gpu_suits_bf16_product(device, &bare)) {
        vf_call native = bare;
        if (!stage_factors(device, call, &native, VF_BF16, error))
            return false;
        vf_vendor_outcome outcome = vf_gpu_multiply_bf16(device, &native, error);
        if (outcome != VF_VENDOR_DECLINED)
            return outcome == VF_VENDOR_DONE;
    }
    return stage_factors(device, call, &bare, VF_F32, error) &&
           vf_gpu_convolve(device, &bare, error);
}

static bool convolve_part(vf_device *device, const vf_call *call, vf_error *error) {
    vf_node node;
    vf_call bare = bare_call(call, &node);
    if (!needs_finish(call))
        return multiply(device, call, bare, error);
    bare.out[0].address = take_room(&bare, bare.out[0].shape);
    vf_launch finish = vf_launch_for(call);
    vf_set_operand(&finish, 0, vf_pointer_to(bare.out[0].address));
    finish.arguments.gate_slope = call->node->conv.gate_slope;
    return multiply(device, call, bare, error) &&
           vf_launch_elements(device, &finish, VF_KERNEL_finish, finish.arguments.count, error);
}

// Of both signals: in all, or at most in one clip.
static int64_t signal_floats(const vf_call *call, bool of_one_clip) {
    vf_sides sides = vf_convolution_sides(call);
    vf_shape wide = vf_shape_at(call, sides.wide), narrow = vf_shape_at(call, sides.narrow);
    return of_one_clip
               ? vf_longest_clip(wide) * wide.channels + vf_longest_clip(narrow) * narrow.channels
               : vf_elements(wide) + vf_elements(narrow);
}

static bool run(vf_device *device, const vf_call *call, vf_error *error) {
    if (!call->node->conv.rounds)
        return vf_gpu_convolve(device, call, error);
    for (int first = 0, clips = 0; first < call->in[0].shape.clips; first += clips) {
        clips = call->in[0].shape.clips - first;
        vf_call part = vf_call_slice(call, first, clips);
        while (clips > 1 && signal_floats(&part, false) > VF_STAGING_FLOATS)
            part = vf_call_slice(call, first, --clips);
        if (!convolve_part(device, &part, error))
            return false;
    }
    return true;
}

static int64_t workspace_floats(const vf_device *device, const vf_call *call) {
    if (!call->node->conv.rounds)
        return vf_gpu_convolution_floats(device, call);
    vf_node node;
    vf_call bare = bare_call(call, &node);
    int64_t signals =
        vf_min(signal_floats(call, false), vf_max(VF_STAGING_FLOATS, signal_floats(call, true)));
    int64_t kernel = node.op == VF_OP_CONV_WGRAD ? 0 : vf_elements(call->in[VF_CONV_WEIGHT].shape);
    return signals + kernel + (FACTORS + 1) * (int64_t)VF_STAGE_ALIGNMENT_FLOATS +
           vf_gpu_convolution_floats(device, &bare);
}

const vf_gpu_op vf_gpu_conv = {run, workspace_floats};
