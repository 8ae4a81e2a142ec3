// The converter: from the decoder's coarse time to the frames of a linear spectrogram. It sees the
// future as well as the past.
#include "models/deepvoice3/deepvoice3.h"

enum { UPSAMPLING_TAPS = 3 }; // whatever the config's kernel_size

static void add_pair(dv3_stack *s, vf_params *params, int taps) {
    vf_dv3_add_block(s, params, taps, 1);
    vf_dv3_add_block(s, params, taps, 3);
}

void vf_dv3_declare_converter(dv3_stack *s, const dv3_config *c, vf_params *params) {
    *s = (dv3_stack){c, "postnet.convolutions", vf_dv3_converter_inputs(c), DV3_AFTER_NOTHING};
    vf_dv3_add_projection(s, params, c->converter_channels, 0);
    for (int factor = c->frames_a_mel; factor > 1; factor /= 2) {
        vf_dv3_add_upsampler(s, params);
        add_pair(s, params, UPSAMPLING_TAPS);
    }
    if (c->frames_a_mel == 1) {
        s->variance = DV3_AFTER_GATE; // as the original has it, though no gate comes before
        vf_dv3_add_block(s, params, UPSAMPLING_TAPS, 3);
    }
    add_pair(s, params, c->kernel_size);
    vf_dv3_add_rectifier(s, params, 2 * c->converter_channels);
    add_pair(s, params, c->kernel_size);
    vf_dv3_add_projection(s, params, vf_mel_bins(&c->features.mel), c->dropout);
}

vf_tensor vf_dv3_converter_input(vf_graph *graph, const dv3_config *c, dv3_decoded decoded) {
    return vf_reshape(graph,
                      c->converts_states ? decoded.states : vf_sigmoid(graph, decoded.mel_logits),
                      vf_dv3_converter_inputs(c));
}

vf_tensor vf_dv3_convert(vf_graph *graph, const dv3_stack *s, vf_tensor x, vf_tensor speaker) {
    dv3_speaker spread = vf_dv3_spread(graph, s->config, speaker, vf_shape_of(graph, x));
    return vf_dv3_run(graph, s, x, spread, NULL); // [T, bins]
}
