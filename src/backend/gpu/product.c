// Each clip's own matrix product, and the softmax down its columns.
#include "backend/gpu/ops.h"

_Static_assert(VF_LEFT_TURNED == VF_A_TRANSPOSED_B && VF_RIGHT_TURNED == VF_A_B_TRANSPOSED,
               "the kernels know these by number");

enum { THINNEST_TILED = 5, DOT_LANES = 4 };

// Neighbouring threads should read neighbouring numbers: across the columns where the right operand
// has enough of them that way round, and otherwise along the sum.
static int thin_lanes(vf_product_form form, int columns, int64_t depth) {
    if (depth < THINNEST_TILED)
        return VF_GROUP_THREADS;
    return form != VF_A_B_TRANSPOSED && columns >= VF_SUM_CHANNELS ? VF_SUM_CHANNELS : DOT_LANES;
}

static bool multiply_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                           vf_error *error) {
    vf_arguments *a = &launch->arguments;
    vf_shape left = call->in[0].shape;
    vf_product_form form = call->node->form;
    a->mode = (int)form;
    a->wides = left.channels;
    a->narrows = call->in[1].shape.channels;
    int64_t rows = vf_longest_clip(call->out[0].shape);
    int64_t depth = form == VF_A_TRANSPOSED_B ? vf_longest_clip(left) : left.channels;
    if (vf_min(vf_min(rows, a->width), depth) >= THINNEST_TILED)
        return vf_launch_groups(device, launch, VF_KERNEL_product, vf_ceil_div(rows, VF_TILE_SIDE),
                                left.clips, vf_ceil_div(a->width, VF_TILE_SIDE), error);
    a->lanes = thin_lanes(form, a->width, depth);
    return vf_launch_groups(device, launch, VF_KERNEL_product_thin,
                            vf_ceil_div(rows * a->width, a->lanes), left.clips, 1, error);
}

bool vf_gpu_product(vf_device *device, const vf_call *call, vf_error *error) {
    return vf_for_clips(device, call, (vf_sides){0, 1, .spans = true}, multiply_clips, error);
}

static bool softmax_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                          vf_error *error) {
    vf_arguments *a = &launch->arguments;
    a->lanes = vf_lanes_for(a->width);
    return vf_launch_groups(device, launch,
                            call->node->op == VF_OP_SOFTMAX ? VF_KERNEL_softmax
                                                            : VF_KERNEL_softmax_grad,
                            vf_ceil_div(a->width, a->lanes), call->in[0].shape.clips, 1, error);
}

bool vf_gpu_softmax(vf_device *device, const vf_call *call, vf_error *error) {
    return vf_for_clips(device, call, (vf_sides){.spans = true}, softmax_clips, error);
}
