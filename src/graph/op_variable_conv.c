// The location-variable convolution (Zeng et al., 2021), in which each frame of a signal has a
// kernel and a bias of its own. It has no gradient.
#include "graph/rules.h"

enum { X, KERNELS, BIASES };

vf_tensor vf_variable_conv(vf_graph *graph, vf_tensor x, vf_tensor kernels, vf_tensor biases) {
    vf_shape in = vf_shape_of(graph, x), frames = vf_shape_of(graph, kernels);
    int outs = vf_shape_of(graph, biases).channels;
    if (!vf_require(graph, VF_OP_VARIABLE_CONV,
                    in.clips && frames.clips &&
                        vf_same_shape(vf_with_channels(frames, outs), vf_shape_of(graph, biases)),
                    "it takes clips, with a kernel and a bias for each frame"))
        return VF_NONE;
    int taps = frames.channels / in.channels / outs, hop = (int)(in.rows / frames.rows);
    vf_node node = {VF_OP_VARIABLE_CONV, .in = {x, kernels, biases}, .variable_conv = {taps, hop}};
    vf_require(graph, node.op, taps % 2 && frames.channels == in.channels * outs * taps,
               "a kernel has an odd number of taps for each input and output");
    for (int clip = 0; clip < in.clips; clip++)
        vf_require(graph, node.op, vf_clip_rows(in, clip) == hop * vf_clip_rows(frames, clip),
                   "every frame has the same number of rows");
    return vf_emit(graph, node, vf_with_channels(in, outs));
}

static double output_at(const vf_operands *o, int clip, int64_t row, int out) {
    vf_variable_conv_settings s = o->node->variable_conv;
    vf_array x = vf_clip_of(o->in[X], clip);
    const float *kernel = vf_row_of(vf_clip_of(o->in[KERNELS], clip), row / s.hop);
    double sum = vf_row_of(vf_clip_of(o->in[BIASES], clip), row / s.hop)[out];
    for (int tap = 0; tap < s.taps; tap++) {
        int64_t source = row + tap - s.taps / 2;
        for (int in = 0; source >= 0 && source < x.shape.rows && in < x.shape.channels; in++)
            sum += (double)kernel[(in * o->out[0].shape.channels + out) * s.taps + tap] *
                   vf_row_of(x, source)[in];
    }
    return sum;
}

static void variable_conv(const vf_operands *o) {
    vf_shape shape = o->out[0].shape;
    float *y = o->out[0].data;
    for (int clip = 0; clip < shape.clips; clip++)
        for (int64_t row = 0; row < vf_clip_rows(shape, clip); row++)
            for (int out = 0; out < shape.channels; out++)
                *y++ = (float)output_at(o, clip, row, out);
}

static double flops(const vf_graph *graph, const vf_node *node) {
    return 2.0 * node->variable_conv.hop *
           (double)vf_elements(vf_shape_of(graph, node->in[KERNELS]));
}

const vf_op_info vf_variable_conv_op = {variable_conv, .flops = flops};
