// The text encoder: a prenet, a Transformer with relative positions, and the duration predictor.
#include "models/glowtts/glowtts.h"
#include "nn/linear.h"

enum { PRENET_KERNEL_SIZE = 5 };

#define PRENET_DROPOUT 0.5F // fixed in the original's code

static vf_norm_layer declare_norm(const glowtts_encoder *e, vf_params *params, int channels,
                                  const char *name, int number) {
    vf_scope scope = vf_scope_within(&(vf_scope){params}, "encoder.%s%d", name, number);
    return vf_norm_declare(&scope, channels, e->config->encoder.norm_epsilon, true, "");
}

static void declare_prenet(glowtts_encoder *e, int channels, vf_params *params) {
    for (int i = 0; i < GLOWTTS_PRENET_LAYERS; i++)
        e->prenet[i] =
            vf_conv_declare(params, vf_plain_conv(channels, channels, PRENET_KERNEL_SIZE),
                            "encoder.pre.conv_layers.%d", i);
    for (int i = 0; i < GLOWTTS_PRENET_LAYERS; i++)
        e->prenet_norms[i] = declare_norm(e, params, channels, "pre.norm_layers.", i);
    vf_conv_spec out = vf_plain_conv(channels, channels, 1);
    out.init = VF_ZERO_INIT;
    e->prenet_out = vf_conv_declare(params, out, "encoder.pre.proj");
}

static void declare_durations(glowtts_encoder *e, const glowtts_config *c, vf_params *params) {
    int in = c->encoder.channels + c->speaker_channels, channels = c->duration_channels;
    for (int i = 0; i < GLOWTTS_DURATION_LAYERS; i++, in = channels) {
        e->duration[i] =
            vf_conv_declare(params, vf_plain_conv(in, channels, c->encoder.kernel_size),
                            "encoder.proj_w.conv_%d", i + 1);
        e->duration_norms[i] = declare_norm(e, params, channels, "proj_w.norm_", i + 1);
    }
    if (params->error->status == VF_OK)
        params->items[e->duration[0].weight].speaker_inputs = c->speaker_channels;
    e->duration_out = vf_conv_declare(params, vf_plain_conv(channels, 1, 1), "encoder.proj_w.proj");
}

void vf_glowtts_declare_encoder(glowtts_encoder *e, const glowtts_config *c, vf_params *params) {
    int channels = c->encoder.channels, rows = c->symbols + c->blanks;
    e->config = c;
    e->embedding = vf_params_add(
        params, vf_matrix_param(rows, channels, vf_fill_normal, channels, 1), GLOWTTS_EMBEDDING);
    if (c->has_prenet)
        declare_prenet(e, channels, params);
    vf_transformer_declare(&e->transformer, c->encoder, params, "encoder.encoder");
    e->means = vf_conv_declare(params, vf_plain_conv(channels, c->mel.bands, 1), "encoder.proj_m");
    if (!c->mean_only)
        e->log_deviations =
            vf_conv_declare(params, vf_plain_conv(channels, c->mel.bands, 1), "encoder.proj_s");
    declare_durations(e, c, params);
}

static vf_tensor prenet(vf_graph *graph, const glowtts_encoder *e, vf_tensor x) {
    vf_tensor h = x;
    for (int i = 0; i < GLOWTTS_PRENET_LAYERS; i++) {
        h = vf_layer_norm_apply(graph, e->prenet_norms[i], vf_conv_apply(graph, &e->prenet[i], h));
        h = vf_relu_and_dropout(graph, h, PRENET_DROPOUT);
    }
    return vf_add(graph, x, vf_conv_apply(graph, &e->prenet_out, h));
}

// Its loss must not move the encoder, though it may move the speakers.
static vf_tensor predict_durations(vf_graph *graph, const glowtts_encoder *e, vf_tensor x,
                                   vf_tensor speaker) {
    x = vf_detach(graph, x);
    if (speaker)
        x = vf_concat_channels(graph, x, vf_repeat(graph, speaker, vf_shape_of(graph, x)));
    for (int i = 0; i < GLOWTTS_DURATION_LAYERS; i++) {
        x = vf_leaky_relu(graph, vf_conv_apply(graph, &e->duration[i], x), 0);
        x = vf_dropout(graph, vf_layer_norm_apply(graph, e->duration_norms[i], x),
                       e->config->encoder.dropout);
    }
    return vf_conv_apply(graph, &e->duration_out, x); // [symbols, 1]
}

glowtts_prior vf_glowtts_encode(vf_graph *graph, const glowtts_encoder *e, vf_tensor symbols,
                                vf_tensor speaker) {
    const glowtts_config *c = e->config;
    vf_tensor x = vf_embed(graph, e->embedding, VF_NO_PADDING_ID, symbols); // [symbols, E]
    x = vf_scale(graph, x, sqrtf((float)c->encoder.channels));
    if (c->has_prenet)
        x = prenet(graph, e, x);
    x = vf_transformer_apply(graph, &e->transformer, x);
    glowtts_prior prior = {vf_conv_apply(graph, &e->means, x)}; // [symbols, bands]
    if (!c->mean_only)
        prior.log_deviations = vf_conv_apply(graph, &e->log_deviations, x);
    prior.log_durations = predict_durations(graph, e, x, speaker);
    return prior;
}
