// Layer normalisation (Ba, Kiros and Hinton, 2016), without its gain and bias.
#include "graph/rules.h"

vf_tensor vf_standardise(vf_graph *graph, vf_tensor x, float epsilon) {
    return vf_emit(graph, (vf_node){VF_OP_STANDARDISE, .in = {x}, .value = epsilon},
                   vf_shape_of(graph, x));
}

// Without `dy`, the op itself.
static void standardise_row(float *out, const float *x, const float *dy, int width, float epsilon) {
    double mean = 0, variance = 0, dy_mean = 0, along = 0;
    for (int i = 0; i < width; i++)
        mean += (double)x[i] / width;
    for (int i = 0; i < width; i++)
        variance += (x[i] - mean) * (x[i] - mean) / width;
    double deviation = sqrt(variance + epsilon);
    for (int i = 0; dy && i < width; i++) {
        dy_mean += (double)dy[i] / width;
        along += dy[i] * (x[i] - mean) / deviation / width;
    }
    for (int i = 0; i < width; i++) {
        double y = (x[i] - mean) / deviation;
        out[i] = (float)(dy ? (dy[i] - dy_mean - y * along) / deviation : y);
    }
}

static void standardise(const vf_operands *o) {
    for (int64_t row = 0; row < o->in[0].shape.rows; row++)
        standardise_row(vf_row_of(o->out[0], row), vf_row_of(o->in[0], row),
                        o->in[1].data ? vf_row_of(o->in[1], row) : NULL, o->in[0].shape.channels,
                        o->node->value);
}

static void gradient(vf_tape *tape, const vf_node *node, vf_tensor dy) {
    vf_node back = {VF_OP_STANDARDISE_GRAD, .in = {node->in[0], dy}, .value = node->value};
    vf_tape_add(tape, node->in[0], vf_emit(tape->graph, back, vf_shape_of(tape->graph, dy)));
}

const vf_op_info vf_standardise_op = {"standardise", standardise, gradient, .in_place = 1 << 0};
const vf_op_info vf_standardise_grad_op = {"standardise_grad", standardise,
                                           .in_place = 1 << 0 | 1 << 1};
