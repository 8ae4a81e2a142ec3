// Ops that treat each element alone.
#include "graph/rules.h"

// If `result` has just come from an op that can take an addend, that op again with `addend`.
static vf_tensor absorb_addend(vf_graph *graph, vf_tensor result, vf_tensor addend) {
    const vf_node *last = vf_fresh_producer_of(graph, result);
    int input = last ? vf_op_info_of(last->op)->addend : 0;
    if (!input || result == addend || last->in[input])
        return VF_NONE;
    vf_node node = *last;
    node.in[input] = addend;
    return vf_emit(graph, node, vf_shape_of(graph, result));
}

vf_tensor vf_add(vf_graph *graph, vf_tensor a, vf_tensor b) {
    if (!a || !b)
        return a ? a : b;
    vf_shape shape = vf_shape_of(graph, a);
    if (!vf_require(graph, VF_OP_ADD, vf_same_shape(shape, vf_shape_of(graph, b)),
                    "its operands differ in shape"))
        return VF_NONE;
    vf_tensor fused = absorb_addend(graph, b, a);
    if (!fused)
        fused = absorb_addend(graph, a, b);
    return fused ? fused
                 : vf_emit(graph, (vf_node){.op = VF_OP_ADD, .in = {a, b}, .value = 1}, shape);
}

static void add(const vf_operands *o) {
    for (int64_t i = 0; i < vf_elements(o->out[0].shape); i++)
        o->out[0].data[i] = (o->in[0].data[i] + o->in[1].data[i]) * o->node->value;
}

static void add_gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    if (node->value != 1)
        dy = vf_scale(autograd->graph, dy, node->value);
    vf_accumulate_grad(autograd, node->in[0], dy);
    vf_accumulate_grad(autograd, node->in[1], dy);
}

static bool spreads_over(const vf_graph *graph, vf_tensor operand, vf_shape shape) {
    vf_shape own = vf_shape_of(graph, operand);
    return vf_same_shape(own, shape) ||
           (shape.clips && vf_same_shape(own, vf_shared_shape(1, shape.channels)));
}

vf_tensor vf_affine(vf_graph *graph, vf_tensor x, vf_tensor scale, vf_tensor shift) {
    vf_shape shape = vf_shape_of(graph, x);
    vf_require(graph, VF_OP_AFFINE,
               spreads_over(graph, scale, shape) && (!shift || spreads_over(graph, shift, shape)),
               "its scale and its shift are like its input, or one row for all clips");
    return vf_emit(graph, (vf_node){VF_OP_AFFINE, .in = {x, scale, shift}}, shape);
}

vf_tensor vf_multiply(vf_graph *graph, vf_tensor x, vf_tensor factor) {
    return vf_affine(graph, x, factor, VF_NONE);
}

static void affine(const vf_operands *o) {
    vf_array scale = o->in[1], shift = o->in[2];
    for (int64_t i = 0; i < vf_elements(o->out[0].shape); i++)
        o->out[0].data[i] =
            (float)((double)o->in[0].data[i] * scale.data[i % vf_elements(scale.shape)] +
                    (shift.data ? shift.data[i % vf_elements(shift.shape)] : 0));
}

// Passes dy times `factor`, if there is one, to an operand that may be one row for all clips.
static void pass_product(vf_autograd *autograd, vf_tensor operand, vf_tensor dy, vf_tensor factor) {
    vf_graph *graph = autograd->graph;
    if (!vf_requires_grad(autograd, operand))
        return;
    if (vf_shape_of(graph, operand).clips != vf_shape_of(graph, dy).clips)
        vf_add_rows(graph, vf_grad_accumulator(autograd, operand), dy, factor);
    else
        vf_accumulate_grad(autograd, operand, factor ? vf_multiply(graph, dy, factor) : dy);
}

static void affine_gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    pass_product(autograd, node->in[1], dy, node->in[0]);
    pass_product(autograd, node->in[0], dy, node->in[1]);
    pass_product(autograd, node->in[2], dy, VF_NONE);
}

static vf_tensor apply(vf_graph *graph, vf_tensor x, vf_unary_function function, float value) {
    vf_node node = {.op = VF_OP_UNARY, .in = {x}, .unary = {function, value}};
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

vf_tensor vf_leaky_relu(vf_graph *graph, vf_tensor x, float slope) {
    return apply(graph, x, VF_LEAKY, slope);
}

vf_tensor vf_tanh(vf_graph *graph, vf_tensor x) {
    return apply(graph, x, VF_TANH, 0);
}

vf_tensor vf_log_clamped(vf_graph *graph, vf_tensor x, float floor) {
    return apply(graph, x, VF_LOG_CLAMPED, floor);
}

vf_tensor vf_exp(vf_graph *graph, vf_tensor x) {
    return apply(graph, x, VF_EXP, 0);
}

vf_tensor vf_sigmoid(vf_graph *graph, vf_tensor x) {
    return apply(graph, x, VF_SIGMOID, 0);
}

vf_tensor vf_softplus(vf_graph *graph, vf_tensor x) {
    return apply(graph, x, VF_SOFTPLUS, 0);
}

vf_tensor vf_softsign(vf_graph *graph, vf_tensor x) {
    return apply(graph, x, VF_SOFTSIGN, 0);
}

vf_tensor vf_sine(vf_graph *graph, vf_tensor x) {
    return apply(graph, x, VF_SINE, 0);
}

vf_tensor vf_gelu(vf_graph *graph, vf_tensor x) {
    return apply(graph, x, VF_GELU, 0);
}

vf_tensor vf_exact_gelu(vf_graph *graph, vf_tensor x) {
    return apply(graph, x, VF_EXACT_GELU, 0);
}

vf_tensor vf_silu(vf_graph *graph, vf_tensor x) {
    return apply(graph, x, VF_SILU, 0);
}

vf_tensor vf_abs(vf_graph *graph, vf_tensor x) {
    return vf_leaky_relu(graph, x, -1);
}

vf_tensor vf_pow(vf_graph *graph, vf_tensor x, float exponent, float floor) {
    return vf_exp(graph, vf_scale(graph, vf_log_clamped(graph, x, floor), exponent));
}

vf_tensor vf_subtract(vf_graph *graph, vf_tensor a, vf_tensor b) {
    return vf_add(graph, a, vf_scale(graph, b, -1));
}

vf_tensor vf_add_scalar(vf_graph *graph, vf_tensor x, float constant) {
    return vf_add(graph, x, vf_fill(graph, vf_shape_of(graph, x), constant));
}

float vf_absorb_leaky(const vf_graph *graph, vf_tensor *x) {
    const vf_node *node = vf_producer_of(graph, *x);
    if (!node || node->op != VF_OP_UNARY || node->unary.function != VF_LEAKY)
        return 1;
    *x = node->in[0];
    return node->unary.value;
}

static double gelu_opening(double x) {
    return 1 / (1 + exp(-x * (VF_GELU_LINEAR + VF_GELU_CUBIC * x * x)));
}

static double normal_cdf(double x) {
    return erfc(-x / sqrt(2)) / 2;
}

static double value_at(vf_unary_settings f, double x) {
    switch (f.function) {
    case VF_SCALE:
        return f.value * x;
    case VF_LEAKY:
        return x > 0 ? x : f.value * x;
    case VF_TANH:
        return tanh(x);
    case VF_EXP:
        return exp(x);
    case VF_SIGMOID:
        return 1 / (1 + exp(-x));
    case VF_SOFTPLUS:
        return (x < 0 ? 0 : x) + log1p(exp(-fabs(x)));
    case VF_SOFTSIGN:
        return x / (1 + fabs(x));
    case VF_SINE:
        return sin(x);
    case VF_GELU:
        return x * gelu_opening(x);
    case VF_EXACT_GELU:
        return x * normal_cdf(x);
    case VF_SILU:
        return x / (1 + exp(-x));
    default:
        return log(x < f.value ? f.value : x);
    }
}

static double slope_at(vf_unary_settings f, double x) {
    switch (f.function) {
    case VF_SCALE:
        return f.value;
    case VF_LEAKY:
        return x > 0 ? 1 : f.value;
    case VF_TANH:
        return 1 - tanh(x) * tanh(x);
    case VF_EXP:
        return exp(x);
    case VF_SIGMOID:
        return value_at(f, x) * value_at(f, -x);
    case VF_SOFTPLUS:
        return 1 / (1 + exp(-x));
    case VF_SOFTSIGN:
        return 1 / ((1 + fabs(x)) * (1 + fabs(x)));
    case VF_SINE:
        return cos(x);
    case VF_GELU:
        return gelu_opening(x) *
               (1 + x * gelu_opening(-x) * (VF_GELU_LINEAR + 3 * VF_GELU_CUBIC * x * x));
    case VF_EXACT_GELU:
        return normal_cdf(x) + x * exp(-x * x / 2) / sqrt(2 * VF_PI);
    case VF_SILU:
        return (1 + x / (1 + exp(x))) / (1 + exp(-x));
    default:
        return x < f.value ? 0 : 1 / x;
    }
}

static void unary(const vf_operands *o) {
    for (int64_t i = 0; i < vf_elements(o->out[0].shape); i++)
        o->out[0].data[i] = (float)value_at(o->node->unary, o->in[0].data[i]);
}

static void unary_grad(const vf_operands *o) {
    for (int64_t i = 0; i < vf_elements(o->out[0].shape); i++)
        o->out[0].data[i] = (float)(o->in[1].data[i] * slope_at(o->node->unary, o->in[0].data[i]));
}

static void unary_gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_graph *graph = autograd->graph;
    vf_node back = {.op = VF_OP_UNARY_GRAD, .in = {node->in[0], dy}, .unary = node->unary};
    // Scaling's gradient does not depend on x, which then need not be kept.
    vf_accumulate_grad(autograd, node->in[0],
                       node->unary.function == VF_SCALE
                           ? vf_scale(graph, dy, node->unary.value)
                           : vf_emit(graph, back, vf_shape_of(graph, dy)));
}

const vf_op_info vf_add_op = {add, add_gradient, .in_place = 1 << 0 | 1 << 1};
const vf_op_info vf_affine_op = {affine, affine_gradient, .in_place = 1 << 0, .addend = 2};
const vf_op_info vf_unary_op = {unary, unary_gradient, .in_place = 1 << 0};
const vf_op_info vf_unary_grad_op = {unary_grad, .in_place = 1 << 0 | 1 << 1};
