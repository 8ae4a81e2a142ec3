// Convolution, its transpose and its weight's gradient: three readings of one sum of products (see
// vf_geometry), so each is the gradient of the others.
#include "graph/rules.h"

static int64_t span_of(const vf_geometry *g) {
    return (int64_t)g->dilation * (g->kernel_size - 1) + 1;
}

static int64_t narrow_rows(int64_t wide, const void *geometry) {
    const vf_geometry *g = geometry;
    int64_t slack = wide / g->lanes + 2 * (int64_t)g->padding - span_of(g);
    return (vf_floor_div(slack, g->stride) + 1) * g->lanes;
}

static int64_t wide_rows(int64_t narrow, const void *geometry) {
    const vf_geometry *g = geometry;
    return ((narrow / g->lanes - 1) * g->stride + span_of(g) - 2 * (int64_t)g->padding) * g->lanes;
}

static vf_tensor convolve(vf_graph *graph, vf_op op, vf_tensor x, vf_tensor weight, vf_tensor bias,
                          vf_geometry g) {
    g.stride = (int)vf_max(g.stride, 1);
    g.dilation = (int)vf_max(g.dilation, 1);
    g.groups = (int)vf_max(g.groups, 1);
    g.lanes = (int)vf_max(g.lanes, 1);
    vf_shape in = vf_shape_of(graph, x), weights = vf_shape_of(graph, weight);
    bool whole_lanes = in.clips > 0;
    for (int clip = 0; clip < in.clips; clip++)
        whole_lanes = whole_lanes && vf_clip_rows(in, clip) % g.lanes == 0;
    if (!vf_require(graph, op, whole_lanes, "it takes clips that hold whole lanes") ||
        !vf_require(graph, op,
                    !weights.clips && g.kernel_size > 0 && weights.channels % g.kernel_size == 0 &&
                        weights.rows % g.groups == 0,
                    "the weight does not divide by its kernel size and groups"))
        return VF_NONE;

    int wide = weights.channels / g.kernel_size * g.groups, narrow = (int)weights.rows;
    bool forward = op == VF_OP_CONV;
    vf_shape out =
        vf_derived_shape(graph, in, forward ? narrow : wide, forward ? narrow_rows : wide_rows, &g);
    vf_require(graph, op, in.channels == (forward ? wide : narrow),
               "the weight is for another number of channels");
    vf_require(graph, op,
               !bias || vf_same_shape(vf_shape_of(graph, bias), vf_shared_shape(1, out.channels)),
               "the bias is for another number of channels");
    float slope = vf_absorb_leaky(graph, &x);
    return vf_emit(graph, (vf_node){.op = op, .in = {x, weight, bias}, .conv = {g, slope, 1}}, out);
}

vf_tensor vf_conv(vf_graph *graph, vf_tensor x, vf_tensor weight, vf_tensor bias,
                  vf_geometry geometry) {
    return convolve(graph, VF_OP_CONV, x, weight, bias, geometry);
}

vf_tensor vf_conv_transpose(vf_graph *graph, vf_tensor x, vf_tensor weight, vf_tensor bias,
                            vf_geometry geometry) {
    return convolve(graph, VF_OP_CONV_TRANSPOSE, x, weight, bias, geometry);
}

static void gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_graph *graph = autograd->graph;
    vf_tensor x = node->in[VF_CONV_X], weight = node->in[VF_CONV_WEIGHT];
    vf_tensor bias = node->in[VF_CONV_BIAS];
    vf_geometry geometry = node->conv.geometry;
    float slope = node->conv.slope;
    bool forward = node->op == VF_OP_CONV;
    vf_require(graph, node->op, !node->in[VF_CONV_GATE], "a gradient has no gradient");

    vf_accumulate_grad(autograd, node->in[VF_CONV_ADDEND], dy);
    if (vf_requires_grad(autograd, bias))
        vf_add_rows(graph, vf_grad_accumulator(autograd, bias), dy, VF_NONE);
    if (vf_requires_grad(autograd, weight))
        vf_append(graph, (vf_node){.op = VF_OP_CONV_WGRAD,
                                   .in = {forward ? x : dy, forward ? dy : x},
                                   .out = {vf_grad_accumulator(autograd, weight)},
                                   .conv = {geometry, forward ? slope : 1, forward ? 1 : slope}});
    if (vf_requires_grad(autograd, x)) {
        vf_node back = {.op = forward ? VF_OP_CONV_TRANSPOSE : VF_OP_CONV,
                        .in = {dy, weight, [VF_CONV_GATE] = slope == 1 ? VF_NONE : x},
                        .conv = {geometry, 1, slope}};
        vf_accumulate_grad(autograd, x, vf_emit(graph, back, vf_shape_of(graph, x)));
    }
}

static double flops(const vf_graph *graph, const vf_node *node) {
    vf_tensor narrow =
        node->op == VF_OP_CONV ? node->out[0] : node->in[node->op != VF_OP_CONV_TRANSPOSE];
    vf_tensor weight = node->op == VF_OP_CONV_WGRAD ? node->out[0] : node->in[VF_CONV_WEIGHT];
    return 2.0 * (double)vf_shape_of(graph, narrow).rows *
           (double)vf_elements(vf_shape_of(graph, weight));
}

// The row of the other signal's clip that `row` meets through `tap`, or -1 for none.
static int64_t row_across(const vf_geometry *g, bool from_narrow, int64_t row, int tap,
                          int64_t other_rows) {
    int64_t position = row / g->lanes, shift = (int64_t)tap * g->dilation - g->padding;
    if (!from_narrow && (position - shift) % g->stride != 0)
        return -1;
    position = from_narrow ? position * g->stride + shift : (position - shift) / g->stride;
    int64_t other = position * g->lanes + row % g->lanes;
    return position >= 0 && other < other_rows ? other : -1;
}

// With no branch on the sign, since checking a device spends most of its time here.
static inline double factor_at(const vf_operands *o, int input, int64_t at, float slope) {
    const float gains[] = {slope, 1}, x = vf_number_at(o->in[input], at), y = x * gains[x > 0];
    return o->node->conv.rounds ? vf_round_to_bf16(y) : y;
}

static double sum_of_products(const vf_operands *o, int clip, int64_t row, int channel) {
    const vf_geometry *g = &o->node->conv.geometry;
    vf_array x = o->in[VF_CONV_X];
    bool forward = o->node->op == VF_OP_CONV;
    int64_t ins = x.shape.channels / g->groups, outs = o->out[0].shape.channels / g->groups;
    int64_t first_in = channel / outs * ins;
    double sum = 0;
    for (int tap = 0; tap < g->kernel_size; tap++) {
        int64_t source = row_across(g, forward, row, tap, vf_clip_rows(x.shape, clip));
        if (source < 0)
            continue;
        int64_t first = (vf_clip_start(x.shape, clip) + source) * x.shape.channels + first_in;
        for (int64_t i = 0; i < ins; i++) {
            int64_t weight = forward
                                 ? ((int64_t)channel * g->kernel_size + tap) * ins + i
                                 : ((first_in + i) * g->kernel_size + tap) * outs + channel % outs;
            sum += factor_at(o, VF_CONV_WEIGHT, weight, 1) *
                   factor_at(o, VF_CONV_X, first + i, o->node->conv.slope);
        }
    }
    return sum;
}

static void conv(const vf_operands *o) {
    vf_array y = o->out[0], gate = o->in[VF_CONV_GATE], addend = o->in[VF_CONV_ADDEND];
    const float *bias = o->in[VF_CONV_BIAS].data;
    int64_t at = 0;
    for (int clip = 0; clip < y.shape.clips; clip++)
        for (int64_t row = 0; row < vf_clip_rows(y.shape, clip); row++)
            for (int channel = 0; channel < y.shape.channels; channel++, at++) {
                double value = sum_of_products(o, clip, row, channel) + (bias ? bias[channel] : 0);
                if (gate.data && !(vf_number_at(gate, at) > 0))
                    value *= o->node->conv.gate_slope;
                vf_set_number(y, at, (float)(value + (addend.data ? vf_number_at(addend, at) : 0)));
            }
}

static double correlation(const vf_operands *o, int narrow_channel, int tap, int wide_channel) {
    const vf_conv_settings *settings = &o->node->conv;
    vf_array wide = o->in[0], narrow = o->in[1];
    double sum = 0;
    for (int clip = 0; clip < narrow.shape.clips; clip++)
        for (int64_t row = 0; row < vf_clip_rows(narrow.shape, clip); row++) {
            int64_t other =
                row_across(&settings->geometry, true, row, tap, vf_clip_rows(wide.shape, clip));
            if (other < 0)
                continue;
            int64_t w = (vf_clip_start(wide.shape, clip) + other) * wide.shape.channels;
            int64_t n = (vf_clip_start(narrow.shape, clip) + row) * narrow.shape.channels;
            sum += factor_at(o, 0, w + wide_channel, settings->slope) *
                   factor_at(o, 1, n + narrow_channel, settings->gate_slope);
        }
    return sum;
}

static void conv_wgrad(const vf_operands *o) {
    const vf_geometry *g = &o->node->conv.geometry;
    int wides = o->in[0].shape.channels / g->groups, narrows = o->in[1].shape.channels / g->groups;
    float *sum = o->out[0].data;
    for (int n = 0; n < o->in[1].shape.channels; n++)
        for (int tap = 0; tap < g->kernel_size; tap++)
            for (int w = 0; w < wides; w++)
                *sum++ += (float)correlation(o, n, tap, n / narrows * wides + w);
}

const vf_op_info vf_conv_op = {conv, gradient, flops, .in_place = 1 << VF_CONV_ADDEND,
                               .addend = VF_CONV_ADDEND};
const vf_op_info vf_conv_transpose_op = {conv, gradient, flops, .in_place = 1 << VF_CONV_ADDEND,
                                         .addend = VF_CONV_ADDEND};
const vf_op_info vf_conv_wgrad_op = {conv_wgrad, .flops = flops, .accumulates = true};
