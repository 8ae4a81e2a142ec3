// Ops that count a clip's rows or read a scan's turn.
#include "backend/gpu/ops.h"

static bool ramp_clips(vf_device *device, const vf_call *call, vf_launch *launch, vf_error *error) {
    (void)call;
    return vf_launch_clip_elements(device, launch, VF_KERNEL_ramp, launch->arguments.clips.wide, 1,
                                   error);
}

bool vf_gpu_ramp(vf_device *device, const vf_call *call, vf_error *error) {
    return vf_for_clips(device, call, (vf_sides){VF_FIRST_OUTPUT, VF_FIRST_OUTPUT}, ramp_clips,
                        error);
}

static vf_piece_arguments arguments_for(vf_piece piece) {
    return (vf_piece_arguments){piece.per_turn, piece.number, piece.shift};
}

static bool move_pieces(vf_device *device, const vf_call *call, vf_launch *launch,
                        vf_error *error) {
    vf_arguments *a = &launch->arguments;
    a->mode = call->node->op != VF_OP_TAKE;
    a->piece = arguments_for(call->node->piece);
    int64_t elements = vf_longest_clip((a->mode ? call->in : call->out)->shape) * a->width;
    return vf_launch_groups(device, launch, VF_KERNEL_piece,
                            vf_ceil_div(elements, VF_GROUP_THREADS), call->in[0].shape.clips, 1,
                            error);
}

bool vf_gpu_piece(vf_device *device, const vf_call *call, vf_error *error) {
    vf_sides sides = call->node->op == VF_OP_TAKE ? (vf_sides){0, VF_FIRST_OUTPUT, .spans = true}
                                                  : (vf_sides){VF_FIRST_OUTPUT, 0, .spans = true};
    return vf_for_clips(device, call, sides, move_pieces, error);
}

bool vf_gpu_cell(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    vf_arguments *a = &launch.arguments;
    const vf_cell_settings *cell = &call->node->cell;
    vf_shape last = call->in[1].shape;
    vf_set_masks(&launch, cell->dropout, last.first_clip);
    a->cell = (vf_cell_arguments){cell->dropout.key, last.first_clip};
    a->piece = arguments_for(cell->piece);
    a->width = last.channels / 2;
    return vf_launch_elements(device, &launch, VF_KERNEL_cell, last.rows * a->width, error);
}
