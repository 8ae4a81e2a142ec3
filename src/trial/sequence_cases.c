// Cases for the ops that relate the rows of a clip to each other, or to those of another signal.
#include "trial/builder.h"

#include "graph/scan.h"

typedef struct {
    vf_tensor qkv;
    int heads, depth;
} attended;

static attended heads_of(builder b, int heads, int depth) {
    int64_t lengths[MOST_CLIPS];
    for (int clip = 0; clip < b.g->clips; clip++)
        lengths[clip] = b.small ? 2 + size_of(b, 3, 0) : size_of(b, 0, clip ? 20 : 100);
    if (b.extreme == VAST) {
        heads = 1;
        depth += 64;
        lengths[0] = 131;
    }
    vf_shape shape = vf_ragged_shape(b.g, lengths, 3 * heads * depth);
    return (attended){vf_add(b.g, signal_of(b, shape), vf_trial_input(b.t, shape)), heads, depth};
}

vf_tensor vf_causal_attention_case(builder b) {
    int heads = size_of(b, 2, 3);
    attended x = heads_of(b, heads, size_of(b, 2, 40));
    return vf_causal_attention(b.g, x.qkv, x.heads, vf_trial_between(b.t, 0, 2) ? 0.2F : 0);
}

vf_tensor vf_attention_case(builder b) {
    int heads = size_of(b, 2, 3), depth = size_of(b, 2, 40), entries = 2 * size_of(b, 2, 6) - 1;
    attended x = heads_of(b, heads, depth);
    bool relative = vf_trial_between(b.t, 0, 3) || b.extreme;
    vf_tensor keys = relative ? vf_trial_weight(b.t, 1, entries * x.depth, 1) : VF_NONE;
    vf_tensor values = relative ? vf_trial_weight(b.t, 1, entries * x.depth, 1) : VF_NONE;
    int reach = vf_trial_between(b.t, 0, 2) ? VF_ANY_REACH : size_of(b, 2, 9);
    return vf_attention(b.g, x.qkv, keys, values, x.heads, reach,
                        vf_trial_between(b.t, 0, 1) || b.extreme ? 0.2F : 0);
}

// Each frame lies near one symbol's mean, so that no other path comes within rounding of the best.
vf_tensor vf_alignment_case(builder b) {
    int channels = (b.extreme == VAST ? 16 : 8) + size_of(b, 1, 12), clips = b.g->clips;
    int64_t symbols[MOST_CLIPS], frames[MOST_CLIPS];
    for (int clip = 0; clip < clips; clip++) {
        symbols[clip] = b.extreme == VAST && clip == 0 ? 259 : size_of(b, 3, clip ? 9 : 70);
        frames[clip] = symbols[clip] + (clip == 1 ? 0 : size_of(b, 3, 90));
    }
    vf_shape written = vf_ragged_shape(b.g, symbols, channels);
    vf_shape heard = vf_ragged_shape(b.g, frames, channels);
    vf_tensor means = vf_trial_input(b.t, written);
    vf_tensor truth = vf_trial_input(b.t, vf_with_channels(heard, 1));
    float *path = truth ? b.t->inputs[b.g->inputs.count - 1] : NULL;
    for (int clip = 0; path && clip < clips; clip++)
        for (int64_t t = 0; t < frames[clip]; t++) {
            // Slow and then too fast to follow, unless the costs of that would drown the rest.
            int64_t pace = b.extreme == VAST ? frames[clip] : t;
            *path++ =
                floorf((float)(t * pace * symbols[clip]) / (float)(frames[clip] * frames[clip]));
        }
    vf_tensor z = vf_scale(b.g, vf_trial_input(b.t, heard), 0.1F);
    z = vf_add(b.g, z, vf_gather(b.g, means, truth));
    bool deviates = vf_trial_between(b.t, 0, 1) && b.extreme != VAST;
    vf_tensor logs = deviates ? vf_trial_input(b.t, written) : VF_NONE;
    vf_alignment found = vf_align(b.g, z, means, logs);
    vf_tensor x = vf_multiply(b.g, signal_of(b, vf_with_channels(written, 1)), found.durations);
    return vf_scale(b.g, vf_gather(b.g, x, found.path), 0.2F);
}

// An LSTM that attends to a second signal, with a state for each row of that.
vf_tensor vf_recurrence_case(builder b) {
    vf_graph *g = b.g;
    int units = size_of(b, 2, 40);
    g->segment_frames = size_of(b, 3, 9);
    int64_t lengths[MOST_CLIPS];
    for (int clip = 0; clip < g->clips; clip++)
        lengths[clip] = size_of(b, 6, 25);
    vf_tensor x = signal_of(b, vf_ragged_shape(g, lengths, 4 * units));
    vf_tensor memory = signal_of(b, clips_of(b, 1, 1, units));
    vf_tensor kernel = vf_trial_weight(b.t, 4 * (int64_t)units, units, 1 / sqrtf((float)units));
    vf_tensor gains = vf_trial_weight(b.t, 1, 4 * units, 1);
    vf_dropout_settings dropout = vf_dropout_site(g, 0.2F);

    vf_scan scan = vf_scan_begin(g, vf_shape_of(g, x));
    vf_state lstm = vf_scan_state(&scan, vf_even_shape(g, 1, 2 * units));
    vf_state seen = vf_scan_state(&scan, vf_with_channels(vf_shape_of(g, memory), 1));
    vf_tensor inputs = vf_multiply(g, vf_scan_read(&scan, x), gains), outputs = VF_NONE;
    for (int frame = 0; frame < scan.frames; frame++) {
        vf_tensor h = vf_channels_of(g, lstm.value, 0, units);
        vf_tensor scores = vf_add(g, vf_clip_product(g, VF_A_B_TRANSPOSED, memory, h), seen.value);
        vf_tensor weights = vf_softmax(g, scores);
        seen.value = vf_add(g, seen.value, weights);
        h = vf_add(g, h, vf_clip_product(g, VF_A_TRANSPOSED_B, weights, memory));
        vf_tensor input = vf_scan_frame(&scan, inputs, frame);
        vf_tensor gates = vf_add(g, input, vf_recurrent_product(g, h, kernel));
        lstm.value = vf_cell(g, gates, lstm.value, dropout, frame);
        vf_scan_set_frame(&scan, &outputs, frame, h);
    }
    vf_scan_carry(&scan, lstm);
    vf_scan_carry(&scan, seen);
    vf_tensor y = vf_scan_write(&scan, vf_tanh(g, outputs));
    vf_scan_end(&scan);
    return y;
}

// One frame outside any scan, as in speaking.
vf_tensor vf_cell_case(builder b) {
    int units = size_of(b, 3, 150);
    vf_tensor gates = signal_of(b, vf_even_shape(b.g, 1, 4 * units));
    vf_tensor last = signal_of(b, vf_even_shape(b.g, 1, 2 * units));
    return vf_cell(b.g, vf_scale(b.g, gates, b.small ? 1 : 8), last, vf_dropout_site(b.g, 0.2F), 0);
}

// Both ways, between clips of their own lengths and clips of one length.
vf_tensor vf_stretches_case(builder b) {
    vf_tensor x = any_signal(b);
    vf_shape ragged = vf_shape_of(b.g, x);
    int shift = size_of(b, 2, 9), rows = shift + size_of(b, 3, 200);
    vf_tensor y = vf_stretch(b.g, x, -shift, vf_even_shape(b.g, rows, 1));
    y = vf_stretch(b.g, y, size_of(b, 1, 9), vf_even_shape(b.g, size_of(b, 4, 200), 1));
    y = vf_stretch(b.g, y, -size_of(b, 1, 9), ragged);
    return vf_add(b.g, y, vf_stretch(b.g, x, shift, ragged));
}

// Queries attend to each clip's own keys, which brings in every form of product.
static vf_tensor cross_attention(builder b, int queries, bool even) {
    vf_graph *g = b.g;
    int depth = size_of(b, 3, 100);
    vf_shape shape = even ? vf_even_shape(g, size_of(b, 4, 30), depth) : clips_of(b, 1, 1, depth);
    vf_tensor keys = signal_of(b, shape), asked = signal_of(b, vf_even_shape(g, queries, depth));
    vf_tensor scores = vf_clip_product(g, VF_A_B_TRANSPOSED, keys, asked);
    vf_tensor weights = vf_softmax(g, scores);
    vf_tensor found = vf_add(g, asked, vf_clip_product(g, VF_A_TRANSPOSED_B, weights, keys));
    return vf_add(g, keys, vf_clip_product(g, VF_A_B, weights, found));
}

vf_tensor vf_clip_products_case(builder b) {
    return cross_attention(b, b.small ? 3 : vf_trial_between(b.t, 33, 100), false);
}

vf_tensor vf_thin_clip_products_case(builder b) {
    return cross_attention(b, size_of(b, 2, 4), b.extreme == CROWDED);
}
