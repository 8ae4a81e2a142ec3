// Attention and the alignment search. kernels/attention.cl and kernels/align.cl have the methods.
#include "backend/gpu/ops.h"
#include "backend/gpu/tiles.h"

static vf_attention_arguments arguments_of(const vf_call *call) {
    const vf_attention_settings *settings = &call->node->attention;
    int depth = call->in[0].shape.channels / 3 / settings->heads;
    return (vf_attention_arguments){settings->heads,
                                    depth,
                                    settings->reach,
                                    .entries = call->in[1].shape.channels / depth,
                                    .ahead = settings->is_causal ? 0 : settings->reach,
                                    .head_step = settings->is_by_head ? 3 * depth : depth,
                                    .third_step =
                                        settings->is_by_head ? depth : settings->heads * depth,
                                    .bias_rows = (int)call->in[4].shape.rows,
                                    .bias_heads = call->in[4].shape.channels};
}

// `kernel` is the float32 one.
static vf_kernel_id tiled_kernel(const vf_device *device, const vf_call *call,
                                 const vf_arguments *a, vf_kernel_id kernel) {
    vf_precision precision = vf_gpu_precision(device, call->node);
    if (a->attention.depth % VF_QUAD == 0 && (precision == VF_PRECISION_BF16 || !a->halves))
        return vf_kernel_in(kernel, precision);
    return kernel == VF_KERNEL_attention_mix ? VF_KERNEL_attention_mix_unaligned
                                             : VF_KERNEL_attention_totals_unaligned;
}

static bool attend_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                         vf_error *error) {
    vf_arguments *a = &launch->arguments;
    const vf_attention_arguments s = a->attention = arguments_of(call);
    vf_set_masks(launch, call->node->attention.dropout, call->in[0].shape.first_clip);
    a->value = (float)(1 / sqrt(s.depth));
    bool backward = call->node->op == VF_OP_ATTENTION_GRAD;
    int64_t rows = vf_longest_clip(call->in[0].shape), tiles = vf_ceil_div(rows, VF_ATTENTION_ROWS);
    int64_t bands = vf_ceil_div(rows * s.entries, VF_GROUP_THREADS),
            outputs = vf_ceil_div(rows * s.depth, VF_GROUP_THREADS),
            table = vf_ceil_div((int64_t)s.entries * s.depth, VF_GROUP_THREADS);
    const struct {
        bool is_needed;
        vf_kernel_id kernel;
        int64_t groups, jobs; // for each head of each clip
    } passes[] = {
        {s.entries > 0, VF_KERNEL_attention_band, bands, 1},
        {true, tiled_kernel(device, call, a, VF_KERNEL_attention_totals), tiles, 1},
        {true, tiled_kernel(device, call, a, VF_KERNEL_attention_mix), tiles, backward ? 3 : 1},
        {s.entries > 0, VF_KERNEL_attention_relative, outputs, 1},
        {s.entries > 0 && backward, VF_KERNEL_attention_tables, table, 2},
    };
    if (!vf_require_countable_clips(call, error))
        return false;
    for (int i = 0; i < VF_COUNT(passes); i++)
        if (passes[i].is_needed &&
            !vf_launch_groups(device, launch, passes[i].kernel, passes[i].groups, a->clips.count,
                              passes[i].jobs * s.heads, error))
            return false;
    return true;
}

static int64_t attention_floats(const vf_device *device, const vf_call *call) {
    (void)device;
    vf_attention_arguments s = arguments_of(call);
    return call->in[0].shape.rows * s.heads * (VF_RECORD_TOTALS + VF_RECORD_BANDS * s.entries);
}

static int64_t cached_positions(const vf_call *call) {
    return vf_cached_positions(call->in[VF_DECODE_CACHE].shape, call->in[VF_DECODE_TABLE].shape);
}

static bool run_decode_attention(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    vf_arguments *a = &launch.arguments;
    int heads = call->node->attention.heads, depth = a->width / heads;
    a->attention = (vf_attention_arguments){heads, depth};
    a->count = cached_positions(call);
    a->parts = (int)call->in[VF_DECODE_CACHE].shape.rows;
    a->lanes = vf_lanes_for(depth);
    a->value = (float)(1 / sqrt(depth));
    return vf_launch_groups(device, &launch, VF_KERNEL_decode_attention, heads,
                            call->in[0].shape.rows, 1, error);
}

static int64_t decode_attention_floats(const vf_device *device, const vf_call *call) {
    (void)device;
    return call->in[0].shape.rows * call->node->attention.heads * cached_positions(call);
}

// A block of frames at a time.
static bool align_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                        vf_error *error) {
    vf_shape frames = call->in[0].shape, symbols = call->in[1].shape;
    int64_t tiles = vf_ceil_div(vf_longest_clip(symbols), VF_ALIGN_SYMBOLS);
    vf_arguments *a = &launch->arguments;
    a->width = frames.channels;
    for (a->count = 0; a->count < vf_longest_clip(frames); a->count += VF_ALIGN_FRAMES)
        if (!vf_launch_groups(device, launch, VF_KERNEL_align_costs, tiles, frames.clips, 1,
                              error) ||
            !vf_launch_groups(device, launch, VF_KERNEL_align_search, 1, frames.clips, 1, error))
            return false;
    return true;
}

static int64_t alignment_floats(const vf_device *device, const vf_call *call) {
    (void)device;
    int64_t words = vf_ceil_div(vf_longest_clip(call->in[0].shape), VF_WORD_BITS);
    return (VF_ALIGN_FRAMES + 2 + words) * call->in[1].shape.rows;
}

const vf_gpu_op vf_gpu_attention = {.run_clips = attend_clips,
                                    .workspace_floats = attention_floats};
const vf_gpu_op vf_gpu_decode_attention = {run_decode_attention, decode_attention_floats};
const vf_gpu_op vf_gpu_align = {
    .run_clips = align_clips, .sides = {0, 1}, .workspace_floats = alignment_floats};
