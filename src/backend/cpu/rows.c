// Kernels that take a row at a time.
#include "backend/cpu/kernels.h"

// A shared operand may have one row for all. An absent one gives null.
static float *row_in(vf_array array, int clip, int64_t row) {
    if (!array.data)
        return NULL;
    return vf_row_of(vf_clip_of(array, clip), array.shape.rows == 1 ? 0 : row);
}

static void window_rows(const vf_cpu_call *call, int clip, int64_t first, int64_t end) {
    const vf_operands *o = &call->operands;
    vf_array x = vf_clip_of(o->in[0], clip), y = vf_clip_of(o->out[0], clip);
    vf_window_settings at = o->node->window;
    int64_t width = y.shape.channels, left = vf_max(0, -at.channel), top = vf_max(first, -at.row);
    vf_block inside = {vf_min(end, x.shape.rows - at.row) - top,
                       vf_min(width, x.shape.channels - at.channel) - left, width,
                       x.shape.channels};
    size_t bytes = (size_t)((end - first) * width) * sizeof(float);
    const float *addend = row_in(o->in[1], clip, first);
    if (addend && addend != vf_row_of(y, first))
        memcpy(vf_row_of(y, first), addend, bytes);
    else if (!addend && (inside.rows < end - first || inside.width < width))
        memset(vf_row_of(y, first), 0, bytes);
    if (inside.rows <= 0 || inside.width <= 0)
        return;
    float *to = vf_row_of(y, top) + left;
    const float *from = vf_row_of(x, top + at.row) + (left + at.channel);
    if (addend)
        call->simd->accumulate(to, from, inside);
    else
        call->simd->copy_leaky(to, from, inside, 1);
}

static void window(const vf_cpu_call *call) {
    vf_cpu_for_rows(call, call->operands.out[0].shape, window_rows);
}

static void gather_rows(const vf_cpu_call *call, int clip, int64_t first, int64_t end) {
    const vf_operands *o = &call->operands;
    vf_array x = vf_clip_of(o->in[0], clip), y = vf_clip_of(o->out[0], clip);
    const float *index = vf_clip_of(o->in[1], clip).data;
    for (int64_t row = first; row < end; row++) {
        int64_t linked = vf_linked_row(index, row, x.shape.rows);
        if (linked < 0)
            memset(vf_row_of(y, row), 0, (size_t)vf_row_bytes(y.shape));
        else
            memcpy(vf_row_of(y, row), vf_row_of(x, linked), (size_t)vf_row_bytes(y.shape));
    }
}

static void gather(const vf_cpu_call *call) {
    vf_cpu_for_rows(call, call->operands.out[0].shape, gather_rows);
}

static void scatter_clip(const vf_cpu_call *call, int clip) {
    const vf_operands *o = &call->operands;
    vf_array y = vf_clip_of(o->in[0], clip), x = vf_clip_of(o->out[0], clip);
    const float *index = vf_clip_of(o->in[1], clip).data;
    if (o->node->op == VF_OP_SCATTER)
        memset(x.data, 0, (size_t)vf_shape_bytes(x.shape));
    for (int64_t row = 0; row < y.shape.rows; row++) {
        int64_t linked = vf_linked_row(index, row, x.shape.rows);
        if (linked >= 0)
            call->simd->accumulate(vf_row_of(x, linked), vf_row_of(y, row),
                                   (vf_block){1, y.shape.channels});
    }
}

static void scatter_item(const void *context, int64_t item, int thread) {
    (void)thread;
    scatter_clip(context, (int)item);
}

// Rows meet in their targets, so one thread takes all that may share one, in order.
static void scatter(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    if (o->out[0].shape.clips)
        vf_cpu_for_items(call, o->out[0].shape.clips, scatter_item, call);
    else
        for (int clip = 0; clip < vf_max(o->in[0].shape.clips, 1); clip++)
            scatter_clip(call, clip);
}

static void affine_rows(const vf_cpu_call *call, int clip, int64_t first, int64_t end) {
    const vf_operands *o = &call->operands;
    bool spreads = o->in[1].shape.rows == 1 || o->in[2].shape.rows == 1;
    for (int64_t row = first, rows = spreads ? 1 : end - first; row < end; row += rows)
        call->simd->affine(row_in(o->out[0], clip, row), row_in(o->in[0], clip, row),
                           row_in(o->in[1], clip, row), row_in(o->in[2], clip, row),
                           rows * o->in[0].shape.channels);
}

static void affine(const vf_cpu_call *call) {
    vf_cpu_for_rows(call, call->operands.in[0].shape, affine_rows);
}

static void masked_rows(const vf_cpu_call *call, int clip, int64_t first, int64_t end) {
    const vf_operands *o = &call->operands;
    vf_mask mask = vf_mask_of(o->node->dropout, o->in[0].shape.first_clip + clip);
    int64_t width = o->in[0].shape.channels;
    float *out = row_in(o->out[0], clip, first);
    const float *x = row_in(o->in[0], clip, first);
    if (o->node->op == VF_OP_DROPOUT)
        call->simd->dropout(out, x, (end - first) * width, mask, (uint32_t)(first * width));
    else
        call->simd->gate(out, x, row_in(o->in[1], clip, first), end - first, width / 2, mask,
                         (uint32_t)(first * width));
}

static void masked(const vf_cpu_call *call) {
    vf_cpu_for_rows(call, call->operands.in[0].shape, masked_rows);
}

static void layer_norm_rows(const vf_cpu_call *call, int clip, int64_t first, int64_t end) {
    const vf_operands *o = &call->operands;
    for (int64_t row = first; row < end; row++)
        call->simd->layer_norm(row_in(o->out[0], clip, row), row_in(o->in[0], clip, row),
                               row_in(o->in[1], clip, row), o->in[0].shape.channels,
                               o->node->value);
}

static void layer_norm(const vf_cpu_call *call) {
    vf_cpu_for_rows(call, call->operands.in[0].shape, layer_norm_rows);
}

static void rms_norm_rows(const vf_cpu_call *call, int clip, int64_t first, int64_t end) {
    const vf_operands *o = &call->operands;
    int width = o->in[0].shape.channels;
    for (int64_t row = first; row < end; row++) {
        const float *x = row_in(o->in[0], clip, row);
        float rms = sqrtf(call->simd->dot(x, x, width) / (float)width);
        call->simd->scale(row_in(o->out[0], clip, row), 1 / fmaxf(rms, o->node->value), x, width);
    }
}

static void rms_norm(const vf_cpu_call *call) {
    vf_cpu_for_rows(call, call->operands.in[0].shape, rms_norm_rows);
}

static void rotary_rows(const vf_cpu_call *call, int clip, int64_t first, int64_t end) {
    const vf_operands *o = &call->operands;
    vf_array frequencies = o->in[1];
    float cosines[VF_MAX_ROTARY_PAIRS], sines[VF_MAX_ROTARY_PAIRS];
    for (int64_t row = first; row < end; row++) {
        for (int m = 0; m < frequencies.shape.channels; m++) {
            float angle = (float)row * frequencies.data[m];
            cosines[m] = cosf(angle);
            sines[m] = sinf(angle);
        }
        float *y = row_in(o->out[0], clip, row);
        memmove(y, row_in(o->in[0], clip, row), (size_t)vf_row_bytes(o->in[0].shape));
        for (int at = 0; at < o->in[0].shape.channels; at += o->node->depth)
            call->simd->rotate(y + at, cosines, sines, frequencies.shape.channels);
    }
}

static void rotary(const vf_cpu_call *call) {
    vf_cpu_for_rows(call, call->operands.in[0].shape, rotary_rows);
}

static int64_t group_width(const vf_operands *o) {
    return o->in[0].shape.channels / o->node->grouping.groups;
}

// An item takes so many channels of one clip: whole groups, in runs that stream from memory.
static int64_t item_channels(const vf_operands *o) {
    enum { LONG_RUN = 256 };
    return vf_round_up(vf_min(LONG_RUN, o->in[0].shape.channels), group_width(o));
}

static int64_t group_sums_floats(const vf_operands *o) {
    return vf_padded(VF_GROUP_NORM_SUMS * item_channels(o));
}

static void normalise_groups(const void *context, int64_t item, int thread) {
    const vf_cpu_call *call = context;
    const vf_operands *o = &call->operands;
    vf_shape shape = o->in[0].shape;
    int clip = (int)(item % shape.clips);
    int64_t first = item / shape.clips * item_channels(o);
    int64_t at = vf_clip_start(shape, clip) * shape.channels + first;
    vf_block block = {vf_clip_rows(shape, clip), vf_min(item_channels(o), shape.channels - first),
                      shape.channels, shape.channels};
    vf_group_norm_work work = {group_width(o), o->node->grouping.epsilon,
                               call->workspace + thread * group_sums_floats(o)};
    call->simd->group_norm(o->out[0].data + at, o->in[0].data + at,
                           vf_offset_or_null(o->in[1].data, at), block, work);
}

static void group_norm(const vf_cpu_call *call) {
    vf_shape shape = call->operands.in[0].shape;
    vf_cpu_for_items(call,
                     shape.clips * vf_ceil_div(shape.channels, item_channels(&call->operands)),
                     normalise_groups, call);
}

static int64_t groups_floats(const vf_cpu_call *call) {
    return call->threads * group_sums_floats(&call->operands);
}

static void classify_row(const vf_cpu_call *call, int64_t row) {
    const vf_operands *o = &call->operands;
    int64_t classes = o->in[0].shape.channels, target = vf_linked_row(o->in[1].data, row, classes);
    const float *x = vf_row_of(o->in[0], row);
    float *out = vf_row_of(o->out[0], row);
    if (target < 0) {
        memset(out, 0, (size_t)vf_row_bytes(o->out[0].shape));
    } else if (o->node->op == VF_OP_CROSS_ENTROPY_GRAD) {
        call->simd->softmax(out, x, (vf_block){classes, 1, 1, 1});
        out[target] -= 1;
        call->simd->scale(out, o->in[2].data[row], out, classes);
    } else if (o->node->op == VF_OP_CROSS_ENTROPY) {
        float maximum = call->simd->largest(x, classes);
        *out = logf(call->simd->sum_of_exps(x, classes, maximum)) + (maximum - x[target]);
    } else {
        float maximum = call->simd->largest(x, classes);
        int64_t best = 0;
        while (best < classes && x[best] != maximum)
            best++;
        *out = (float)(best < classes ? best : 0);
    }
}

static double classify_rows(const vf_cpu_call *call, const void *context, int64_t first,
                            int64_t end) {
    (void)context;
    for (int64_t row = first; row < end; row++)
        classify_row(call, row);
    return 0;
}

static void classify(const vf_cpu_call *call) {
    vf_shape shape = call->operands.in[0].shape;
    vf_cpu_for_ranges(call, shape.rows, shape.channels, classify_rows, NULL);
}

const vf_cpu_kernel vf_cpu_window = {.run = window};
const vf_cpu_kernel vf_cpu_gather_rows = {.run = gather};
const vf_cpu_kernel vf_cpu_scatter_rows = {.run = scatter};
const vf_cpu_kernel vf_cpu_affine = {.run = affine};
const vf_cpu_kernel vf_cpu_masked = {.run = masked};
const vf_cpu_kernel vf_cpu_layer_norm = {.run = layer_norm};
const vf_cpu_kernel vf_cpu_rms_norm = {.run = rms_norm};
const vf_cpu_kernel vf_cpu_rotary = {.run = rotary};
const vf_cpu_kernel vf_cpu_group_norm = {group_norm, groups_floats};
const vf_cpu_kernel vf_cpu_classes = {.run = classify};
