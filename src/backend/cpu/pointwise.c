// Kernels that stream through their operands once.
#include "backend/cpu/kernels.h"

static double elementwise_range(const vf_cpu_call *call, const void *context, int64_t first,
                                int64_t end) {
    (void)context;
    const vf_operands *o = &call->operands;
    const vf_node *node = o->node;
    const vf_simd *simd = call->simd;
    float *y = o->out[0].data + first;
    const float *a = vf_offset_or_null(o->in[0].data, first);
    const float *b = vf_offset_or_null(o->in[1].data, first);
    int64_t count = end - first;
    switch (node->op) {
    case VF_OP_ADD:
        simd->mix(y, node->value, a, node->value, b, count);
        break;
    case VF_OP_UNARY:
        simd->unary(y, a, count, node->unary);
        break;
    case VF_OP_UNARY_GRAD:
        simd->unary_grad(y, a, b, count, node->unary);
        break;
    case VF_OP_DISTANCE_GRAD: {
        vf_distance_settings settings = node->distance;
        settings.scale *= o->in[2].data[0];
        simd->distance_grad(y, a, b, count, settings);
        break;
    }
    case VF_OP_ACCUMULATOR:
        memset(y, 0, (size_t)count * sizeof *y);
        break;
    default:
        for (int64_t i = 0; i < count; i++)
            y[i] = node->value;
    }
    return 0;
}

static void elementwise(const vf_cpu_call *call) {
    vf_cpu_for_ranges(call, vf_elements(call->operands.out[0].shape), 1, elementwise_range, NULL);
}

static double cast_range(const vf_cpu_call *call, const void *context, int64_t first, int64_t end) {
    (void)context;
    vf_array x = call->operands.in[0], y = call->operands.out[0];
    if (y.shape.type == VF_BF16)
        call->simd->copy_narrowed(vf_element_at(y, first), x.data + first, VF_F32,
                                  (vf_block){1, end - first}, 1);
    else
        call->simd->copy_rounded(y.data + first, vf_element_at(x, first), VF_BF16,
                                 (vf_block){1, end - first}, 1);
    return 0;
}

static void cast(const vf_cpu_call *call) {
    vf_cpu_for_ranges(call, vf_elements(call->operands.out[0].shape), 1, cast_range, NULL);
}

// For copies, and work too small to matter.
static void plain(const vf_cpu_call *call) {
    vf_op_info_of(call->operands.node->op)->reference(&call->operands);
}

static double count_outside(const vf_cpu_call *call, const void *context, int64_t first,
                            int64_t end) {
    (void)context;
    const vf_operands *o = &call->operands;
    return !call->simd->all_within(o->in[0].data + first, end - first, o->node->check_finite.bound);
}

static double sum_squares(const vf_cpu_call *call, const void *context, int64_t first,
                          int64_t end) {
    (void)context;
    const float *x = call->operands.in[0].data + first;
    return call->simd->dot(x, x, end - first);
}

static void check_finite(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    float *hyper = memmove(o->out[0].data, o->in[1].data, sizeof(float[VF_HYPER_COUNT]));
    if (hyper[VF_HYPER_FOUND_INF] == 0 &&
        vf_cpu_for_ranges(call, vf_elements(o->in[0].shape), 1, count_outside, NULL) > 0)
        hyper[VF_HYPER_FOUND_INF] = o->node->check_finite.mark;
    if (hyper[VF_HYPER_FOUND_INF] == 0 && o->node->check_finite.adds_squares)
        hyper[VF_HYPER_GRAD_SQUARES + o->node->check_finite.group] +=
            (float)vf_cpu_for_ranges(call, vf_elements(o->in[0].shape), 1, sum_squares, NULL);
}

// In short runs, whose float32 sums lose nothing that splitting a batch would show.
static double distance_range(const vf_cpu_call *call, const void *context, int64_t first,
                             int64_t end) {
    (void)context;
    enum { RUN = 512 };
    const vf_operands *o = &call->operands;
    double sum = 0;
    for (int64_t at = first; at < end; at += RUN)
        sum += call->simd->distance(o->in[0].data + at, vf_offset_or_null(o->in[1].data, at),
                                    vf_min(RUN, end - at), o->node->distance);
    return sum;
}

static void distance(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    double sum = vf_cpu_for_ranges(call, vf_elements(o->in[0].shape), 1, distance_range, NULL);
    o->out[0].data[0] += (float)(sum * o->node->distance.scale);
}

static double magnitude_rows(const vf_cpu_call *call, const void *context, int64_t first,
                             int64_t end) {
    (void)context;
    const vf_operands *o = &call->operands;
    int64_t bins = o->in[0].shape.channels / 2;
    for (int64_t row = first; row < end; row++) {
        const float *x = o->in[0].data + 2 * bins * row;
        float *y = o->out[0].data + row * o->out[0].shape.channels;
        if (o->node->op == VF_OP_MAGNITUDE)
            call->simd->magnitude(y, x, bins, o->node->value);
        else
            call->simd->magnitude_grad(y, x, o->in[1].data + bins * row, bins, o->node->value);
    }
    return 0;
}

static void magnitude(const vf_cpu_call *call) {
    vf_shape shape = call->operands.in[0].shape;
    vf_cpu_for_ranges(call, shape.rows, shape.channels, magnitude_rows, NULL);
}

// Frames overlap, so one thread takes a whole clip.
static void frame_clip(const void *context, int64_t item, int thread) {
    (void)thread;
    const vf_cpu_call *call = context;
    const vf_operands *o = &call->operands;
    bool forward = o->node->op == VF_OP_UNFOLD;
    vf_array signal = forward ? o->in[0] : o->out[0], frames = forward ? o->out[0] : o->in[0];
    int clip = (int)item;
    int64_t length = vf_clip_rows(signal.shape, clip), width = frames.shape.channels;
    int64_t count = vf_clip_rows(frames.shape, clip), hop = o->node->unfold.hop;
    int64_t before = o->node->unfold.before;
    float *samples = signal.data + vf_clip_start(signal.shape, clip);
    float *rows = frames.data + vf_clip_start(frames.shape, clip) * width;
    if (!forward)
        memset(samples, 0, (size_t)length * sizeof *samples);

    // The frames from `begin` to `end` lie wholly inside the clip.
    int64_t begin = vf_min(vf_ceil_div(before, hop), count);
    int64_t end = vf_clamp(vf_floor_div(length + before - width, hop) + 1, begin, count);
    if (begin < end && forward)
        call->simd->copy_leaky(rows + begin * width, samples + (begin * hop - before),
                               (vf_block){end - begin, width, width, hop}, 1);
    else if (begin < end)
        call->simd->accumulate(samples + (begin * hop - before), rows + begin * width,
                               (vf_block){end - begin, width, hop, width});
    for (int64_t edge = 0; edge < count - (end - begin); edge++) {
        int64_t t = edge < begin ? edge : edge + end - begin;
        for (int64_t j = 0; j < width; j++) {
            float *sample = &samples[vf_reflect(t * hop - before + j, length)];
            if (forward)
                rows[t * width + j] = *sample;
            else
                *sample += rows[t * width + j];
        }
    }
}

static void unfold(const vf_cpu_call *call) {
    vf_cpu_for_items(call, call->operands.out[0].shape.clips, frame_clip, call);
}

const vf_cpu_kernel vf_cpu_elementwise = {.run = elementwise};
const vf_cpu_kernel vf_cpu_cast = {.run = cast};
const vf_cpu_kernel vf_cpu_plain = {.run = plain};
const vf_cpu_kernel vf_cpu_check_finite = {.run = check_finite};
const vf_cpu_kernel vf_cpu_distance = {.run = distance};
const vf_cpu_kernel vf_cpu_magnitude = {.run = magnitude};
const vf_cpu_kernel vf_cpu_unfold = {.run = unfold};
