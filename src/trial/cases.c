#include "trial/cases.h"

#include "graph/scan.h"

#include <math.h>

// A case's last variants may go past what a GPU takes at once: in clips, and then in one clip's
// size.
typedef enum { USUAL, CROWDED, VAST } extreme;

enum { MOST_CLIPS = 35 };

typedef struct {
    vf_trial *t;
    vf_graph *g;
    bool small;
    extreme extreme;
} builder;

static int size_of(builder b, int small, int large) {
    return vf_trial_between(b.t, 1, b.small ? small : large);
}

static vf_shape clips_of(builder b, int shortest, int multiple, int channels) {
    int64_t lengths[MOST_CLIPS];
    int longest = b.extreme == CROWDED ? 30 : 330;
    for (int clip = 0; clip < b.g->clips; clip++)
        lengths[clip] = (int64_t)(shortest - 1 + size_of(b, 4, longest / multiple)) * multiple;
    return vf_ragged_shape(b.g, lengths, channels);
}

static vf_tensor signal_of(builder b, vf_shape shape) {
    vf_shape picks = shape;
    picks.channels = b.small ? (int)shape.rows : 1;
    vf_tensor input = vf_trial_input(b.t, picks);
    for (int64_t i = 0; input && b.small && i < vf_elements(picks); i++)
        b.t->inputs[b.g->inputs.count - 1][i] = (float)(i / shape.rows == i % shape.rows);
    // One product an element is exact, so both back ends see the same signs in the signal.
    return vf_conv(b.g, input, vf_trial_weight(b.t, shape.channels, picks.channels, 1), VF_NONE,
                   (vf_geometry){.taps = 1});
}

static vf_tensor any_signal(builder b) {
    return signal_of(b, clips_of(b, 1, 1, size_of(b, 3, 150)));
}

static vf_tensor through(builder b, vf_tensor kernel) {
    vf_tensor x = vf_trial_input(b.t, vf_even_shape(b.g, 3, vf_shape_of(b.g, kernel).channels));
    return vf_conv(b.g, x, kernel, VF_NONE, (vf_geometry){.taps = 1});
}

static vf_tensor convolution(builder b, bool transposed) {
    vf_geometry g = {.taps = size_of(b, 4, 9),
                     .stride = size_of(b, 3, 4),
                     .dilation = size_of(b, 2, 5),
                     .groups = size_of(b, 2, 3),
                     .lanes = size_of(b, 2, 3)};
    int span = g.dilation * (g.taps - 1) + 1, most = 150 / g.groups / g.groups;
    g.padding = vf_trial_between(b.t, 0, transposed ? (span - 1) / 2 : span);
    int ins = size_of(b, 2, vf_trial_between(b.t, 0, 2) ? 20 : most),
        outs = size_of(b, 2, vf_trial_between(b.t, 0, 2) ? 20 : 2 * most);
    int shortest = transposed ? 1 : (int)vf_max(1, span - 2 * g.padding);
    vf_tensor x = signal_of(b, clips_of(b, shortest, g.lanes, ins * g.groups));
    if (vf_trial_between(b.t, 0, 1))
        x = vf_leaky(b.g, x, 0.1F);
    vf_tensor kernel = vf_trial_weight(b.t, (int64_t)g.groups * (transposed ? ins : outs),
                                       g.taps * (transposed ? outs : ins), 0.5F);
    vf_tensor bias =
        vf_trial_between(b.t, 0, 1) ? vf_trial_weight(b.t, 1, outs * g.groups, 1) : VF_NONE;
    return (transposed ? vf_deconv : vf_conv)(b.g, x, kernel, bias, g);
}

static vf_tensor conv(builder b) {
    return convolution(b, false);
}

static vf_tensor deconv(builder b) {
    return convolution(b, true);
}

// Wide enough for several slices and patches, and with enough clips for several sets of strips.
static vf_tensor residual_conv(builder b) {
    int channels = b.small ? 2 : vf_trial_between(b.t, 257, 270);
    vf_tensor x = signal_of(b, clips_of(b, 1, 1, channels));
    vf_tensor y =
        vf_conv(b.g, vf_leaky(b.g, x, 0.2F), vf_trial_weight(b.t, channels, 3 * channels, 0.3F),
                vf_trial_weight(b.t, 1, channels, 1), (vf_geometry){.taps = 3, .padding = 1});
    return vf_add(b.g, x, y);
}

// Clips of one length and round numbers of channels, as a model has them and vendors' routines
// like.
static vf_tensor even_convolution(builder b, int channels, vf_geometry g) {
    vf_tensor x = signal_of(b, vf_even_shape(b.g, (int64_t)g.lanes * (b.small ? 3 : 70), channels));
    vf_tensor kernel = vf_trial_weight(b.t, channels, g.taps * channels / g.groups, 0.3F);
    vf_tensor y =
        vf_conv(b.g, vf_leaky(b.g, x, 0.1F), kernel, vf_trial_weight(b.t, 1, channels, 1), g);
    return vf_deconv(b.g, y, kernel, VF_NONE, g);
}

static vf_tensor grouped_conv(builder b) {
    vf_geometry g = {.taps = 5, .stride = 1 + size_of(b, 1, 2), .padding = 2, .groups = 2};
    g.lanes = size_of(b, 2, 3);
    return even_convolution(b, b.small ? 2 : 80, g);
}

static vf_tensor product(builder b) {
    return even_convolution(b, b.small ? 2 : 8 + size_of(b, 1, 90),
                            (vf_geometry){.taps = 1, .groups = 1, .lanes = 1});
}

static vf_tensor pointwise(builder b) {
    vf_tensor x = any_signal(b);
    vf_tensor curved = vf_tanh(b.g, vf_scale(b.g, x, b.small ? 1.5F : 25));
    vf_tensor mean = vf_scale(b.g, vf_add(b.g, curved, vf_leaky(b.g, x, 0.3F)), 0.5F);
    vf_tensor bent =
        vf_add(b.g, vf_exp(b.g, x), vf_sigmoid(b.g, vf_scale(b.g, x, b.small ? 2 : 25)));
    return vf_add(b.g, vf_add(b.g, mean, bent), vf_log_above(b.g, x, 1e-3F));
}

static vf_tensor windows(builder b) {
    int channels = 2 * size_of(b, 2, 70), first = vf_trial_between(b.t, 0, channels - 1);
    vf_tensor x = signal_of(b, clips_of(b, 1, 1, channels));
    x = vf_reshape(b.g, vf_tanh(b.g, vf_reshape(b.g, x, channels / 2)), channels);
    x = vf_beside(b.g, vf_channels_of(b.g, x, first, channels - first), x);
    vf_tensor kernel = vf_trial_weight(b.t, 5, vf_shape_of(b.g, x).channels, 1);
    kernel = vf_above(b.g, vf_rows_of(b.g, kernel, 1, size_of(b, 4, 4)), kernel);
    vf_tensor y = vf_conv(b.g, x, kernel, VF_NONE, (vf_geometry){.taps = 1});
    return vf_add(b.g, y, vf_detach(b.g, vf_trial_input(b.t, vf_shape_of(b.g, y))));
}

// Some name no row.
static vf_tensor indices(builder b, vf_shape shape, int rows) {
    vf_tensor index = vf_trial_input(b.t, shape);
    for (int64_t i = 0; index && i < shape.rows; i++)
        b.t->inputs[b.g->inputs.count - 1][i] = (float)vf_trial_between(b.t, -1, rows);
    return index;
}

static vf_tensor gathering(builder b) {
    int channels = size_of(b, 3, 150), rows = size_of(b, 3, 60);
    vf_tensor table = vf_trial_weight(b.t, 4, channels, 1);
    table = vf_gather(b.g, table, indices(b, vf_shared_shape(rows, 1), 4));
    vf_tensor embedded = vf_gather(b.g, table, indices(b, clips_of(b, 1, 1, 1), rows));
    vf_tensor y = vf_gather(b.g, embedded, indices(b, clips_of(b, 1, 1, 1), b.small ? 1 : 99));
    vf_shape shape = vf_shape_of(b.g, y);
    y = vf_add(b.g, y, vf_repeat(b.g, signal_of(b, vf_even_shape(b.g, 1, channels)), shape));
    return vf_add(b.g, y, vf_repeat(b.g, vf_trial_weight(b.t, 1, channels, 1), shape));
}

// Through sums over the batch and back to its clips, as batch statistics go.
static vf_tensor sums(builder b) {
    vf_tensor x = any_signal(b);
    vf_shape shape = vf_shape_of(b.g, x);
    vf_tensor sum = vf_batch_sum(b.g, vf_shared_shape(1, shape.channels));
    vf_add_rows(b.g, sum, x, VF_NONE);
    vf_add_rows(b.g, sum, x, x);
    float share = 1 / (float)vf_elements(shape);
    return vf_multiply(b.g, vf_scale(b.g, vf_total(b.g, vf_exp(b.g, x)), share),
                       vf_scale(b.g, vf_total(b.g, sum), share));
}

static vf_tensor layer_norm(builder b) {
    int channels = 2 + size_of(b, 3, 300);
    vf_tensor x = signal_of(b, clips_of(b, 1, 1, channels));
    vf_tensor gain = vf_trial_weight(b.t, 1, channels, 1);
    vf_tensor y = vf_affine(b.g, vf_standardise(b.g, vf_plus(b.g, x, 1), 0.1F), gain,
                            vf_trial_weight(b.t, 1, channels, 1));
    return vf_affine(b.g, y, x, vf_tanh(b.g, x));
}

static vf_tensor gate(builder b) {
    vf_tensor x = signal_of(b, clips_of(b, 1, 1, 2 * size_of(b, 3, 150)));
    x = vf_dropout(b.g, vf_scale(b.g, x, b.small ? 1 : 8),
                   0.3F * (float)vf_trial_between(b.t, 0, 2));
    return vf_dropout(b.g, vf_gate(b.g, x), 0.1F);
}

static vf_tensor attention(builder b) {
    int heads = size_of(b, 2, 3), depth = size_of(b, 2, 40), entries = 2 * size_of(b, 2, 6) - 1;
    int64_t lengths[MOST_CLIPS];
    for (int clip = 0; clip < b.g->clips; clip++)
        lengths[clip] = b.small ? 2 + size_of(b, 3, 0) : size_of(b, 0, clip ? 20 : 100);
    if (b.extreme == VAST) {
        heads = 1;
        depth += 64;
        lengths[0] = 131;
    }
    vf_shape shape = vf_ragged_shape(b.g, lengths, 3 * heads * depth);
    vf_tensor qkv = vf_add(b.g, signal_of(b, shape), vf_trial_input(b.t, shape));
    bool relative = vf_trial_between(b.t, 0, 3) || b.extreme;
    vf_tensor keys = relative ? vf_trial_weight(b.t, 1, entries * depth, 1) : VF_NONE;
    vf_tensor values = relative ? vf_trial_weight(b.t, 1, entries * depth, 1) : VF_NONE;
    int reach = vf_trial_between(b.t, 0, 2) ? VF_ANY_REACH : size_of(b, 2, 9);
    return vf_attention(b.g, qkv, keys, values, heads, reach,
                        vf_trial_between(b.t, 0, 1) || b.extreme ? 0.2F : 0);
}

// Each frame lies near one symbol's mean, so that no other path comes within rounding of the best.
static vf_tensor alignment(builder b) {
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

// An even permutation, to make it pivot, and enough of it to keep the determinant positive.
static vf_tensor inverse(builder b) {
    int size = 1 + 2 * size_of(b, 1, 20);
    vf_tensor matrix = vf_trial_weight(b.t, size, size, 1 / (float)size);
    for (int row = 0; matrix && row < size; row++)
        b.t->slots[0][row * size + (row + 1) % size] += 1.5F;
    vf_inverse found = vf_invert(b.g, matrix);
    vf_tensor y = vf_trial_input(b.t, vf_even_shape(b.g, 3, 1));
    y = vf_multiply(b.g, y, found.log_determinant);
    return b.small ? y : vf_beside(b.g, y, through(b, found.transposed));
}

// An LSTM that attends to a second signal, with a state for each row of that.
static vf_tensor recurrence(builder b) {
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

static vf_tensor frames(builder b) {
    int width = size_of(b, 6, 70), reflected = vf_trial_between(b.t, 0, width / 2);
    return vf_frames(b.g, signal_of(b, clips_of(b, width, 1, 1)), width, size_of(b, 3, 20),
                     reflected);
}

static vf_tensor reflection(builder b) {
    int multiple = size_of(b, 5, 11);
    return vf_reflect_to_multiple(b.g, signal_of(b, clips_of(b, multiple, 1, 1)), multiple);
}

static vf_tensor magnitude(builder b) {
    return vf_magnitude(b.g, signal_of(b, clips_of(b, 1, 1, 2 * size_of(b, 3, 70))), 1e-2F);
}

static vf_tensor absolute_error(builder b) {
    vf_tensor x = any_signal(b), loss = vf_batch_sum(b.g, vf_shared_shape(1, 1));
    // Scaled, so that no difference lies near the kink at zero.
    vf_tensor other = vf_scale(b.g, signal_of(b, vf_shape_of(b.g, x)), 0.05F);
    vf_add_mean_absolute_error(b.g, loss, 2, vf_leaky(b.g, x, 0.7F), vf_leaky(b.g, other, 0.7F));
    vf_add_mean_absolute_error(b.g, loss, 1, other, x);
    vf_add_mean_absolute_error(b.g, loss, 1, x, x);
    return loss;
}

static vf_tensor weight_norm(builder b) {
    int rows = size_of(b, 4, 90);
    vf_tensor v = vf_trial_weight(b.t, rows, 1 + size_of(b, 5, 700), 1);
    return through(b, vf_weight_norm(b.g, v, vf_trial_weight(b.t, rows, 1, 1)));
}

// The gradient holds u and v constant, so finite differences must too.
static vf_tensor spectral_norm(builder b) {
    int rows = 1 + size_of(b, 3, 90), width = size_of(b, 5, 1100);
    vf_tensor matrix = vf_trial_weight(b.t, rows, width, 1);
    int u = vf_trial_slot(b.t, VF_BUFFER, 1, rows, 1),
        v = vf_trial_slot(b.t, VF_BUFFER, 1, width, 1);
    if (!b.small)
        return through(b, vf_add(b.g, vf_spectral_norm(b.g, matrix, u, v),
                                 vf_spectral_norm(b.g, matrix, u, v)));
    for (int i = 0; vf_graph_ok(b.g) && i < rows * width; i++) // keeps sigma well away from zero
        b.t->slots[0][i] =
            copysignf(b.t->slots[0][i], b.t->slots[u][i / width] * b.t->slots[v][i % width]);
    vf_node node = {VF_OP_SPECTRAL_NORM, .in = {matrix, vf_read(b.g, u), vf_read(b.g, v)}};
    return through(b, vf_emit(b.g, node, vf_shape_of(b.g, matrix)));
}

static const struct {
    const char *name;
    vf_tensor (*build)(builder b);
    int variants;
    extreme furthest; // each up to this one is a further variant
} cases[VF_CASE_COUNT] = {
    {"convolution", conv, 40, CROWDED},
    {"transposed convolution", deconv, 40, CROWDED},
    {"residual convolution", residual_conv, 1},
    {"grouped convolution", grouped_conv, 4},
    {"matrix product", product, 3, CROWDED},
    {"pointwise", pointwise, 4},
    {"frames", frames, 12, CROWDED},
    {"reflection", reflection, 6},
    {"magnitude", magnitude, 4},
    {"absolute error", absolute_error, 4},
    {"weight norm", weight_norm, 4},
    {"spectral norm", spectral_norm, 4},
    {"windows", windows, 4},
    {"gathering", gathering, 4, CROWDED},
    {"sums", sums, 3},
    {"layer norm", layer_norm, 4},
    {"gate and dropout", gate, 6, CROWDED},
    {"attention", attention, 12, VAST},
    {"alignment", alignment, 6, VAST},
    {"inverse", inverse, 3},
    {"scan", recurrence, 6, CROWDED},
};

const char *vf_case_name(int index) {
    return cases[index].name;
}

int vf_case_variants(int index) {
    return cases[index].variants + (int)cases[index].furthest;
}

static void output_gradients(vf_trial *t, vf_tensor loss) {
    vf_tape tape = vf_tape_for(&t->graph, (vf_slot_range){0, t->slots_used});
    vf_tape_pull(&tape, loss, VF_NONE);
    for (int slot = 0; slot < t->slots_used; slot++)
        if (t->store.slots.items[slot].role == VF_WEIGHT)
            vf_trial_output(t, vf_tape_take(&tape, t->graph.current[slot]));
    vf_tape_free(&tape);
}

// Every third variant has one bad number in its gradient, and must then change no slot.
static void update(vf_trial *t, int variant) {
    vf_shape shape = t->store.slots.items[0].shape;
    vf_tensor gradient = vf_trial_input(t, shape);
    const float bad[] = {NAN, -INFINITY, 2 * VF_TRIAL_GRADIENT_BOUND};
    if (gradient && variant % 3 == 2)
        t->inputs[t->graph.inputs.count - 1][vf_trial_between(t, 0, (int)vf_elements(shape) - 1)] =
            bad[vf_trial_between(t, 0, VF_COUNT(bad) - 1)];
    vf_tensor preview = vf_trial_update(t, 0, gradient);
    vf_trial_output(t, t->graph.verdict);
    if (variant % 3 != 2)
        vf_trial_output(t, preview);
}

vf_trial *vf_case_build(int index, int variant, bool small) {
    extreme reached = small ? USUAL : (extreme)vf_max(USUAL, variant + 1 - cases[index].variants);
    int clips = small ? 2 : reached == CROWDED ? MOST_CLIPS : 1 + (variant + 3) % 5;
    vf_trial *t = vf_trial_begin(1000 * (uint64_t)index + (uint64_t)variant, clips);
    if (!t)
        return NULL;
    vf_graph *g = &t->graph;
    g->drops = true;
    g->dropout_key = t->key;
    vf_tensor y = cases[index].build((builder){t, g, small, reached}), loss = y;
    if (vf_shape_of(g, y).clips) {
        y = vf_add(g, y, vf_trial_input(t, vf_shape_of(g, y)));
        loss = vf_batch_sum(g, vf_shared_shape(1, 1));
        vf_add_mean_squared_error(g, loss, 3, y, 0.25F);
    }
    vf_trial_output(t, loss);
    vf_trial_output(t, y);
    output_gradients(t, loss);
    if (!small)
        update(t, variant);
    vf_graph_end(g);
    return t;
}
