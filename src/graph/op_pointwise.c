// Ops that treat each element alone.
#include "graph/rules.h"

#include <math.h>

vf_tensor vf_add(vf_graph *graph, vf_tensor a, vf_tensor b) {
    if (!a || !b)
        return a ? a : b;
    vf_shape shape = vf_shape_of(graph, a);
    if (!vf_require(graph, VF_OP_ADD, vf_same_shape(shape, vf_shape_of(graph, b)),
                    "its operands differ in shape"))
        return VF_NONE;
    vf_tensor fused = vf_absorb_addend(graph, b, a);
    if (!fused)
        fused = vf_absorb_addend(graph, a, b);
    return fused ? fused
                 : vf_emit(graph, (vf_node){.op = VF_OP_ADD, .in = {a, b}, .value = 1}, shape);
}

static void add(const vf_operands *o) {
    for (int64_t i = 0; i < vf_elements(o->out[0].shape); i++)
        o->out[0].data[i] = (o->in[0].data[i] + o->in[1].data[i]) * o->node->value;
}

static void add_gradient(vf_tape *tape, const vf_node *node, vf_tensor dy) {
    if (node->value != 1)
        dy = vf_scale(tape->graph, dy, node->value);
    vf_tape_add(tape, node->in[0], dy);
    vf_tape_add(tape, node->in[1], dy);
}

static vf_tensor apply(vf_graph *graph, vf_tensor x, vf_function function, float value) {
    vf_node node = {.op = VF_OP_MAP, .in = {x}, .map = {function, value}};
    return vf_emit(graph, node, vf_shape_of(graph, x));
}

vf_tensor vf_scale(vf_graph *graph, vf_tensor x, float factor) {
    const vf_node *last = vf_fresh_producer_of(graph, x);
    if (!last || last->op != VF_OP_ADD)
        return apply(graph, x, VF_SCALE, factor);
    vf_node scaled = *last;
    scaled.value *= factor;
    return vf_emit(graph, scaled, vf_shape_of(graph, x));
}

vf_tensor vf_leaky(vf_graph *graph, vf_tensor x, float slope) {
    return apply(graph, x, VF_LEAKY, slope);
}

vf_tensor vf_tanh(vf_graph *graph, vf_tensor x) {
    return apply(graph, x, VF_TANH, 0);
}

vf_tensor vf_log_above(vf_graph *graph, vf_tensor x, float floor) {
    return apply(graph, x, VF_LOG_ABOVE, floor);
}

float vf_absorb_leaky(const vf_graph *graph, vf_tensor *x) {
    const vf_node *node = vf_producer_of(graph, *x);
    if (!node || node->op != VF_OP_MAP || node->map.function != VF_LEAKY)
        return 1;
    *x = node->in[0];
    return node->map.value;
}

static double value_at(vf_map_settings f, double x) {
    switch (f.function) {
    case VF_SCALE:
        return f.value * x;
    case VF_LEAKY:
        return x > 0 ? x : f.value * x;
    case VF_TANH:
        return tanh(x);
    default:
        return log(x < f.value ? f.value : x);
    }
}

static double slope_at(vf_map_settings f, double x) {
    switch (f.function) {
    case VF_SCALE:
        return f.value;
    case VF_LEAKY:
        return x > 0 ? 1 : f.value;
    case VF_TANH:
        return 1 - tanh(x) * tanh(x);
    default:
        return x < f.value ? 0 : 1 / x;
    }
}

static void map(const vf_operands *o) {
    for (int64_t i = 0; i < vf_elements(o->out[0].shape); i++)
        o->out[0].data[i] = (float)value_at(o->node->map, o->in[0].data[i]);
}

static void map_grad(const vf_operands *o) {
    for (int64_t i = 0; i < vf_elements(o->out[0].shape); i++)
        o->out[0].data[i] = (float)(o->in[1].data[i] * slope_at(o->node->map, o->in[0].data[i]));
}

static void map_gradient(vf_tape *tape, const vf_node *node, vf_tensor dy) {
    vf_graph *graph = tape->graph;
    vf_node back = {.op = VF_OP_MAP_GRAD, .in = {node->in[0], dy}, .map = node->map};
    // Scaling's gradient does not depend on x, which then need not be kept.
    vf_tape_add(tape, node->in[0],
                node->map.function == VF_SCALE ? vf_scale(graph, dy, node->map.value)
                                               : vf_emit(graph, back, vf_shape_of(graph, dy)));
}

const vf_op_info vf_add_op = {"add", add, add_gradient, .in_place = 1 << 0 | 1 << 1};
const vf_op_info vf_map_op = {"map", map, map_gradient, .in_place = 1 << 0};
const vf_op_info vf_map_grad_op = {"map_grad", map_grad, .in_place = 1 << 0 | 1 << 1};
