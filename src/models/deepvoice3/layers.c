// What all three networks are made of: stacks of gated convolutions, into which the speaker enters.
// Starting values keep the scale of what passes through (Gehring et al., 2017).
#include "models/deepvoice3/deepvoice3.h"
#include "nn/state.h"

vf_conv_spec vf_dv3_linear(int in, int out, float dropout) {
    return (vf_conv_spec){
        in, out, 1, .init = VF_NORMAL_INIT, .variance = 1 - dropout, .is_linear = true};
}

static dv3_layer *add(dv3_stack *s, vf_params *params, dv3_layer_kind kind, vf_conv_spec spec,
                      float dropout) {
    dv3_layer *layer = &s->layers[s->count++];
    spec.in = s->channels;
    spec.init = VF_NORMAL_INIT;
    spec.variance = s->variance * (1 - dropout);
    *layer = (dv3_layer){kind, vf_conv_declare(params, spec, "%s.%d%s", s->name, s->numbered++,
                                               kind == DV3_BLOCK ? ".conv" : "")};
    return layer;
}

void vf_dv3_add_projection(dv3_stack *s, vf_params *params, int channels, float dropout) {
    add(s, params, DV3_PROJECTION, (vf_conv_spec){.out = channels, .kernel_size = 1}, dropout);
    s->channels = channels;
}

void vf_dv3_add_rectifier(dv3_stack *s, vf_params *params, int channels) {
    if (channels == s->channels)
        return;
    add(s, params, DV3_RECTIFIER, (vf_conv_spec){.out = channels, .kernel_size = 1}, 0);
    s->numbered++;
    s->channels = channels;
    s->variance = DV3_AFTER_RELU;
}

void vf_dv3_add_upsampler(dv3_stack *s, vf_params *params) {
    add(s, params, DV3_UPSAMPLER,
        (vf_conv_spec){.out = s->channels, .kernel_size = 2, .stride = 2, .transposed = true}, 0);
    s->variance = DV3_AFTER_NOTHING;
}

void vf_dv3_add_block(dv3_stack *s, vf_params *params, int taps, int dilation) {
    const dv3_config *c = s->config;
    vf_conv_spec spec = {.out = 2 * s->channels,
                         .kernel_size = taps,
                         .dilation = dilation,
                         .is_unpadded = s->is_causal};
    dv3_layer *block = add(s, params, DV3_BLOCK, spec, c->dropout);
    if (c->speakers)
        block->speaker = vf_conv_declare(params, vf_dv3_linear(c->speaker_channels, s->channels, 0),
                                         "%s.%d.speaker_proj", s->name, s->numbered - 1);
    s->variance = DV3_AFTER_GATE;
}

dv3_speaker vf_dv3_spread(vf_graph *graph, const dv3_config *c, vf_tensor vector, vf_shape like) {
    return (dv3_speaker){
        vector, vector ? vf_dropout(graph, vf_repeat(graph, vector, like), c->dropout) : VF_NONE};
}

static vf_tensor speaker_term(vf_graph *graph, const vf_conv_layer *projection,
                              dv3_speaker speaker) {
    return speaker.spread ? vf_softsign(graph, vf_conv_apply(graph, projection, speaker.spread))
                          : VF_NONE;
}

vf_tensor vf_dv3_add_speaker(vf_graph *graph, vf_tensor x, const vf_conv_layer *projection,
                             dv3_speaker speaker) {
    return vf_add(graph, x, speaker_term(graph, projection, speaker));
}

// x, below the rows that a kernel of this span reaches back to.
static vf_tensor with_past(vf_graph *graph, vf_tensor x, int span, dv3_past *past) {
    vf_shape both = vf_even_shape(graph, span - 1 + vf_longest_clip(vf_shape_of(graph, x)), 0);
    x = vf_slice_rows(graph, x, 1 - span, both);
    if (!past)
        return x;
    int state = past->states[past->blocks++];
    x = vf_add(graph, x, vf_slice_rows(graph, vf_state_read(graph, state, span), 1, both));
    vf_state_write(graph, state, x);
    return x;
}

vf_tensor vf_dv3_gate(vf_graph *graph, const dv3_stack *s, int layer, vf_tensor x,
                      dv3_speaker speaker, dv3_past *past) {
    const dv3_layer *block = &s->layers[layer];
    int channels = block->conv.spec.in;
    vf_tensor bias = speaker_term(graph, &block->speaker, speaker);
    x = vf_dropout(graph, x, s->config->dropout);
    if (s->is_causal)
        x = with_past(graph, x, vf_conv_span(&block->conv.spec), past);
    x = vf_conv_apply(graph, &block->conv, x); // [time, 2 channels]
    vf_tensor opening = vf_sigmoid(graph, vf_channels_of(graph, x, channels, channels));
    return vf_multiply(graph, vf_add(graph, bias, vf_channels_of(graph, x, 0, channels)), opening);
}

vf_tensor vf_dv3_merge(vf_graph *graph, vf_tensor a, vf_tensor b) {
    return vf_scale(graph, vf_add(graph, a, b), sqrtf(0.5F));
}

vf_tensor vf_dv3_run(vf_graph *graph, const dv3_stack *s, vf_tensor x, dv3_speaker speaker,
                     dv3_past *past) {
    for (int i = 0; i < s->count; i++) {
        dv3_layer_kind kind = s->layers[i].kind;
        x = kind == DV3_BLOCK ? vf_dv3_merge(graph, x, vf_dv3_gate(graph, s, i, x, speaker, past))
                              : vf_conv_apply(graph, &s->layers[i].conv, x);
        if (kind == DV3_RECTIFIER)
            x = vf_leaky_relu(graph, x, 0);
        if (kind == DV3_UPSAMPLER)
            speaker = vf_dv3_spread(graph, s->config, speaker.vector, vf_shape_of(graph, x));
    }
    return x;
}
