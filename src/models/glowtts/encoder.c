// The text encoder: a prenet, a Transformer with relative positions, and the duration predictor.
#include "models/glowtts/glowtts.h"
#include "nn/fill.h"

enum { PRENET_TAPS = 5 };

// Both are fixed in the original's code.
#define PRENET_DROPOUT 0.5F
#define NORM_EPSILON 1e-4F

static vf_conv_spec plain(int in, int out, int taps) {
    return (vf_conv_spec){in, out, taps, .form = VF_PLAIN_KERNEL};
}

static glowtts_norm declare_norm(vf_store *store, int channels, const char *name, int number) {
    glowtts_norm norm = {vf_store_add(store, vf_vector_slot(VF_WEIGHT, channels, vf_fill_ones),
                                      "encoder.%s%d.gamma", name, number)};
    norm.bias = vf_store_add(store, vf_vector_slot(VF_WEIGHT, channels, NULL), "encoder.%s%d.beta",
                             name, number);
    return norm;
}

static void declare_prenet(glowtts_encoder *e, int channels, vf_store *store) {
    for (int i = 0; i < GLOWTTS_PRENET_LAYERS; i++)
        e->prenet[i] = vf_conv_declare(store, plain(channels, channels, PRENET_TAPS),
                                       "encoder.pre.conv_layers.%d", i);
    for (int i = 0; i < GLOWTTS_PRENET_LAYERS; i++)
        e->prenet_norms[i] = declare_norm(store, channels, "pre.norm_layers.", i);
    vf_conv_spec out = plain(channels, channels, 1);
    out.start = VF_ZERO_START;
    e->prenet_out = vf_conv_declare(store, out, "encoder.pre.proj");
}

#define ATTENTION "encoder.encoder.attn_layers.%d"

static void declare_attention(glowtts_encoder_layer *layer, const glowtts_config *c, int i,
                              vf_store *store) {
    int channels = c->encoder.channels, depth = channels / c->encoder.heads;
    int entries = 2 * c->encoder.window + 1;
    if (c->encoder.window != GLOWTTS_NO_WINDOW) {
        vf_slot table = {.role = VF_WEIGHT,
                         .shape = vf_shared_shape(1, entries * depth),
                         .axes = {3, {1, entries, depth}},
                         .fill = vf_fill_normal,
                         .start = {.fan = depth, .gain = 1}};
        layer->relative_keys = vf_store_add(store, table, ATTENTION ".emb_rel_k", i);
        layer->relative_values = vf_store_add(store, table, ATTENTION ".emb_rel_v", i);
    }
    vf_conv_spec spec = plain(channels, channels, 1);
    spec.start = VF_GLOROT_START;
    for (int which = 0; which < GLOWTTS_QKV; which++)
        layer->qkv[which] = vf_conv_declare(store, spec, ATTENTION ".conv_%c", i, "qkv"[which]);
    layer->merge = vf_conv_declare(store, plain(channels, channels, 1), ATTENTION ".conv_o", i);
}

static void declare_layers(glowtts_encoder_layer *layers, const glowtts_config *c,
                           vf_store *store) {
    int channels = c->encoder.channels, wide = c->encoder.filter_channels, taps = c->encoder.taps;
    for (int i = 0; i < c->encoder.layers; i++)
        declare_attention(&layers[i], c, i, store);
    for (int i = 0; i < c->encoder.layers; i++)
        layers[i].after_attention = declare_norm(store, channels, "encoder.norm_layers_1.", i);
    for (int i = 0; i < c->encoder.layers; i++) {
        layers[i].widen = vf_conv_declare(store, plain(channels, wide, taps),
                                          "encoder.encoder.ffn_layers.%d.conv_1", i);
        layers[i].narrow = vf_conv_declare(store, plain(wide, channels, taps),
                                           "encoder.encoder.ffn_layers.%d.conv_2", i);
    }
    for (int i = 0; i < c->encoder.layers; i++)
        layers[i].after_filter = declare_norm(store, channels, "encoder.norm_layers_2.", i);
}

static void declare_durations(glowtts_encoder *e, const glowtts_config *c, vf_store *store) {
    int in = c->encoder.channels + c->speaker_channels, channels = c->encoder.duration_channels;
    for (int i = 0; i < GLOWTTS_DURATION_LAYERS; i++, in = channels) {
        e->duration[i] = vf_conv_declare(store, plain(in, channels, c->encoder.taps),
                                         "encoder.proj_w.conv_%d", i + 1);
        e->duration_norms[i] = declare_norm(store, channels, "proj_w.norm_", i + 1);
    }
    if (store->error->status == VF_OK)
        store->slots.items[e->duration[0].weight].speaker_inputs = c->speaker_channels;
    e->duration_out = vf_conv_declare(store, plain(channels, 1, 1), "encoder.proj_w.proj");
}

void vf_glowtts_declare_encoder(glowtts_encoder *e, const glowtts_config *c, vf_store *store) {
    int channels = c->encoder.channels, rows = c->symbols + c->blanks;
    e->config = c;
    e->embedding = vf_store_add(store,
                                (vf_slot){.role = VF_WEIGHT,
                                          .shape = vf_shared_shape(rows, channels),
                                          .axes = {2, {rows, channels}},
                                          .fill = vf_fill_normal,
                                          .start = {.fan = channels, .gain = 1}},
                                GLOWTTS_EMBEDDING);
    if (c->encoder.prenet)
        declare_prenet(e, channels, store);
    declare_layers(e->layers, c, store);
    e->means = vf_conv_declare(store, plain(channels, c->mel.bands, 1), "encoder.proj_m");
    if (!c->encoder.mean_only)
        e->log_deviations =
            vf_conv_declare(store, plain(channels, c->mel.bands, 1), "encoder.proj_s");
    declare_durations(e, c, store);
}

static vf_tensor normalise(vf_graph *graph, glowtts_norm norm, vf_tensor x) {
    x = vf_standardise(graph, x, NORM_EPSILON);
    vf_tensor gain = vf_read(graph, norm.gain);
    return vf_affine(graph, x, gain, vf_read(graph, norm.bias));
}

// The two commute, and in this order the next convolution absorbs the ReLU.
static vf_tensor relu_and_dropout(vf_graph *graph, vf_tensor x, float rate) {
    return vf_leaky(graph, vf_dropout(graph, x, rate), 0);
}

static vf_tensor prenet(vf_graph *graph, const glowtts_encoder *e, vf_tensor x) {
    vf_tensor h = x;
    for (int i = 0; i < GLOWTTS_PRENET_LAYERS; i++) {
        h = normalise(graph, e->prenet_norms[i], vf_conv_apply(graph, &e->prenet[i], h));
        h = relu_and_dropout(graph, h, PRENET_DROPOUT);
    }
    return vf_add(graph, x, vf_conv_apply(graph, &e->prenet_out, h));
}

static vf_tensor attend(vf_graph *graph, const glowtts_config *c,
                        const glowtts_encoder_layer *layer, vf_tensor x) {
    bool relative = c->encoder.window != GLOWTTS_NO_WINDOW;
    vf_tensor keys = relative ? vf_read(graph, layer->relative_keys) : VF_NONE;
    vf_tensor values = relative ? vf_read(graph, layer->relative_values) : VF_NONE;
    x = vf_conv_apply_all(graph, layer->qkv, GLOWTTS_QKV, x);
    x = vf_attention(graph, x, keys, values, c->encoder.heads, c->encoder.reach,
                     c->encoder.dropout);
    return vf_conv_apply(graph, &layer->merge, x);
}

static vf_tensor transform(vf_graph *graph, const glowtts_config *c,
                           const glowtts_encoder_layer *layer, vf_tensor x) {
    float rate = c->encoder.dropout;
    vf_tensor change = vf_dropout(graph, attend(graph, c, layer, x), rate);
    x = normalise(graph, layer->after_attention, vf_add(graph, x, change));
    change = relu_and_dropout(graph, vf_conv_apply(graph, &layer->widen, x), rate); // [symbols, F]
    change = vf_dropout(graph, vf_conv_apply(graph, &layer->narrow, change), rate);
    return normalise(graph, layer->after_filter, vf_add(graph, x, change));
}

// Its loss must not move the encoder, though it may move the speakers.
static vf_tensor predict_durations(vf_graph *graph, const glowtts_encoder *e, vf_tensor x,
                                   vf_tensor speaker) {
    x = vf_detach(graph, x);
    if (speaker)
        x = vf_beside(graph, x, vf_repeat(graph, speaker, vf_shape_of(graph, x)));
    for (int i = 0; i < GLOWTTS_DURATION_LAYERS; i++) {
        x = vf_leaky(graph, vf_conv_apply(graph, &e->duration[i], x), 0);
        x = vf_dropout(graph, normalise(graph, e->duration_norms[i], x),
                       e->config->encoder.dropout);
    }
    return vf_conv_apply(graph, &e->duration_out, x); // [symbols, 1]
}

glowtts_prior vf_glowtts_encode(vf_graph *graph, const glowtts_encoder *e, vf_tensor symbols,
                                vf_tensor speaker) {
    const glowtts_config *c = e->config;
    vf_tensor x = vf_gather(graph, vf_read(graph, e->embedding), symbols); // [symbols, E]
    x = vf_scale(graph, x, sqrtf((float)c->encoder.channels));
    if (c->encoder.prenet)
        x = prenet(graph, e, x);
    for (int i = 0; i < c->encoder.layers; i++)
        x = transform(graph, c, &e->layers[i], x);
    glowtts_prior prior = {vf_conv_apply(graph, &e->means, x)}; // [symbols, bands]
    if (!c->encoder.mean_only)
        prior.log_deviations = vf_conv_apply(graph, &e->log_deviations, x);
    prior.log_durations = predict_durations(graph, e, x, speaker);
    return prior;
}
