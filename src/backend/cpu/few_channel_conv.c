// Convolutions with only a channel or two on one side. So few channels would leave tiles almost
// empty. But with a stride of 1, all that a row meets lies in one run of the other signal. A
// stretch of that signal is therefore a matrix whose rows overlap, and each op is one product with
// it.
#include "backend/cpu/conv_operands.h"

enum { MAX_FEW_CHANNELS = 2, STRETCH_FLOATS = 8192, MIN_ROWS = 12, MAX_ROWS = 240 };

// The near signal is the one cut into stretches: the output, or CONV_WGRAD's narrow operand.
typedef struct {
    const vf_cpu_call *call;
    vf_array near, far;
    int64_t before;    // far rows that a near row meets, before its own
    int64_t depth;     // of a run
    int64_t rows;      // of a stretch
    int64_t each_clip; // stretches
    float *weight;     // rearranged
} few_channel;

typedef struct {
    int clip;
    int64_t first, rows; // none, past a short clip's end
} stretch;

static few_channel few_channel_of(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    vf_geometry g = o->node->conv.geometry;
    vf_array near = o->node->op == VF_OP_CONV_WGRAD ? o->in[1] : o->out[0], far = o->in[0];
    int64_t rows = STRETCH_FLOATS / vf_max(near.shape.channels, far.shape.channels);
    rows = vf_clamp(rows / MIN_ROWS * MIN_ROWS, MIN_ROWS, MAX_ROWS);
    return (few_channel){call,
                         near,
                         far,
                         o->node->op == VF_OP_CONV_TRANSPOSE ? g.kernel_size - 1 - g.padding
                                                             : g.padding,
                         (int64_t)g.kernel_size * far.shape.channels,
                         rows,
                         vf_ceil_div(vf_longest_clip(near.shape), rows)};
}

bool vf_is_few_channel_conv(const vf_operands *o) {
    if (!vf_is_convolution(o->node))
        return false;
    vf_geometry g = o->node->conv.geometry;
    int far = o->in[0].shape.channels;
    int near = (o->node->op == VF_OP_CONV_WGRAD ? o->in[1] : o->out[0]).shape.channels;
    return g.stride == 1 && g.dilation == 1 && g.groups == 1 && g.lanes == 1 &&
           vf_min(near, far) <= MAX_FEW_CHANNELS && vf_max(near, far) >= VF_LINE_FLOATS;
}

static int64_t stretches_of(const few_channel *s) {
    return s->near.shape.clips * s->each_clip;
}

static stretch stretch_of(const few_channel *s, int64_t number) {
    int64_t first = number % s->each_clip * s->rows;
    int clip = (int)(number / s->each_clip);
    return (stretch){clip, first, vf_min(s->rows, vf_clip_rows(s->near.shape, clip) - first)};
}

// The last run may be read to the end of a vector.
static int64_t far_floats(const few_channel *s, int64_t rows) {
    return vf_padded((rows - 1) * s->far.shape.channels + vf_padded(s->depth));
}

static int64_t near_floats(const few_channel *s) {
    return vf_padded(s->rows * s->near.shape.channels);
}

static int64_t weight_floats(const few_channel *s) {
    return s->near.shape.channels * vf_padded(s->depth);
}

static int64_t thread_floats(const few_channel *s) {
    return far_floats(s, s->rows) + near_floats(s) + vf_max(near_floats(s), weight_floats(s));
}

// Fills `floats` with a clip's rows from `first` on, and with zeros outside the clip.
static void pack(const few_channel *s, float *to, int64_t floats, vf_array x, int clip,
                 int64_t first, float slope) {
    int64_t start = first * x.shape.channels, begin = vf_clamp(-start, 0, floats);
    int64_t end = vf_clamp(vf_clip_rows(x.shape, clip) * x.shape.channels - start, begin, floats);
    memset(to, 0, (size_t)begin * sizeof *to);
    memset(to + end, 0, (size_t)(floats - end) * sizeof *to);
    if (begin < end)
        vf_cpu_pack(s->call, to + begin, x,
                    vf_clip_start(x.shape, clip) * x.shape.channels + start + begin,
                    (vf_block){1, end - begin}, slope);
}

static void pack_far(const few_channel *s, float *to, stretch at) {
    pack(s, to, far_floats(s, at.rows), s->far, at.clip, at.first - s->before,
         s->call->operands.node->conv.slope);
}

static bool has_few_outputs(const few_channel *s) {
    return s->near.shape.channels <= MAX_FEW_CHANNELS;
}

// To [output][depth] if the outputs are few, and otherwise to [depth][output].
static void rearrange_weight(const few_channel *s, float *spare) {
    const vf_operands *o = &s->call->operands;
    int64_t outs = s->near.shape.channels, ins = s->far.shape.channels, taps = s->depth / ins;
    int64_t out_step = has_few_outputs(s) ? s->depth : 1, in_step = has_few_outputs(s) ? 1 : outs;
    vf_cpu_pack(s->call, spare, o->in[VF_CONV_WEIGHT], 0, (vf_block){1, outs * s->depth}, 1);
    for (int64_t out = 0; out < outs; out++)
        for (int64_t tap = 0; tap < taps; tap++)
            for (int64_t in = 0; in < ins; in++)
                s->weight[out * out_step + (tap * ins + in) * in_step] =
                    spare[o->node->op == VF_OP_CONV ? (out * taps + tap) * ins + in
                                                    : (in * taps + taps - 1 - tap) * outs + out];
}

static void convolve_stretch(const void *context, int64_t item, int thread) {
    const few_channel *s = context;
    const vf_simd *simd = s->call->simd;
    stretch at = stretch_of(s, item);
    if (at.rows <= 0)
        return;
    int64_t outs = s->near.shape.channels, ins = s->far.shape.channels;
    float *x = s->call->workspace + thread * thread_floats(s);
    float *sums = x + far_floats(s, s->rows), *transposed = sums + near_floats(s);
    pack_far(s, x, at);
    memset(has_few_outputs(s) ? transposed : sums, 0, (size_t)(at.rows * outs) * sizeof *sums);
    if (has_few_outputs(s)) {
        simd->add_dots((vf_matrices){s->weight, x, transposed, outs, at.rows, s->depth, s->depth, 1,
                                     ins, at.rows});
        simd->transpose(sums, transposed, (vf_block){outs, at.rows, outs, at.rows});
    } else {
        simd->add_product(
            (vf_matrices){x, s->weight, sums, at.rows, outs, s->depth, ins, 1, outs, outs});
    }
    vf_cpu_finish(s->call, vf_clip_start(s->near.shape, at.clip) + at.first, 0, sums,
                  (vf_block){at.rows, outs, outs, outs});
}

static float *sums_of_part(const few_channel *s, int64_t part) {
    return s->call->workspace + (part + 1) * thread_floats(s) - weight_floats(s);
}

// There are as many parts as threads, and each has its own sums.
static void correlate_part(const void *context, int64_t part, int thread) {
    (void)thread;
    const few_channel *s = context;
    int64_t narrows = s->near.shape.channels, columns = vf_padded(s->depth),
            count = stretches_of(s);
    float *wide = s->call->workspace + part * thread_floats(s);
    float *narrow = wide + far_floats(s, s->rows), *sums = sums_of_part(s, part);
    memset(sums, 0, (size_t)weight_floats(s) * sizeof *sums);
    for (int64_t number = part; number < count; number += s->call->threads) {
        stretch at = stretch_of(s, number);
        if (at.rows <= 0)
            continue;
        pack_far(s, wide, at);
        pack(s, narrow, at.rows * narrows, s->near, at.clip, at.first,
             s->call->operands.node->conv.gate_slope);
        s->call->simd->add_product((vf_matrices){narrow, wide, sums, narrows, columns, at.rows, 1,
                                                 narrows, s->far.shape.channels, columns});
    }
}

static void run(const vf_cpu_call *call) {
    few_channel s = few_channel_of(call);
    if (call->operands.node->op != VF_OP_CONV_WGRAD) {
        s.weight = call->workspace + call->threads * thread_floats(&s);
        rearrange_weight(&s, call->workspace);
        vf_cpu_for_items(call, stretches_of(&s), convolve_stretch, &s);
        return;
    }
    vf_cpu_for_items(call, call->threads, correlate_part, &s);
    for (int part = 0; part < call->threads; part++)
        call->simd->accumulate(
            call->operands.out[0].data, sums_of_part(&s, part),
            (vf_block){s.near.shape.channels, s.depth, s.depth, vf_padded(s.depth)});
}

static int64_t workspace_floats(const vf_cpu_call *call) {
    few_channel s = few_channel_of(call);
    return call->threads * thread_floats(&s) + weight_floats(&s);
}

const vf_cpu_kernel vf_cpu_few_channel_conv = {run, workspace_floats};
