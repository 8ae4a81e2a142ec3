// The alignment search, a block of frames at a time. kernels/align.cl has the method.
#include "backend/gpu/ops.h"

static bool align_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                        vf_error *error) {
    vf_shape frames = call->in[0].shape, symbols = call->in[1].shape;
    int64_t tiles = vf_ceil_div(vf_longest_clip(symbols), VF_TILE_SIDE);
    vf_arguments *a = &launch->arguments;
    a->width = frames.channels;
    for (a->count = 0; a->count < vf_longest_clip(frames); a->count += VF_ALIGN_FRAMES)
        if (!vf_launch_groups(device, launch, VF_KERNEL_align_costs, tiles, frames.clips, 1,
                              error) ||
            !vf_launch_groups(device, launch, VF_KERNEL_align_search, 1, frames.clips, 1, error))
            return false;
    return true;
}

bool vf_gpu_align(vf_device *device, const vf_call *call, vf_error *error) {
    return vf_for_clips(device, call, (vf_sides){0, 1}, align_clips, error);
}

int64_t vf_gpu_alignment_floats(const vf_call *call) {
    int64_t words = vf_ceil_div(vf_longest_clip(call->in[0].shape), VF_WORD_BITS);
    return (VF_ALIGN_FRAMES + 2 + words) * call->in[1].shape.rows;
}
