// The pointwise half of an LSTM (Hochreiter and Schmidhuber, 1997), with dropout on its output.
#include "graph/rules.h"

enum { INPUT, FORGET, CANDIDATE, OUTPUT, GATES };

vf_tensor vf_lstm_cell(vf_graph *graph, vf_tensor gates, vf_tensor last,
                       vf_dropout_settings dropout, int frame) {
    vf_shape shape = vf_shape_of(graph, last);
    vf_require(
        graph, VF_OP_LSTM_CELL,
        shape.clips && shape.rows == shape.clips && shape.channels % 2 == 0 &&
            vf_same_shape(vf_shape_of(graph, gates), vf_with_channels(shape, 2 * shape.channels)),
        "it takes one row of each clip, with four gates for each unit");
    vf_lstm_cell_settings settings = {dropout, {graph->segment_frames, frame}};
    return vf_emit(
        graph, (vf_node){VF_OP_LSTM_CELL, {gates, last, graph->iteration}, .lstm_cell = settings},
        shape);
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static void lstm_cell_unit(const vf_operands *o, int clip, int64_t unit, double keep) {
    int64_t units = o->in[1].shape.channels / 2;
    const float *gates = vf_row_of(o->in[0], clip) + unit;
    double i = sigmoid(gates[INPUT * units]), f = sigmoid(gates[FORGET * units]);
    double g = tanh((double)gates[CANDIDATE * units]), opening = sigmoid(gates[OUTPUT * units]);
    double last = vf_row_of(o->in[1], clip)[units + unit], c = f * last + i * g;
    float *out = vf_row_of(o->out[0], clip) + unit;
    if (o->node->op == VF_OP_LSTM_CELL) {
        out[0] = (float)(keep * opening * tanh(c));
        out[units] = (float)c;
        return;
    }
    const float *dy = vf_row_of(o->in[3], clip) + unit;
    double dh = keep * dy[0], dc = dy[units] + dh * opening * (1 - tanh(c) * tanh(c));
    out[INPUT * units] = (float)(dc * g * i * (1 - i));
    out[FORGET * units] = (float)(dc * last * f * (1 - f));
    out[CANDIDATE * units] = (float)(dc * i * (1 - g * g));
    out[OUTPUT * units] = (float)(dh * tanh(c) * opening * (1 - opening));
    vf_row_of(o->out[1], clip)[unit] = 0;
    vf_row_of(o->out[1], clip)[units + unit] = (float)(dc * f);
}

static void lstm_cell(const vf_operands *o) {
    vf_shape shape = o->in[1].shape;
    int64_t units = shape.channels / 2;
    for (int clip = 0; clip < shape.clips; clip++) {
        vf_mask mask = vf_mask_of(o->node->lstm_cell.dropout, shape.first_clip + clip);
        int64_t frame =
            vf_slice_start(o->node->lstm_cell.slice, vf_clip_of(o->in[2], clip).data, 1);
        for (int64_t unit = 0; unit < units; unit++)
            lstm_cell_unit(o, clip, unit, vf_mask_at(mask, (uint32_t)(frame * units + unit)));
    }
}

static void gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_graph *graph = autograd->graph;
    vf_node back = {VF_OP_LSTM_CELL_GRAD,
                    {node->in[0], node->in[1], node->in[2], dy},
                    .lstm_cell = node->lstm_cell};
    back.out[1] = vf_new_tensor(graph, vf_shape_of(graph, node->in[1]));
    vf_accumulate_grad(autograd, node->in[0],
                       vf_emit(graph, back, vf_shape_of(graph, node->in[0])));
    vf_accumulate_grad(autograd, node->in[1], back.out[1]);
}

const vf_op_info vf_lstm_cell_op = {lstm_cell, .gradient = gradient};
const vf_op_info vf_lstm_cell_grad_op = {lstm_cell, .in_place = 1 << 0};
