// Inverted dropout, and WaveNet's gate (van den Oord et al., 2016), which absorbs a dropout before
// it. No mask is kept: the backward pass draws it again.
#include "graph/rules.h"

vf_dropout_settings vf_dropout_site(vf_graph *graph, float rate) {
    return (vf_dropout_settings){vf_random(graph->dropout_key, (uint64_t)graph->dropout_sites++),
                                 graph->drops ? rate : 0};
}

vf_tensor vf_dropout(vf_graph *graph, vf_tensor x, float rate) {
    vf_node node = {VF_OP_DROPOUT, .in = {x}, .dropout = vf_dropout_site(graph, rate)};
    vf_require(graph, node.op, vf_shape_of(graph, x).clips && rate < 1,
               "it takes clips, and a rate below 1");
    return node.dropout.rate > 0 ? vf_emit(graph, node, vf_shape_of(graph, x)) : x;
}

static void dropout(const vf_operands *o) {
    for (int clip = 0; clip < o->in[0].shape.clips; clip++) {
        vf_array x = vf_clip_of(o->in[0], clip), y = vf_clip_of(o->out[0], clip);
        vf_mask mask = vf_mask_of(o->node->dropout, x.shape.first_clip);
        for (int64_t i = 0; i < vf_elements(x.shape); i++)
            y.data[i] = x.data[i] * vf_mask_at(mask, (uint32_t)i);
    }
}

static void dropout_gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_node back = {VF_OP_DROPOUT, .in = {dy}, .dropout = node->dropout};
    vf_accumulate_grad(autograd, node->in[0],
                       vf_emit(autograd->graph, back, vf_shape_of(autograd->graph, dy)));
}

vf_tensor vf_gate(vf_graph *graph, vf_tensor x) {
    vf_shape shape = vf_shape_of(graph, x);
    const vf_node *before = vf_producer_of(graph, x);
    vf_node node = {VF_OP_GATE, .in = {x}, .dropout = {0}};
    if (before && before->op == VF_OP_DROPOUT) {
        node.in[0] = before->in[0];
        node.dropout = before->dropout;
    }
    vf_require(graph, node.op, shape.clips && shape.channels % 2 == 0,
               "it takes clips with pairs of channels");
    return vf_emit(graph, node, vf_with_channels(shape, shape.channels / 2));
}

static void gate_clip(const vf_operands *o, int clip) {
    vf_array x = vf_clip_of(o->in[0], clip), dy = vf_clip_of(o->in[1], clip);
    float *out = vf_clip_of(o->out[0], clip).data;
    vf_mask mask = vf_mask_of(o->node->dropout, x.shape.first_clip);
    int64_t half = x.shape.channels / 2;
    for (int64_t i = 0; i < x.shape.rows * half; i++) {
        int64_t a = i + i / half * half, b = a + half;
        double keep_a = vf_mask_at(mask, (uint32_t)a), keep_b = vf_mask_at(mask, (uint32_t)b);
        double value = tanh(keep_a * x.data[a]), opening = 1 / (1 + exp(-keep_b * x.data[b]));
        if (!dy.data) {
            out[i] = (float)(value * opening);
            continue;
        }
        out[a] = (float)(dy.data[i] * keep_a * (1 - value * value) * opening);
        out[b] = (float)(dy.data[i] * keep_b * value * opening * (1 - opening));
    }
}

static void gate(const vf_operands *o) {
    for (int clip = 0; clip < o->in[0].shape.clips; clip++)
        gate_clip(o, clip);
}

static void gate_gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_tensor x = node->in[0];
    vf_node back = {VF_OP_GATE_GRAD, .in = {x, dy}, .dropout = node->dropout};
    vf_accumulate_grad(autograd, x,
                       vf_emit(autograd->graph, back, vf_shape_of(autograd->graph, x)));
}

const vf_op_info vf_dropout_op = {dropout, dropout_gradient, .in_place = 1 << 0};
const vf_op_info vf_gate_op = {gate, .gradient = gate_gradient};
const vf_op_info vf_gate_grad_op = {gate, .in_place = 1 << 0};
