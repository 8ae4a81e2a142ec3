// Tacotron 2's tensors, with the original's names, order and starting values.
#include "models/tacotron2/tacotron2.h"

#define RELU_GAIN 1.41421356F
#define TANH_GAIN (5.0F / 3)

#define ATTENTION "decoder.attention_layer."
#define WEIGHT ".linear_layer.weight"
#define BIAS ".linear_layer.bias"

// Glorot's start. A linear layer has no taps.
static int declare_kernel(vf_params *params, int out, int in, int taps, float gain,
                          const char *name, const char *ending) {
    int64_t span = vf_max(taps, 1);
    vf_param param = {.role = VF_WEIGHT,
                      .shape = vf_shared_shape(out, (int)(in * span)),
                      .axes = {taps ? 3 : 2, {out, in, taps}, taps},
                      .init = vf_fill_uniform,
                      .init_args = {vf_random_key(0, name), (in + out) * span, gain * sqrtf(6)}};
    return vf_params_add(params, param, "%s%s", name, ending);
}

static int declare_linear(vf_params *params, int out, int in, float gain, const char *name) {
    return declare_kernel(params, out, in, 0, gain, name, WEIGHT);
}

static int declare_bias(vf_params *params, int out, int fan, const char *name, const char *ending) {
    vf_param param = vf_vector_param(VF_WEIGHT, out, vf_fill_uniform);
    param.init_args = (vf_init_args){vf_random_key(1, name), fan, 1};
    return vf_params_add(params, param, "%s%s", name, ending);
}

static tacotron_block declare_block(vf_params *params, int out, int in, int taps, float gain,
                                    const char *stack, int index) {
    char conv[VF_NAME_BYTES], norm[VF_NAME_BYTES];
    snprintf(conv, sizeof conv, "%s.convolutions.%d.0.conv", stack, index);
    snprintf(norm, sizeof norm, "%s.convolutions.%d.1", stack, index);
    tacotron_block block;
    block.kernel = declare_kernel(params, out, in, taps, gain, conv, ".weight");
    block.bias = declare_bias(params, out, in * taps, conv, ".bias");
    block.norm = vf_batch_norm_declare(params, out, norm);
    return block;
}

static void declare_encoder(tacotron_encoder *e, const tacotron_config *c, vf_params *params) {
    int width = c->encoder.channels;
    e->embedding = declare_kernel(params, c->symbols, width, 0, 1, "embedding", ".weight");
    for (int i = 0; i < c->encoder.blocks; i++)
        e->blocks[i] =
            declare_block(params, width, width, c->encoder.kernel_size, RELU_GAIN, "encoder", i);
    e->lstm[0] = vf_lstm_declare(params, width, width / 2, "encoder.lstm", "_l0");
    e->lstm[1] = vf_lstm_declare(params, width, width / 2, "encoder.lstm", "_l0_reverse");
}

static void declare_decoder(tacotron_decoder *d, const tacotron_config *c, vf_params *params) {
    int bands = c->mel.bands, prenet = c->prenet_channels, context = c->encoder.channels;
    int inner = c->attention_channels, filters = c->location_filters,
        last = c->decoder_units + context;
    d->prenet[0] = declare_linear(params, prenet, bands, 1, "decoder.prenet.layers.0");
    d->prenet[1] = declare_linear(params, prenet, prenet, 1, "decoder.prenet.layers.1");
    d->attention_lstm =
        vf_lstm_declare(params, prenet + context, c->attention_units, "decoder.attention_rnn", "");
    d->query =
        declare_linear(params, inner, c->attention_units, TANH_GAIN, ATTENTION "query_layer");
    d->key = declare_linear(params, inner, context, TANH_GAIN, ATTENTION "memory_layer");
    d->energy = declare_linear(params, 1, inner, 1, ATTENTION "v");
    d->location_conv = declare_kernel(params, filters, 2, c->location_taps, 1,
                                      ATTENTION "location_layer.location_conv", ".conv.weight");
    d->location_dense = declare_linear(params, inner, filters, TANH_GAIN,
                                       ATTENTION "location_layer.location_dense");
    d->lstm = vf_lstm_declare(params, c->attention_units + context, c->decoder_units,
                              "decoder.decoder_rnn", "");
    d->mel_kernel = declare_linear(params, bands, last, 1, "decoder.linear_projection");
    d->mel_bias = declare_bias(params, bands, last, "decoder.linear_projection", BIAS);
    d->gate_kernel = declare_linear(params, 1, last, 1, "decoder.gate_layer");
    d->gate_bias = declare_bias(params, 1, last, "decoder.gate_layer", BIAS);
}

void vf_tacotron_declare(vf_model *model, vf_params *params) {
    tacotron *t = (tacotron *)model;
    const tacotron_config *c = &t->config;
    t->weights.first = params->count;
    declare_encoder(&t->encoder, c, params);
    declare_decoder(&t->decoder, c, params);
    for (int i = 0, last = c->postnet.blocks - 1; i <= last; i++)
        t->postnet[i] =
            declare_block(params, i == last ? c->mel.bands : c->postnet.channels,
                          i == 0 ? c->mel.bands : c->postnet.channels, c->postnet.kernel_size,
                          i == last ? 1 : TANH_GAIN, "postnet", i);
    t->weights.end = params->count;
}
