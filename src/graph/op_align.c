// Monotonic alignment search (Kim et al., 2020): the likeliest way to give a clip's frames to its
// symbols in order, at least one each, where a symbol is a diagonal Gaussian. In a tie, a frame
// stays with the later symbol.
#include "graph/rules.h"

vf_alignment vf_align(vf_graph *graph, vf_tensor frames, vf_tensor means,
                      vf_tensor log_deviations) {
    vf_shape heard = vf_shape_of(graph, frames), written = vf_shape_of(graph, means);
    bool sound = heard.clips && written.clips && heard.channels == written.channels &&
                 (!log_deviations || vf_same_shape(written, vf_shape_of(graph, log_deviations)));
    for (int clip = 0; sound && clip < heard.clips; clip++)
        sound = vf_clip_rows(written, clip) <= vf_clip_rows(heard, clip);
    if (!vf_require(graph, VF_OP_ALIGN, sound, "each clip needs a frame for each symbol"))
        return (vf_alignment){0};
    vf_tensor durations = vf_new_tensor(graph, vf_with_channels(written, 1));
    vf_node node = {VF_OP_ALIGN, {frames, means, log_deviations}, {[1] = durations}};
    return (vf_alignment){vf_emit(graph, node, vf_with_channels(heard, 1)), durations};
}

// Less the constant, which changes no path.
static double log_likelihood(const vf_operands *o, int clip, int64_t symbol, int64_t t) {
    const float *z = vf_row_of(vf_clip_of(o->in[0], clip), t);
    const float *mean = vf_row_of(vf_clip_of(o->in[1], clip), symbol);
    const float *logs = o->in[2].data ? vf_row_of(vf_clip_of(o->in[2], clip), symbol) : NULL;
    double sum = 0;
    for (int c = 0; c < o->in[0].shape.channels; c++) {
        double gap = z[c] - mean[c];
        sum -= logs ? logs[c] + gap * gap * exp(-2.0 * logs[c]) / 2 : gap * gap / 2;
    }
    return sum;
}

// The frame at which `last` begins, on the best path that has it at frame end - 1.
static int64_t first_frame_of(const vf_operands *o, int clip, int64_t last, int64_t end,
                              float *best) {
    int64_t first = 0;
    best[0] = 0;
    for (int64_t t = 0; t < end; t++)
        for (int64_t i = vf_min(t, last); i >= 0; i--) {
            bool begins = i > 0 && (i == t || best[i] < best[i - 1]);
            best[i] = (float)(best[i - begins] + log_likelihood(o, clip, i, t));
            first = begins && i == last ? t : first;
        }
    return first;
}

// Searching anew for each symbol needs no memory but the outputs.
static void align(const vf_operands *o) {
    for (int clip = 0; clip < o->in[0].shape.clips; clip++) {
        vf_array path = vf_clip_of(o->out[0], clip), durations = vf_clip_of(o->out[1], clip);
        for (int64_t i = durations.shape.rows - 1, end = path.shape.rows; i >= 0; i--) {
            int64_t first = first_frame_of(o, clip, i, end, durations.data);
            durations.data[i] = (float)(end - first);
            while (end > first)
                path.data[--end] = (float)i;
        }
    }
}

static double flops(const vf_graph *graph, const vf_node *node) {
    vf_shape frames = vf_shape_of(graph, node->in[0]), symbols = vf_shape_of(graph, node->in[1]);
    double cells = 0;
    for (int clip = 0; clip < frames.clips; clip++)
        cells += (double)vf_clip_rows(frames, clip) * (double)vf_clip_rows(symbols, clip);
    return 3 * cells * frames.channels;
}

// Once, since a near tie could fall the other way in a second search.
const vf_op_info vf_align_op = {align, .flops = flops, .once = true};
