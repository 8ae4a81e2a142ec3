// The parts of an STFT that are not matrix products.
#include "graph/rules.h"

typedef struct {
    int width, hop, reflected, multiple;
} framing;

static int64_t frame_count(int64_t samples, const void *context) {
    const framing *f = context;
    int64_t slack = samples + 2 * (int64_t)f->reflected - f->width;
    return vf_round_up(vf_floor_div(slack, f->hop) + 1, f->multiple);
}

static vf_tensor cut(vf_graph *graph, vf_tensor signal, framing f) {
    vf_shape in = vf_shape_of(graph, signal);
    bool fits = in.clips && in.channels == 1;
    for (int clip = 0; clip < in.clips; clip++) {
        int64_t samples = vf_clip_rows(in, clip);
        int64_t end = (frame_count(samples, &f) - 1) * f.hop - f.reflected + f.width;
        fits = fits && f.reflected < samples && end < 2 * samples;
    }
    if (!vf_require(graph, VF_OP_UNFOLD, fits,
                    "it takes one-channel clips that are longer than what it mirrors"))
        return VF_NONE;
    vf_node node = {.op = VF_OP_UNFOLD, .in = {signal}, .unfold = {f.hop, f.reflected}};
    return vf_emit(graph, node, vf_derived_shape(graph, in, f.width, frame_count, &f));
}

vf_tensor vf_unfold(vf_graph *graph, vf_tensor signal, int width, int hop, int reflected) {
    return cut(graph, signal, (framing){width, hop, reflected, 1});
}

vf_tensor vf_reflect_to_multiple(vf_graph *graph, vf_tensor signal, int multiple) {
    return cut(graph, signal, (framing){1, 1, 0, multiple});
}

static void link_frames(const vf_node *node, vf_array signal, vf_array frames, bool forward) {
    float *element = frames.data;
    for (int clip = 0; clip < frames.shape.clips; clip++) {
        float *samples = signal.data + vf_clip_start(signal.shape, clip);
        for (int64_t t = 0; t < vf_clip_rows(frames.shape, clip); t++)
            for (int j = 0; j < frames.shape.channels; j++, element++) {
                int64_t at = vf_reflect(t * node->unfold.hop - node->unfold.before + j,
                                        vf_clip_rows(signal.shape, clip));
                if (forward)
                    *element = samples[at];
                else
                    samples[at] += *element;
            }
    }
}

static void unfold(const vf_operands *o) {
    link_frames(o->node, o->in[0], o->out[0], true);
}

static void unfold_grad(const vf_operands *o) {
    memset(o->out[0].data, 0, (size_t)vf_shape_bytes(o->out[0].shape));
    link_frames(o->node, o->out[0], o->in[0], false);
}

static void unfold_gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_node back = {.op = VF_OP_UNFOLD_GRAD, .in = {dy}, .unfold = node->unfold};
    vf_accumulate_grad(autograd, node->in[0],
                       vf_emit(autograd->graph, back, vf_shape_of(autograd->graph, node->in[0])));
}

vf_tensor vf_magnitude(vf_graph *graph, vf_tensor complex, float epsilon) {
    vf_shape shape = vf_shape_of(graph, complex);
    vf_require(graph, VF_OP_MAGNITUDE, shape.channels % 2 == 0, "it takes pairs of channels");
    shape.channels /= 2;
    return vf_emit(graph, (vf_node){.op = VF_OP_MAGNITUDE, .in = {complex}, .value = epsilon},
                   shape);
}

static double magnitude_at(const vf_operands *o, int64_t row, int bin) {
    const float *x = o->in[0].data + row * o->in[0].shape.channels;
    double re = x[bin], im = x[o->in[0].shape.channels / 2 + bin];
    return sqrt(re * re + im * im + o->node->value);
}

static void magnitude(const vf_operands *o) {
    int bins = o->out[0].shape.channels;
    for (int64_t row = 0; row < o->out[0].shape.rows; row++)
        for (int bin = 0; bin < bins; bin++)
            o->out[0].data[row * bins + bin] = (float)magnitude_at(o, row, bin);
}

static void magnitude_grad(const vf_operands *o) {
    int bins = o->in[1].shape.channels;
    for (int64_t row = 0, at = 0; row < o->out[0].shape.rows; row++)
        for (int channel = 0; channel < 2 * bins; channel++, at++)
            o->out[0].data[at] = (float)(o->in[1].data[row * bins + channel % bins] /
                                         magnitude_at(o, row, channel % bins) * o->in[0].data[at]);
}

static void magnitude_gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_tensor x = node->in[0];
    vf_node back = {.op = VF_OP_MAGNITUDE_GRAD, .in = {x, dy}, .value = node->value};
    vf_accumulate_grad(autograd, x,
                       vf_emit(autograd->graph, back, vf_shape_of(autograd->graph, x)));
}

const vf_op_info vf_unfold_op = {unfold, .gradient = unfold_gradient};
const vf_op_info vf_unfold_grad_op = {.reference = unfold_grad};
const vf_op_info vf_magnitude_op = {magnitude, .gradient = magnitude_gradient};
const vf_op_info vf_magnitude_grad_op = {.reference = magnitude_grad};
