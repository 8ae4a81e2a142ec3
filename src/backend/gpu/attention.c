// Attention and its gradient. kernels/attention.cl has the method.
#include "backend/gpu/ops.h"

static vf_attention_arguments arguments_of(const vf_call *call) {
    const vf_attention_settings *settings = &call->node->attention;
    int depth = call->in[0].shape.channels / 3 / settings->heads;
    return (vf_attention_arguments){settings->heads, depth, settings->reach,
                                    .entries = call->in[1].shape.channels / depth,
                                    .ahead = settings->is_causal ? 0 : settings->reach};
}

static bool attend_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                         vf_error *error) {
    vf_arguments *a = &launch->arguments;
    const vf_attention_arguments s = a->attention = arguments_of(call);
    vf_set_masks(launch, call->node->attention.dropout, call->in[0].shape.first_clip);
    a->value = (float)(1 / sqrt(s.depth));
    bool backward = call->node->op == VF_OP_ATTENTION_GRAD;
    int64_t rows = vf_longest_clip(call->in[0].shape), tiles = vf_ceil_div(rows, VF_TILE_SIDE);
    int64_t bands = vf_ceil_div(rows * s.entries, VF_GROUP_THREADS),
            outputs = vf_ceil_div(rows * s.depth, VF_GROUP_THREADS),
            table = vf_ceil_div((int64_t)s.entries * s.depth, VF_GROUP_THREADS);
    const struct {
        bool is_needed;
        vf_kernel_id kernel;
        int64_t groups, jobs; // for each head of each clip
    } passes[] = {
        {s.entries > 0, VF_KERNEL_attention_band, bands, 1},
        {true, VF_KERNEL_attention_totals, tiles, 1},
        {true, VF_KERNEL_attention_mix, tiles, backward ? 3 : 1},
        {s.entries > 0, VF_KERNEL_attention_relative, outputs, 1},
        {s.entries > 0 && backward, VF_KERNEL_attention_tables, table, 2},
    };
    for (int i = 0; i < VF_COUNT(passes); i++)
        if (passes[i].is_needed &&
            !vf_launch_groups(device, launch, passes[i].kernel, passes[i].groups, a->clips.count,
                              passes[i].jobs * s.heads, error))
            return false;
    return true;
}

bool vf_gpu_attend(vf_device *device, const vf_call *call, vf_error *error) {
    return vf_for_clips(device, call, (vf_sides){0}, attend_clips, error);
}

int64_t vf_gpu_attention_floats(const vf_call *call) {
    vf_attention_arguments s = arguments_of(call);
    return call->in[0].shape.rows * s.heads * (VF_RECORD_TOTALS + VF_RECORD_BANDS * s.entries);
}
