// Ops that count a clip's rows or read a scan's iteration.
#include "backend/gpu/ops.h"

static bool arange_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                         vf_error *error) {
    (void)call;
    return vf_launch_clip_elements(device, launch, VF_KERNEL_arange, launch->arguments.clips.wide,
                                   1, error);
}

static vf_slice_arguments arguments_for(vf_slice_settings slice) {
    return (vf_slice_arguments){slice.per_iteration, slice.number, slice.shift};
}

static bool move_slices(vf_device *device, const vf_call *call, vf_launch *launch,
                        vf_error *error) {
    vf_arguments *a = &launch->arguments;
    a->mode = call->node->op != VF_OP_SLICE;
    a->slice = arguments_for(call->node->slice);
    int64_t elements = vf_longest_clip((a->mode ? call->in : call->out)->shape) * a->width;
    return vf_launch_groups(device, launch, VF_KERNEL_slice,
                            vf_ceil_div(elements, VF_GROUP_THREADS), call->in[0].shape.clips, 1,
                            error);
}

static bool run_slice(vf_device *device, const vf_call *call, vf_error *error) {
    vf_sides sides = call->node->op == VF_OP_SLICE ? (vf_sides){0, VF_FIRST_OUTPUT, .spans = true}
                                                   : (vf_sides){VF_FIRST_OUTPUT, 0, .spans = true};
    return vf_for_clips(device, call, sides, move_slices, error);
}

static bool run_lstm_cell(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    vf_arguments *a = &launch.arguments;
    const vf_lstm_cell_settings *lstm_cell = &call->node->lstm_cell;
    vf_shape last = call->in[1].shape;
    vf_set_masks(&launch, lstm_cell->dropout, last.first_clip);
    a->lstm_cell = (vf_lstm_cell_arguments){lstm_cell->dropout.key, last.first_clip};
    a->slice = arguments_for(lstm_cell->slice);
    a->width = last.channels / 2;
    return vf_launch_elements(device, &launch, VF_KERNEL_lstm_cell, last.rows * a->width, error);
}

const vf_gpu_op vf_gpu_arange = {.run_clips = arange_clips,
                                 .sides = {VF_FIRST_OUTPUT, VF_FIRST_OUTPUT}};
const vf_gpu_op vf_gpu_slice = {.run = run_slice};
const vf_gpu_op vf_gpu_lstm_cell = {.run = run_lstm_cell};
