// Ops that move or combine whole rows.
#include "backend/gpu/ops.h"

_Static_assert(VF_MAX_INVERSE_ROWS <= VF_GROUP_THREADS, "invert has a thread for each column");

static bool arange_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                         vf_error *error) {
    (void)call;
    return vf_launch_clip_elements(device, launch, VF_KERNEL_arange, launch->arguments.clips.wide,
                                   1, error);
}

static bool scatter_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                          vf_error *error) {
    vf_arguments *a = &launch->arguments;
    a->mode = call->node->op == VF_OP_SCATTER_SUM;
    a->lanes = vf_lanes_for(a->width);
    return vf_launch_groups(device, launch, VF_KERNEL_scatter,
                            vf_max_rows(a->clips.narrow, a->clips.count), a->clips.count,
                            vf_ceil_div(a->width, a->lanes), error);
}

// A table that all clips share makes them one.
static bool run_scatter(vf_device *device, const vf_call *call, vf_error *error) {
    vf_sides sides = {0, VF_FIRST_OUTPUT, .as_one = !call->out[0].shape.clips};
    return vf_for_clips(device, call, sides, scatter_clips, error);
}

static bool run_index_copy(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    launch.arguments.parts = (int)call->out[0].shape.rows;
    launch.arguments.mode = call->in[2].shape.rows > 1;
    return vf_launch_elements(device, &launch, VF_KERNEL_index_copy, vf_elements(call->in[1].shape),
                              error);
}

static bool group_norm_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                             vf_error *error) {
    vf_group_settings settings = call->node->grouping;
    vf_arguments *a = &launch->arguments;
    a->wides = a->width / settings.groups;
    a->value = settings.epsilon;
    return vf_launch_groups(device, launch, VF_KERNEL_group_norm, settings.groups, a->clips.count,
                            1, error);
}

static bool run_rms_norm(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    launch.arguments.value = call->node->value;
    return vf_launch_groups(device, &launch, VF_KERNEL_rms_norm, call->in[0].shape.rows, 1, 1,
                            error);
}

static bool run_classify(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    launch.arguments.width = call->in[0].shape.channels;
    return vf_launch_groups(device, &launch, VF_KERNEL_classify, call->in[0].shape.rows, 1, 1,
                            error);
}

static bool run_invert(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    launch.arguments.width = call->in[0].shape.channels;
    return vf_launch_groups(device, &launch, VF_KERNEL_invert, 1, 1, 1, error);
}

const vf_gpu_op vf_gpu_arange = {.run_clips = arange_clips,
                                 .sides = {VF_FIRST_OUTPUT, VF_FIRST_OUTPUT}};
const vf_gpu_op vf_gpu_scatter = {.run = run_scatter};
const vf_gpu_op vf_gpu_index_copy = {.run = run_index_copy};
const vf_gpu_op vf_gpu_group_norm = {.run_clips = group_norm_clips};
const vf_gpu_op vf_gpu_rms_norm = {.run = run_rms_norm};
const vf_gpu_op vf_gpu_classify = {.run = run_classify};
const vf_gpu_op vf_gpu_invert = {.run = run_invert};
