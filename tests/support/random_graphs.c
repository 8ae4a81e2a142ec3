#include "support/random_graphs.h"

#include "graph/scan.h"

enum { MAX_TENSORS = 128 };

// Layers on ragged clips, each reading any earlier layer. All keep one shape, so any two can add.
typedef struct {
    vf_selftest *r;
    int channels, count;
    vf_tensor tensors[MAX_TENSORS];
} network;

static vf_tensor pick(network *n) {
    int back = vf_selftest_between(n->r, 0, 3) ? 0 : vf_selftest_between(n->r, 0, n->count - 1);
    return n->tensors[n->count - 1 - back];
}

static vf_tensor random_weight(network *n, int taps) {
    vf_selftest *r = n->r;
    int width = taps * n->channels;
    // Sometimes an earlier weight again, perhaps updated since.
    int param = r->params_used ? vf_selftest_between(r, 0, r->params_used - 1) : 0;
    const vf_param *earlier = &r->params.items[param];
    bool reusable = earlier->role == VF_WEIGHT &&
                    vf_same_shape(earlier->shape, vf_shared_shape(n->channels, width));
    vf_tensor weight = reusable
                           ? vf_read(&r->graph, param)
                           : vf_selftest_weight(r, n->channels, width, 1.5F / sqrtf((float)width));
    switch (vf_selftest_between(r, 0, 3)) {
    case 0:
        return vf_weight_norm(&r->graph, weight, vf_selftest_weight(r, n->channels, 1, 1));
    case 1:
        param = vf_selftest_param(r, VF_BUFFER, 1, n->channels, 1);
        return vf_spectral_norm(&r->graph, weight, param,
                                vf_selftest_param(r, VF_BUFFER, 1, width, 1));
    default:
        return weight;
    }
}

// Like batch normalisation, it makes each clip wait for all the others.
static vf_tensor batch_mean(network *n, vf_tensor x) {
    vf_graph *g = &n->r->graph;
    vf_tensor sum = vf_batch_sum(g, vf_shared_shape(1, n->channels));
    vf_append(g, (vf_node){VF_OP_COLUMN_SUM, .in = {x}, .out = {sum}});
    return vf_scale(g, sum, -1 / (float)vf_shape_of(g, x).rows);
}

// Smooth functions only: rounding could flip a ReLU, and no tolerance would cover that.
static vf_tensor random_layer(network *n) {
    vf_graph *g = &n->r->graph;
    vf_tensor x = pick(n);
    int kind = vf_selftest_between(n->r, 0, 9), taps = 1 + 2 * vf_selftest_between(n->r, 0, 1);
    if (kind < 2)
        return vf_tanh(g, x);
    if (kind < 4)
        return vf_scale(g, vf_add(g, x, pick(n)), 0.6F);
    vf_tensor bias = kind == 4   ? batch_mean(n, pick(n))
                     : kind == 5 ? vf_selftest_weight(n->r, 1, n->channels, 0.3F)
                                 : VF_NONE;
    vf_tensor y = (kind == 6 ? vf_conv_transpose
                             : vf_conv)(g, x, random_weight(n, taps), bias,
                                        (vf_geometry){.kernel_size = taps, .padding = taps / 2});
    return kind == 7 ? vf_add(g, y, pick(n)) : y;
}

// Layers, a loss and an update. Later phases go on from earlier ones' tensors, as a GAN's do.
static void random_phase(network *n) {
    vf_selftest *r = n->r;
    vf_graph *g = &r->graph;
    vf_param_range own = {.first = r->params_used};
    vf_tensor begun = n->tensors[n->count - 1];
    for (int layers = vf_selftest_between(r, 3, 20); layers--;) {
        vf_tensor y = random_layer(n);
        n->tensors[n->count++] = y;
    }
    vf_tensor loss = vf_batch_sum(g, vf_shared_shape(1, 1));
    vf_add_mse_to_constant(g, loss, 1, n->tensors[n->count - 1], 0.5F);
    vf_add_mse_to_constant(g, loss, 2, pick(n), 0);
    own.end = r->params_used;
    vf_autograd autograd = vf_autograd_for(g, own);
    vf_autograd_backward(&autograd, loss, begun);
    for (int param = own.first; param < own.end; param++) {
        vf_tensor gradient = vf_autograd_take_grad(&autograd, g->current[param]);
        if (gradient && r->params.items[param].role == VF_WEIGHT) {
            vf_selftest_output(r, gradient);
            vf_selftest_update(r, param, gradient);
        }
    }
    vf_autograd_free(&autograd);
    vf_selftest_output(r, loss);
    vf_selftest_output(r, pick(n));
}

vf_selftest *random_graph(uint64_t seed, int shortening) {
    vf_selftest *r = vf_selftest_begin(seed, 1 + (int)(seed % 7));
    network n = {r, .channels = vf_selftest_between(r, 2, 9), .count = 1};
    int64_t lengths[8];
    for (int clip = 0; clip < r->graph.clips; clip++)
        lengths[clip] = vf_selftest_between(r, 10, 150) - shortening;
    uint64_t draws = r->draws;
    n.tensors[0] = vf_selftest_input(r, vf_ragged_shape(&r->graph, lengths, n.channels));
    r->draws = draws + 1000000;
    for (int phases = vf_selftest_between(r, 1, 3); phases--;)
        random_phase(&n);
    return r;
}

// An LSTM with dropout over x, which attends to `memory`.
static vf_tensor recurrent_layer(network *n, vf_tensor x, vf_tensor memory) {
    vf_graph *g = &n->r->graph;
    int units = n->channels;
    vf_tensor entry = vf_selftest_weight(n->r, 4 * (int64_t)units, units, 0.5F);
    vf_tensor loop = vf_selftest_weight(n->r, 4 * (int64_t)units, units, 0.3F);
    vf_dropout_settings dropout = vf_dropout_site(g, 0.2F);

    vf_scan scan = vf_scan_begin(g, vf_shape_of(g, x));
    vf_scan_state lstm = vf_scan_add_state(&scan, vf_even_shape(g, 1, 2 * units));
    vf_tensor inputs =
        vf_conv(g, vf_scan_read(&scan, x), entry, VF_NONE, (vf_geometry){.kernel_size = 1});
    vf_tensor outputs = VF_NONE, h = vf_channels_of(g, lstm.value, 0, units);
    for (int frame = 0; frame < scan.frames; frame++) {
        vf_tensor weights = vf_softmax(g, vf_bmm(g, VF_A_B_TRANSPOSED, memory, h));
        vf_scan_keep(g, weights);
        h = vf_add(g, h, vf_bmm(g, VF_A_TRANSPOSED_B, weights, memory));
        vf_tensor input = vf_scan_frame(&scan, inputs, frame);
        vf_tensor gates = vf_add(g, input, vf_recurrent_linear(scan.graph, h, loop));
        vf_scan_keep(g, gates);
        lstm.value = vf_lstm_cell(g, gates, lstm.value, dropout, frame);
        h = vf_channels_of(g, lstm.value, 0, units);
        vf_scan_set_frame(&scan, &outputs, frame, h);
    }
    vf_scan_carry(&scan, lstm);
    vf_tensor y = vf_scan_write(&scan, outputs);
    vf_scan_end(&scan);
    return y;
}

static vf_tensor centred(network *n, vf_tensor x) {
    vf_graph *g = &n->r->graph;
    vf_tensor sum = vf_batch_sum(g, vf_shared_shape(1, n->channels));
    vf_add_rows(g, sum, x, VF_NONE);
    vf_tensor shift = vf_scale(g, sum, -1 / (float)vf_shape_of(g, x).rows);
    return vf_affine(g, x, vf_selftest_weight(n->r, 1, n->channels, 1), shift);
}

static vf_tensor plain_layers(network *n, vf_tensor x) {
    vf_graph *g = &n->r->graph;
    for (int layers = vf_selftest_between(n->r, 1, 4); layers--;)
        x = vf_tanh(g, vf_conv(g, x, vf_selftest_weight(n->r, n->channels, 3 * n->channels, 0.3F),
                               VF_NONE, (vf_geometry){.kernel_size = 3, .padding = 1}));
    return x;
}

vf_selftest *scanning_graph_that(bool keeps, uint64_t seed, int segment_frames, int more_frames) {
    vf_selftest *r = vf_selftest_begin(seed, 1 + (int)(seed % 5));
    vf_graph *g = &r->graph;
    g->drops = true;
    g->dropout_key = r->key;
    g->segment_frames = segment_frames;
    g->scans_keep = keeps;
    network n = {r, .channels = vf_selftest_between(r, 4, 12)};
    int64_t frames[8], symbols[8];
    for (int clip = 0; clip < g->clips; clip++) {
        frames[clip] = vf_selftest_between(r, 1, 90) + more_frames;
        symbols[clip] = vf_selftest_between(r, 1, 60);
    }
    uint64_t draws = r->draws;
    vf_tensor memory = vf_selftest_input(r, vf_ragged_shape(g, symbols, n.channels));
    vf_tensor x = vf_selftest_input(r, vf_ragged_shape(g, frames, n.channels));
    r->draws = draws + 1000000;

    memory = plain_layers(&n, memory);
    memory = seed & SUMS_BEFORE ? centred(&n, memory) : memory;
    x = plain_layers(&n, x);
    vf_tensor y = recurrent_layer(&n, x, memory);
    y = plain_layers(&n, seed & SUMS_AFTER ? centred(&n, y) : y);
    y = seed & SCANS_TWICE ? recurrent_layer(&n, y, memory) : y;
    vf_tensor loss = vf_batch_sum(g, vf_shared_shape(1, 1));
    vf_add_mse_to_constant(g, loss, 1, vf_add(g, x, y), 0.5F);
    vf_selftest_output(r, loss);
    vf_selftest_output(r, y);

    vf_param_range weights = {0, r->params_used};
    vf_autograd autograd = vf_autograd_for(g, weights);
    vf_autograd_backward(&autograd, loss, VF_NONE);
    for (int param = 0; param < weights.end; param++) {
        vf_tensor gradient = vf_autograd_take_grad(&autograd, g->current[param]);
        vf_selftest_output(r, gradient);
        vf_selftest_update(r, param, gradient);
    }
    vf_autograd_free(&autograd);
    return r;
}
