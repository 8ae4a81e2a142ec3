// Convolutions and linear layers on our own kernels, those of kernels/conv*.cl.
#include "backend/gpu/convolve.h"

#include "backend/gpu/tiles.h"
#include "backend/gpu/tiling.h"

vf_sides vf_convolution_sides(const vf_call *call) {
    bool as_one = vf_is_pointwise(call->node->conv.geometry);
    if (call->node->op == VF_OP_CONV_WGRAD)
        return (vf_sides){0, 1, as_one};
    return call->node->op == VF_OP_CONV ? (vf_sides){VF_CONV_X, VF_FIRST_OUTPUT, as_one}
                                        : (vf_sides){VF_FIRST_OUTPUT, VF_CONV_X, as_one};
}

// The rows of a CONV_TRANSPOSE are left to list_phase_rows.
static vf_tiled_product product_of(const vf_call *call) {
    vf_geometry g = call->node->conv.geometry;
    vf_sides sides = vf_convolution_sides(call);
    vf_shape narrow = vf_shape_at(call, sides.narrow);
    int wides = vf_shape_at(call, sides.wide).channels / g.groups,
        narrows = narrow.channels / g.groups;
    vf_tiled_product p = {.op = call->node->op,
                          .rows = narrow.rows,
                          .terms = g.kernel_size * vf_round_up(wides, VF_QUAD),
                          .columns = narrows,
                          .groups = g.groups,
                          .phases = 1,
                          .elements = vf_elements(call->out[0].shape),
                          .is_aligned = wides % VF_QUAD == 0 && narrows % VF_QUAD == 0};
    // Adding the parts is a launch, and a scan has many already.
    p.may_split = p.op == VF_OP_CONV_WGRAD || !call->node->iterations;
    if (p.op == VF_OP_CONV_WGRAD) {
        p.rows = p.terms;
        p.terms = narrow.rows;
    } else if (p.op == VF_OP_CONV_TRANSPOSE) {
        p.terms = vf_ceil_div(g.kernel_size, g.stride) * vf_round_up(narrows, VF_QUAD);
        p.columns = wides;
        p.phases = g.stride;
    }
    return p;
}

static int inputs_of(const vf_call *call) {
    return call->in[VF_CONV_X].shape.channels;
}

static bool is_thin(const vf_call *call, vf_tiled_product p) {
    return p.op != VF_OP_CONV_WGRAD && p.groups == 1 && p.columns <= VF_THIN_CHANNELS &&
           inputs_of(call) % VF_QUAD == 0 && p.terms * p.columns <= VF_THIN_WEIGHT_FLOATS;
}

// A group has many rows, which share its copy of the weight, unless that would leave the card idle.
static bool convolve_thin(vf_device *device, const vf_call *call, vf_launch *launch,
                          vf_tiled_product p, vf_error *error) {
    enum { BUSY_ROUNDS = 4 };
    vf_arguments *a = &launch->arguments;
    a->count = vf_lanes_for(inputs_of(call) / VF_QUAD);
    a->mode = vf_rounds(call->node);
    a->width = VF_GROUP_THREADS / (int)a->count;
    while (a->width < VF_GROUP_THREADS &&
           p.rows * p.phases / a->width > (int64_t)BUSY_ROUNDS * device->facts.multiprocessors)
        a->width *= 2;
    return vf_launch_groups(
        device, launch, p.op == VF_OP_CONV ? VF_KERNEL_conv_thin : VF_KERNEL_conv_transpose_thin,
        vf_ceil_div(p.rows, a->width), 1, p.phases, error);
}

static bool convolve_tiled(vf_device *device, const vf_call *call, vf_launch *launch,
                           vf_tiled_product p, vf_error *error) {
    vf_tiling tiling = vf_tiling_for(device, p, vf_gpu_precision(device, call->node));
    launch->arguments.parts = tiling.parts;
    return vf_launch_groups(device, launch, tiling.kernel, tiling.down, tiling.across,
                            (int64_t)p.phases * tiling.parts, error) &&
           (tiling.parts == 1 ||
            vf_launch_elements(device, launch,
                               p.op == VF_OP_CONV_WGRAD ? VF_KERNEL_add_parts : VF_KERNEL_finish,
                               p.elements, error));
}

// Every phase of a clip gets as many rows as its first. Returns those of all clips.
static int list_phase_rows(vf_clips *clips, vf_geometry g) {
    for (int clip = 0; clip < clips->count; clip++) {
        int positions = (clips->wide[clip + 1] - clips->wide[clip]) / g.lanes;
        clips->phase[clip + 1] =
            clips->phase[clip] + (int)vf_ceil_div(positions, g.stride) * g.lanes;
    }
    return clips->phase[clips->count];
}

static bool convolve_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                           vf_error *error) {
    vf_geometry g = call->node->conv.geometry;
    vf_sides sides = vf_convolution_sides(call);
    vf_arguments *a = &launch->arguments;
    a->wides = vf_shape_at(call, sides.wide).channels / g.groups;
    a->narrows = vf_shape_at(call, sides.narrow).channels / g.groups;
    a->kernel_size = g.kernel_size;
    a->stride = g.stride;
    a->dilation = g.dilation;
    a->padding = g.padding;
    a->groups = g.groups;
    a->lanes = g.lanes;
    a->slope = call->node->conv.slope;
    a->gate_slope = call->node->conv.gate_slope;

    vf_tiled_product p = product_of(call);
    if (p.op == VF_OP_CONV_TRANSPOSE)
        p.rows = list_phase_rows(&a->clips, g);
    return (is_thin(call, p) ? convolve_thin : convolve_tiled)(device, call, launch, p, error);
}

bool vf_gpu_convolve(vf_device *device, const vf_call *call, vf_error *error) {
    int all = call->in[0].shape.clips;
    if (vf_has_countable_elements(call))
        return vf_for_clips(device, call, vf_convolution_sides(call), convolve_clips, error);
    vf_call first = vf_call_slice(call, 0, all / 2),
            second = vf_call_slice(call, all / 2, all - all / 2);
    return vf_require_countable_clips(call, error) && vf_gpu_convolve(device, &first, error) &&
           vf_gpu_convolve(device, &second, error);
}

int64_t vf_gpu_convolution_floats(const vf_call *call) {
    vf_tiled_product p = product_of(call);
    return is_thin(call, p) ? 0 : vf_part_floats(p);
}
