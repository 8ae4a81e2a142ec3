#include "support/random_graphs.h"

#include "graph/scan.h"

enum { MOST_TENSORS = 128 };

// Layers on ragged clips, each reading any earlier layer. All keep one shape, so any two can add.
typedef struct {
    vf_trial *r;
    int channels, count;
    vf_tensor tensors[MOST_TENSORS];
} network;

static vf_tensor pick(network *n) {
    int back = vf_trial_between(n->r, 0, 3) ? 0 : vf_trial_between(n->r, 0, n->count - 1);
    return n->tensors[n->count - 1 - back];
}

static vf_tensor random_kernel(network *n, int taps) {
    vf_trial *r = n->r;
    int width = taps * n->channels;
    // Sometimes an earlier weight again, perhaps updated since.
    int slot = r->slots_used ? vf_trial_between(r, 0, r->slots_used - 1) : 0;
    const vf_slot *earlier = &r->store.slots.items[slot];
    bool reusable = earlier->role == VF_WEIGHT &&
                    vf_same_shape(earlier->shape, vf_shared_shape(n->channels, width));
    vf_tensor weight = reusable
                           ? vf_read(&r->graph, slot)
                           : vf_trial_weight(r, n->channels, width, 1.5F / sqrtf((float)width));
    switch (vf_trial_between(r, 0, 3)) {
    case 0:
        return vf_weight_norm(&r->graph, weight, vf_trial_weight(r, n->channels, 1, 1));
    case 1:
        slot = vf_trial_slot(r, VF_BUFFER, 1, n->channels, 1);
        return vf_spectral_norm(&r->graph, weight, slot, vf_trial_slot(r, VF_BUFFER, 1, width, 1));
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
    int kind = vf_trial_between(n->r, 0, 9), taps = 1 + 2 * vf_trial_between(n->r, 0, 1);
    if (kind < 2)
        return vf_tanh(g, x);
    if (kind < 4)
        return vf_scale(g, vf_add(g, x, pick(n)), 0.6F);
    vf_tensor bias = kind == 4   ? batch_mean(n, pick(n))
                     : kind == 5 ? vf_trial_weight(n->r, 1, n->channels, 0.3F)
                                 : VF_NONE;
    vf_tensor y = (kind == 6 ? vf_deconv : vf_conv)(
        g, x, random_kernel(n, taps), bias, (vf_geometry){.taps = taps, .padding = taps / 2});
    return kind == 7 ? vf_add(g, y, pick(n)) : y;
}

// Layers, a loss and an update. Later phases go on from earlier ones' tensors, as a GAN's do.
static void random_phase(network *n) {
    vf_trial *r = n->r;
    vf_graph *g = &r->graph;
    vf_slot_range own = {.first = r->slots_used};
    vf_tensor begun = n->tensors[n->count - 1];
    for (int layers = vf_trial_between(r, 3, 20); layers--;) {
        vf_tensor y = random_layer(n);
        n->tensors[n->count++] = y;
    }
    vf_tensor loss = vf_batch_sum(g, vf_shared_shape(1, 1));
    vf_add_mean_squared_error(g, loss, 1, n->tensors[n->count - 1], 0.5F);
    vf_add_mean_squared_error(g, loss, 2, pick(n), 0);
    own.end = r->slots_used;
    vf_tape tape = vf_tape_for(g, own);
    vf_tape_pull(&tape, loss, begun);
    for (int slot = own.first; slot < own.end; slot++) {
        vf_tensor gradient = vf_tape_take(&tape, g->current[slot]);
        if (gradient && r->store.slots.items[slot].role == VF_WEIGHT) {
            vf_trial_output(r, gradient);
            vf_trial_update(r, slot, gradient);
        }
    }
    vf_tape_free(&tape);
    vf_trial_output(r, loss);
    vf_trial_output(r, pick(n));
}

vf_trial *random_graph(uint64_t seed, int shortening) {
    vf_trial *r = vf_trial_begin(seed, 1 + (int)(seed % 7));
    network n = {r, .channels = vf_trial_between(r, 2, 9), .count = 1};
    int64_t lengths[8];
    for (int clip = 0; clip < r->graph.clips; clip++)
        lengths[clip] = vf_trial_between(r, 10, 150) - shortening;
    uint64_t draws = r->draws;
    n.tensors[0] = vf_trial_input(r, vf_ragged_shape(&r->graph, lengths, n.channels));
    r->draws = draws + 1000000;
    for (int phases = vf_trial_between(r, 1, 3); phases--;)
        random_phase(&n);
    return r;
}

// An LSTM with dropout over x, which attends to `memory`.
static vf_tensor recurrent_layer(network *n, vf_tensor x, vf_tensor memory) {
    vf_graph *g = &n->r->graph;
    int units = n->channels;
    vf_tensor entry = vf_trial_weight(n->r, 4 * (int64_t)units, units, 0.5F);
    vf_tensor loop = vf_trial_weight(n->r, 4 * (int64_t)units, units, 0.3F);
    vf_dropout_settings dropout = vf_dropout_site(g, 0.2F);

    vf_scan scan = vf_scan_begin(g, vf_shape_of(g, x));
    vf_state lstm = vf_scan_state(&scan, vf_even_shape(g, 1, 2 * units));
    vf_tensor inputs = vf_conv(g, vf_scan_read(&scan, x), entry, VF_NONE, (vf_geometry){.taps = 1});
    vf_tensor outputs = VF_NONE, h = vf_channels_of(g, lstm.value, 0, units);
    for (int frame = 0; frame < scan.frames; frame++) {
        vf_tensor weights = vf_softmax(g, vf_clip_product(g, VF_A_B_TRANSPOSED, memory, h));
        vf_scan_keep(g, weights);
        h = vf_add(g, h, vf_clip_product(g, VF_A_TRANSPOSED_B, weights, memory));
        vf_tensor input = vf_scan_frame(&scan, inputs, frame);
        vf_tensor gates = vf_add(g, input, vf_recurrent_product(scan.graph, h, loop));
        vf_scan_keep(g, gates);
        lstm.value = vf_cell(g, gates, lstm.value, dropout, frame);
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
    return vf_affine(g, x, vf_trial_weight(n->r, 1, n->channels, 1), shift);
}

static vf_tensor plain_layers(network *n, vf_tensor x) {
    vf_graph *g = &n->r->graph;
    for (int layers = vf_trial_between(n->r, 1, 4); layers--;)
        x = vf_tanh(g, vf_conv(g, x, vf_trial_weight(n->r, n->channels, 3 * n->channels, 0.3F),
                               VF_NONE, (vf_geometry){.taps = 3, .padding = 1}));
    return x;
}

vf_trial *scanning_graph_that(bool keeps, uint64_t seed, int segment_frames, int more_frames) {
    vf_trial *r = vf_trial_begin(seed, 1 + (int)(seed % 5));
    vf_graph *g = &r->graph;
    g->drops = true;
    g->dropout_key = r->key;
    g->segment_frames = segment_frames;
    g->scans_keep = keeps;
    network n = {r, .channels = vf_trial_between(r, 4, 12)};
    int64_t frames[8], symbols[8];
    for (int clip = 0; clip < g->clips; clip++) {
        frames[clip] = vf_trial_between(r, 1, 90) + more_frames;
        symbols[clip] = vf_trial_between(r, 1, 60);
    }
    uint64_t draws = r->draws;
    vf_tensor memory = vf_trial_input(r, vf_ragged_shape(g, symbols, n.channels));
    vf_tensor x = vf_trial_input(r, vf_ragged_shape(g, frames, n.channels));
    r->draws = draws + 1000000;

    memory = plain_layers(&n, memory);
    memory = seed & SUMS_BEFORE ? centred(&n, memory) : memory;
    x = plain_layers(&n, x);
    vf_tensor y = recurrent_layer(&n, x, memory);
    y = plain_layers(&n, seed & SUMS_AFTER ? centred(&n, y) : y);
    y = seed & SCANS_TWICE ? recurrent_layer(&n, y, memory) : y;
    vf_tensor loss = vf_batch_sum(g, vf_shared_shape(1, 1));
    vf_add_mean_squared_error(g, loss, 1, vf_add(g, x, y), 0.5F);
    vf_trial_output(r, loss);
    vf_trial_output(r, y);

    vf_slot_range weights = {0, r->slots_used};
    vf_tape tape = vf_tape_for(g, weights);
    vf_tape_pull(&tape, loss, VF_NONE);
    for (int slot = 0; slot < weights.end; slot++) {
        vf_tensor gradient = vf_tape_take(&tape, g->current[slot]);
        vf_trial_output(r, gradient);
        vf_trial_update(r, slot, gradient);
    }
    vf_tape_free(&tape);
    return r;
}
