// Rotary position embedding (Su et al., 2021). It has no gradient.
#include "graph/rules.h"

vf_tensor vf_rotary(vf_graph *graph, vf_tensor x, vf_tensor frequencies, int depth) {
    vf_shape shape = vf_shape_of(graph, x), pairs = vf_shape_of(graph, frequencies);
    vf_node node = {VF_OP_ROTARY, .in = {x, frequencies}, .depth = depth};
    vf_require(graph, node.op, shape.clips && depth > 0 && shape.channels % depth == 0,
               "it takes clips whose channels divide among the heads");
    vf_require(graph, node.op,
               !pairs.clips && pairs.rows == 1 &&
                   pairs.channels <= vf_min(depth / 2, VF_MAX_ROTARY_PAIRS),
               "it takes one shared row of frequencies, with two channels of a head for each");
    return vf_emit(graph, node, shape);
}

static void rotate_head(float *y, const float *x, int depth, vf_array frequencies, int64_t row) {
    int pairs = frequencies.shape.channels;
    memmove(y, x, (size_t)depth * sizeof *y);
    for (int m = 0; m < pairs; m++) {
        double angle = (float)row * frequencies.data[m], a = y[m], b = y[pairs + m];
        y[m] = (float)(a * cos(angle) - b * sin(angle));
        y[pairs + m] = (float)(b * cos(angle) + a * sin(angle));
    }
}

static void rotary(const vf_operands *o) {
    for (int clip = 0; clip < o->in[0].shape.clips; clip++) {
        vf_array x = vf_clip_of(o->in[0], clip), y = vf_clip_of(o->out[0], clip);
        for (int64_t at = 0; at < vf_elements(x.shape); at += o->node->depth)
            rotate_head(y.data + at, x.data + at, o->node->depth, o->in[1], at / x.shape.channels);
    }
}

const vf_op_info vf_rotary_op = {rotary, .in_place = 1 << 0};
