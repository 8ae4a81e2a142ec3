// Cases for the ops that relate the rows of a clip to each other, or to those of another signal.
#include "runtime/selftest/builder.h"

#include "graph/scan.h"

typedef struct {
    vf_tensor qkv;
    int heads, depth;
} attended;

static attended heads_of(builder b, int heads, int depth) {
    int64_t lengths[MAX_CLIPS];
    for (int clip = 0; clip < b.g->clips; clip++)
        lengths[clip] = b.small ? 2 + size_of(b, 3, 0) : size_of(b, 0, clip ? 20 : 100);
    if (b.extreme == HUGE_CLIP) {
        heads = 1;
        depth += 64;
        lengths[0] = 131;
    }
    vf_shape shape = vf_ragged_shape(b.g, lengths, 3 * heads * depth);
    return (attended){vf_add(b.g, signal_of(b, shape), vf_selftest_input(b.t, shape)), heads,
                      depth};
}

vf_tensor vf_causal_attention_case(builder b) {
    int heads = size_of(b, 2, 3);
    attended x = heads_of(b, heads, size_of(b, 2, 40));
    return vf_causal_attention(b.g, x.qkv, x.heads, vf_selftest_between(b.t, 0, 2) ? 0.2F : 0);
}

vf_tensor vf_attention_case(builder b) {
    int heads = size_of(b, 2, 3), depth = size_of(b, 2, 40), entries = 2 * size_of(b, 2, 6) - 1;
    attended x = heads_of(b, heads, depth);
    bool relative = vf_selftest_between(b.t, 0, 3) || b.extreme;
    vf_tensor keys = relative ? vf_selftest_weight(b.t, 1, entries * x.depth, 1) : VF_NONE;
    vf_tensor values = relative ? vf_selftest_weight(b.t, 1, entries * x.depth, 1) : VF_NONE;
    int reach = vf_selftest_between(b.t, 0, 2) ? VF_ANY_REACH : size_of(b, 2, 9);
    return vf_attention(b.g, x.qkv, keys, values, x.heads, reach,
                        vf_selftest_between(b.t, 0, 1) || b.extreme ? 0.2F : 0);
}

// The bias may be absent, and may have fewer heads.
vf_tensor vf_biased_attention_case(builder b) {
    int heads = size_of(b, 2, 3), repeats = size_of(b, 1, 2), rows = 2 * size_of(b, 2, 30) - 1;
    attended x = heads_of(b, heads * repeats, size_of(b, 2, 40));
    vf_shape table = vf_shared_shape(rows, x.heads > 1 ? heads : 1);
    bool is_biased = vf_selftest_between(b.t, 0, 4) || b.extreme;
    vf_tensor bias = is_biased ? vf_scale(b.g, vf_selftest_input(b.t, table), 3) : VF_NONE;
    return vf_attention_by_head(b.g, x.qkv, bias, x.heads);
}

vf_tensor vf_rotary_case(builder b) {
    int pairs = size_of(b, 2, 20), depth = 2 * pairs + size_of(b, 2, 9) - 1;
    vf_tensor x = vf_selftest_input(b.t, clips_of(b, 1, 1, depth * size_of(b, 2, 4)));
    vf_tensor frequencies = vf_selftest_input(b.t, vf_shared_shape(1, pairs));
    vf_selftest_output(b.t, vf_rotary(b.g, x, frequencies, depth));
    return VF_NONE;
}

// Each frame lies near one symbol's mean, so that no other path comes within rounding of the best.
vf_tensor vf_alignment_case(builder b) {
    int channels = (b.extreme == HUGE_CLIP ? 16 : 8) + size_of(b, 1, 12), clips = b.g->clips;
    int64_t symbols[MAX_CLIPS], frames[MAX_CLIPS];
    for (int clip = 0; clip < clips; clip++) {
        symbols[clip] = b.extreme == HUGE_CLIP && clip == 0 ? 259 : size_of(b, 3, clip ? 9 : 70);
        frames[clip] = symbols[clip] + (clip == 1 ? 0 : size_of(b, 3, 90));
    }
    vf_shape written = vf_ragged_shape(b.g, symbols, channels);
    vf_shape heard = vf_ragged_shape(b.g, frames, channels);
    vf_tensor means = vf_selftest_input(b.t, written);
    vf_tensor truth = vf_selftest_input(b.t, vf_with_channels(heard, 1));
    float *path = truth ? b.t->inputs[b.g->inputs.count - 1] : NULL;
    for (int clip = 0; path && clip < clips; clip++)
        for (int64_t t = 0; t < frames[clip]; t++) {
            // Slow and then too fast to follow, unless the costs of that would drown the rest.
            int64_t pace = b.extreme == HUGE_CLIP ? frames[clip] : t;
            *path++ =
                floorf((float)(t * pace * symbols[clip]) / (float)(frames[clip] * frames[clip]));
        }
    vf_tensor z = vf_scale(b.g, vf_selftest_input(b.t, heard), 0.1F);
    z = vf_add(b.g, z, vf_gather(b.g, means, truth));
    bool deviates = vf_selftest_between(b.t, 0, 1) && b.extreme != HUGE_CLIP;
    vf_tensor logs = deviates ? vf_selftest_input(b.t, written) : VF_NONE;
    vf_alignment found = vf_align(b.g, z, means, logs);
    vf_tensor x = vf_multiply(b.g, signal_of(b, vf_with_channels(written, 1)), found.durations);
    return vf_scale(b.g, vf_gather(b.g, x, found.path), 0.2F);
}

// An LSTM that attends to a second signal, with a state for each row of that.
vf_tensor vf_recurrence_case(builder b) {
    vf_graph *g = b.g;
    int units = size_of(b, 2, 40);
    g->segment_frames = size_of(b, 3, 9);
    int64_t lengths[MAX_CLIPS];
    for (int clip = 0; clip < g->clips; clip++)
        lengths[clip] = size_of(b, 6, 25);
    vf_tensor x = signal_of(b, vf_ragged_shape(g, lengths, 4 * units));
    vf_tensor memory = signal_of(b, clips_of(b, 1, 1, units));
    vf_tensor weight = vf_selftest_weight(b.t, 4 * (int64_t)units, units, 1 / sqrtf((float)units));
    vf_tensor gains = vf_selftest_weight(b.t, 1, 4 * units, 1);
    vf_dropout_settings dropout = vf_dropout_site(g, 0.2F);

    vf_scan scan = vf_scan_begin(g, vf_shape_of(g, x));
    vf_scan_state lstm = vf_scan_add_state(&scan, vf_even_shape(g, 1, 2 * units));
    vf_scan_state seen = vf_scan_add_state(&scan, vf_with_channels(vf_shape_of(g, memory), 1));
    vf_tensor inputs = vf_multiply(g, vf_scan_read(&scan, x), gains), outputs = VF_NONE;
    for (int frame = 0; frame < scan.frames; frame++) {
        vf_tensor h = vf_channels_of(g, lstm.value, 0, units);
        vf_tensor scores = vf_add(g, vf_bmm(g, VF_A_B_TRANSPOSED, memory, h), seen.value);
        vf_tensor weights = vf_softmax(g, scores);
        seen.value = vf_add(g, seen.value, weights);
        h = vf_add(g, h, vf_bmm(g, VF_A_TRANSPOSED_B, weights, memory));
        vf_tensor input = vf_scan_frame(&scan, inputs, frame);
        vf_tensor gates = vf_add(g, input, vf_recurrent_linear(g, h, weight));
        lstm.value = vf_lstm_cell(g, gates, lstm.value, dropout, frame);
        vf_scan_set_frame(&scan, &outputs, frame, h);
    }
    vf_scan_carry(&scan, lstm);
    vf_scan_carry(&scan, seen);
    vf_tensor y = vf_scan_write(&scan, vf_tanh(g, outputs));
    vf_scan_end(&scan);
    return y;
}

// One frame outside any scan, as in speaking.
vf_tensor vf_lstm_cell_case(builder b) {
    int units = size_of(b, 3, 150);
    vf_tensor gates = signal_of(b, vf_even_shape(b.g, 1, 4 * units));
    vf_tensor last = signal_of(b, vf_even_shape(b.g, 1, 2 * units));
    return vf_lstm_cell(b.g, vf_scale(b.g, gates, b.small ? 1 : 8), last,
                        vf_dropout_site(b.g, 0.2F), 0);
}

// Both ways, between clips of their own lengths and clips of one length.
vf_tensor vf_slice_rows_case(builder b) {
    vf_tensor x = any_signal(b);
    vf_shape ragged = vf_shape_of(b.g, x);
    int shift = size_of(b, 2, 9), rows = shift + size_of(b, 3, 200);
    vf_tensor y = vf_slice_rows(b.g, x, -shift, vf_even_shape(b.g, rows, 1));
    y = vf_slice_rows(b.g, y, size_of(b, 1, 9), vf_even_shape(b.g, size_of(b, 4, 200), 1));
    y = vf_slice_rows(b.g, y, -size_of(b, 1, 9), ragged);
    return vf_add(b.g, y, vf_slice_rows(b.g, x, shift, ragged));
}

// Queries attend to each clip's own keys, which brings in every form of product.
static vf_tensor cross_attention(builder b, int queries, bool even) {
    vf_graph *g = b.g;
    int depth = size_of(b, 3, 100);
    vf_shape shape = even ? vf_even_shape(g, size_of(b, 4, 30), depth) : clips_of(b, 1, 1, depth);
    vf_tensor keys = signal_of(b, shape), asked = signal_of(b, vf_even_shape(g, queries, depth));
    vf_tensor scores = vf_bmm(g, VF_A_B_TRANSPOSED, keys, asked);
    vf_tensor weights = vf_softmax(g, scores);
    vf_tensor found = vf_add(g, asked, vf_bmm(g, VF_A_TRANSPOSED_B, weights, keys));
    return vf_add(g, keys, vf_bmm(g, VF_A_B, weights, found));
}

vf_tensor vf_bmm_case(builder b) {
    return cross_attention(b, b.small ? 3 : vf_selftest_between(b.t, 33, 100), false);
}

vf_tensor vf_small_bmm_case(builder b) {
    return cross_attention(b, size_of(b, 2, 4), b.extreme == MANY_CLIPS);
}

// All three forms, on weights, with the negative slope that gives an absolute value.
vf_tensor vf_shared_product_case(builder b) {
    int rows = size_of(b, 3, 100), channels = size_of(b, 4, 150);
    vf_tensor x = vf_selftest_weight(b.t, rows, channels, 1 / sqrtf((float)channels));
    vf_tensor y = vf_selftest_weight(b.t, rows, channels, 1 / sqrtf((float)rows));
    vf_tensor left = vf_bmm(b.g, VF_A_B, vf_bmm(b.g, VF_A_B_TRANSPOSED, x, y), x);
    vf_tensor right = vf_bmm(b.g, VF_A_B, y, vf_bmm(b.g, VF_A_TRANSPOSED_B, x, y));
    vf_tensor signal = vf_abs(b.g, signal_of(b, clips_of(b, 1, 1, channels)));
    return vf_linear(b.g, signal, vf_add(b.g, left, right), VF_NONE);
}

static vf_tensor many_between(builder b, vf_shape shape, int low, int high) {
    vf_tensor x = vf_selftest_input(b.t, shape);
    for (int64_t i = 0; x && i < vf_elements(shape); i++)
        b.t->inputs[b.g->inputs.count - 1][i] = (float)vf_selftest_between(b.t, low, high);
    return x;
}

static vf_tensor numbers_between(builder b, int low, int high) {
    return many_between(b, vf_even_shape(b.g, 1, 1), low, high);
}

// Positions may lie outside the cache. If none reaches its end, the rows past them are NaN.
vf_tensor vf_decode_attention_case(builder b) {
    int heads = size_of(b, 2, 5), width = heads * size_of(b, 2, 80), rows = size_of(b, 4, 700);
    int last = vf_selftest_between(b.t, 0, rows + rows / 2);
    vf_tensor cache = vf_selftest_input(b.t, vf_shared_shape(rows, 2 * width));
    for (int i = (last + 1) * 2 * width; cache && i < rows * 2 * width; i++)
        b.t->inputs[b.g->inputs.count - 1][i] = NAN;
    vf_tensor query = vf_scale(b.g, vf_selftest_input(b.t, vf_even_shape(b.g, 1, width)), 5);
    vf_selftest_output(
        b.t, vf_decode_attention(b.g, query, cache, numbers_between(b, -1, last), VF_NONE, heads));
    return VF_NONE;
}

// As a decoder does: it reads its state, fills the cache from the top, adds a row and attends.
vf_tensor vf_kv_cache_case(builder b) {
    int width = 2 * size_of(b, 2, 70), rows = 1 + size_of(b, 4, 40);
    int param = vf_selftest_param(b.t, VF_BUFFER, rows, 2 * width, 1);
    vf_shape prompt = vf_even_shape(b.g, size_of(b, rows, rows), 2 * width);
    vf_tensor before = vf_gather(b.g, vf_read(b.g, param), vf_arange(b.g, prompt));
    vf_index_copy(b.g, param, vf_selftest_input(b.t, prompt), VF_NONE);
    vf_index_copy(b.g, param, vf_tanh(b.g, before), numbers_between(b, -rows, rows));
    vf_tensor position = numbers_between(b, 0, rows);
    vf_index_copy(b.g, param, vf_selftest_input(b.t, vf_even_shape(b.g, 1, 2 * width)), position);
    vf_tensor query = vf_selftest_input(b.t, vf_even_shape(b.g, 1, width));
    vf_selftest_output(b.t,
                       vf_decode_attention(b.g, query, vf_read(b.g, param), position, VF_NONE, 2));
    vf_selftest_output(b.t, before);
    return VF_NONE;
}

// Several tokens write their rows here and there, and then attend to runs of rows, which may begin
// outside the cache.
vf_tensor vf_paged_kv_cache_case(builder b) {
    int heads = size_of(b, 2, 5), width = heads * size_of(b, 2, 80), tokens = size_of(b, 2, 9);
    int rows = 2 * tokens + size_of(b, 4, 60), positions = size_of(b, 4, 300);
    int param = vf_selftest_param(b.t, VF_BUFFER, rows, 2 * width, 1);
    vf_shape each = vf_even_shape(b.g, tokens, 1);
    vf_tensor index = vf_add(b.g, vf_scale(b.g, vf_arange(b.g, each), -2),
                             many_between(b, each, 2 * tokens - 3, 2 * tokens - 2));
    vf_index_copy_each(b.g, param, vf_selftest_input(b.t, vf_with_channels(each, 2 * width)),
                       index);

    vf_tensor table = many_between(b, vf_with_channels(each, positions), -1, rows);
    for (int i = 1; table && i < tokens * positions; i++) {
        float *entries = b.t->inputs[b.g->inputs.count - 1];
        entries[i] = vf_selftest_between(b.t, 0, 9) ? entries[i - 1] + 1 : entries[i];
    }
    vf_tensor query = vf_selftest_input(b.t, vf_with_channels(each, width));
    vf_tensor position = many_between(b, each, -1, positions);
    vf_selftest_output(
        b.t, vf_decode_attention(b.g, query, vf_read(b.g, param), position, table, heads));
    return VF_NONE;
}
