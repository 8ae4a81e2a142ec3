// Layer normalisation (Ba, Kiros and Hinton, 2016), group normalisation (Wu and He, 2018) and RMS
// normalisation (Zhang and Sennrich, 2019), without their gains and biases.
#include "graph/rules.h"

vf_tensor vf_plain_layer_norm(vf_graph *graph, vf_tensor x, float epsilon) {
    return vf_emit(graph, (vf_node){VF_OP_LAYER_NORM, .in = {x}, .value = epsilon},
                   vf_shape_of(graph, x));
}

vf_tensor vf_plain_group_norm(vf_graph *graph, vf_tensor x, int groups, float epsilon) {
    vf_shape shape = vf_shape_of(graph, x);
    vf_node node = {VF_OP_GROUP_NORM, .in = {x}, .grouping = {groups, epsilon}};
    vf_require(graph, node.op, shape.clips && groups > 0 && shape.channels % groups == 0,
               "it takes clips whose channels divide among the groups");
    return vf_emit(graph, node, shape);
}

vf_tensor vf_plain_rms_norm(vf_graph *graph, vf_tensor x, float floor) {
    return vf_emit(graph, (vf_node){VF_OP_RMS_NORM, .in = {x}, .value = floor},
                   vf_shape_of(graph, x));
}

// The elements that share their statistics.
typedef struct {
    int64_t first, rows, width;
} patch;

static int64_t element_of(const vf_operands *o, patch p, int64_t i) {
    return p.first + i / p.width * o->in[0].shape.channels + i % p.width;
}

// Without a `dy`, the op itself.
static void normalise_patch(const vf_operands *o, patch p, float epsilon) {
    const float *x = o->in[0].data, *dy = o->in[1].data;
    int64_t count = p.rows * p.width;
    double mean = 0, variance = 0, dy_mean = 0, along = 0, share = 1 / (double)count;
    for (int64_t i = 0; i < count; i++)
        mean += x[element_of(o, p, i)] * share;
    for (int64_t i = 0; i < count; i++)
        variance += pow(x[element_of(o, p, i)] - mean, 2) * share;
    double deviation = sqrt(variance + epsilon);
    for (int64_t i = 0; dy && i < count; i++) {
        int64_t at = element_of(o, p, i);
        dy_mean += dy[at] * share;
        along += dy[at] * (x[at] - mean) / deviation * share;
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t at = element_of(o, p, i);
        double y = (x[at] - mean) / deviation;
        o->out[0].data[at] = (float)(dy ? (dy[at] - dy_mean - y * along) / deviation : y);
    }
}

static void layer_norm(const vf_operands *o) {
    vf_shape shape = o->in[0].shape;
    for (int64_t row = 0; row < shape.rows; row++)
        normalise_patch(o, (patch){row * shape.channels, 1, shape.channels}, o->node->value);
}

static void group_norm(const vf_operands *o) {
    vf_shape shape = o->in[0].shape;
    int width = shape.channels / o->node->grouping.groups;
    for (int clip = 0; clip < shape.clips; clip++)
        for (int channel = 0; channel < shape.channels; channel += width) {
            patch p = {vf_clip_start(shape, clip) * shape.channels + channel,
                       vf_clip_rows(shape, clip), width};
            normalise_patch(o, p, o->node->grouping.epsilon);
        }
}

static void rms_norm(const vf_operands *o) {
    int width = o->in[0].shape.channels;
    for (int64_t row = 0; row < o->in[0].shape.rows; row++) {
        const float *x = vf_row_of(o->in[0], row);
        double squares = 0;
        for (int i = 0; i < width; i++)
            squares += pow(x[i], 2);
        for (int i = 0; i < width; i++)
            vf_row_of(o->out[0], row)[i] =
                (float)(x[i] / fmax(sqrt(squares / width), o->node->value));
    }
}

static void gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_node back = *node;
    back.op = node->op == VF_OP_LAYER_NORM ? VF_OP_LAYER_NORM_GRAD : VF_OP_GROUP_NORM_GRAD;
    back.in[1] = dy;
    vf_accumulate_grad(autograd, node->in[0],
                       vf_emit(autograd->graph, back, vf_shape_of(autograd->graph, dy)));
}

const vf_op_info vf_layer_norm_op = {layer_norm, gradient, .in_place = 1 << 0};
const vf_op_info vf_layer_norm_grad_op = {layer_norm, .in_place = 1 << 0 | 1 << 1};
const vf_op_info vf_group_norm_op = {group_norm, gradient, .in_place = 1 << 0};
const vf_op_info vf_group_norm_grad_op = {group_norm, .in_place = 1 << 0 | 1 << 1};
const vf_op_info vf_rms_norm_op = {rms_norm, .in_place = 1 << 0};
