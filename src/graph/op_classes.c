// Ops on rows whose channels score classes. No probabilities are kept: the backward pass computes
// them again, in the place of the logits.
#include "graph/rules.h"

enum { LOGITS, TARGETS, DY };

vf_tensor vf_cross_entropy(vf_graph *graph, vf_tensor logits, vf_tensor targets) {
    vf_shape shape = vf_with_channels(vf_shape_of(graph, logits), 1);
    vf_require(graph, VF_OP_CROSS_ENTROPY, vf_same_shape(shape, vf_shape_of(graph, targets)),
               "it takes one target for each row");
    return vf_emit(graph, (vf_node){VF_OP_CROSS_ENTROPY, .in = {logits, targets}}, shape);
}

vf_tensor vf_row_argmax(vf_graph *graph, vf_tensor x) {
    return vf_emit(graph, (vf_node){VF_OP_ARGMAX, .in = {x}},
                   vf_with_channels(vf_shape_of(graph, x), 1));
}

static int first_largest(const float *x, int count) {
    int best = 0;
    float maximum = -INFINITY;
    for (int i = 0; i < count; i++)
        if (x[i] > maximum)
            maximum = x[best = i];
    return best;
}

static void argmax(const vf_operands *o) {
    for (int64_t row = 0; row < o->in[0].shape.rows; row++)
        o->out[0].data[row] =
            (float)first_largest(vf_row_of(o->in[0], row), o->in[0].shape.channels);
}

static void cross_entropy(const vf_operands *o) {
    int classes = o->in[LOGITS].shape.channels;
    for (int64_t row = 0; row < o->in[LOGITS].shape.rows; row++) {
        const float *x = vf_row_of(o->in[LOGITS], row), *dy = o->in[DY].data;
        float *out = vf_row_of(o->out[0], row);
        int64_t target = vf_linked_row(o->in[TARGETS].data, row, classes);
        double maximum = x[first_largest(x, classes)], sum = 0;
        for (int i = 0; i < classes; i++)
            sum += exp(x[i] - maximum);
        if (!dy)
            *out = target < 0 ? 0 : (float)(log(sum) + maximum - x[target]);
        for (int i = 0; dy && i < classes; i++)
            out[i] =
                target < 0 ? 0 : (float)(dy[row] * (exp(x[i] - maximum) / sum - (i == target)));
    }
}

static void gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_tensor logits = node->in[LOGITS];
    vf_node back = {VF_OP_CROSS_ENTROPY_GRAD, .in = {logits, node->in[TARGETS], dy}};
    vf_accumulate_grad(autograd, logits,
                       vf_emit(autograd->graph, back, vf_shape_of(autograd->graph, logits)));
}

const vf_op_info vf_cross_entropy_op = {cross_entropy, .gradient = gradient};
const vf_op_info vf_cross_entropy_grad_op = {cross_entropy, .in_place = 1 << LOGITS};
const vf_op_info vf_argmax_op = {.reference = argmax};
