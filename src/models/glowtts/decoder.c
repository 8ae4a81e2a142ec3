// The flow: blocks of ActNorm, a mixing of channels in groups, and an affine coupling whose network
// is a WaveNet. It works on the squeezed mel, whose rows are several frames side by side.
#include "models/glowtts/glowtts.h"

static vf_scope flow_number(int number, const char *part) {
    return vf_scope_within(&(vf_scope){0}, "decoder.flows.%d%s", number, part);
}

void vf_glowtts_declare_decoder(glowtts_decoder *d, const glowtts_config *c, vf_params *params) {
    vf_conv_spec start = {c->width / 2, c->wavenet.channels, 1};
    vf_conv_spec end = vf_plain_conv(c->wavenet.channels, c->width, 1);
    end.init = VF_ZERO_INIT;
    d->config = c;
    for (int n = 0; n < c->blocks; n++) {
        glowtts_block *b = &d->blocks[n];
        b->norm = vf_act_norm_declare(params, c->width, flow_number(3 * n, "").prefix);
        b->mixing = vf_invertible_conv_declare(params, c->split, flow_number(3 * n + 1, "").prefix);
        b->start = vf_conv_declare(params, start, "decoder.flows.%d.start", 3 * n + 2);
        b->end = vf_conv_declare(params, end, "decoder.flows.%d.end", 3 * n + 2);
        vf_wavenet_declare(&b->wavenet, c->wavenet, params, flow_number(3 * n + 2, ".wn").prefix);
    }
    d->groups = (vf_channel_groups){c->width, c->split};
    vf_channel_groups_declare(&d->groups, params);
}

static vf_tensor normalise_and_mix(vf_graph *graph, const glowtts_decoder *d,
                                   const glowtts_block *b, vf_tensor x) {
    x = vf_act_norm_forward(graph, b->norm, x);
    return vf_invertible_conv_forward(graph, &d->groups, b->mixing, x);
}

static vf_coupling coupling_from(vf_graph *graph, const glowtts_config *c, vf_tensor first_half,
                                 vf_tensor both) {
    vf_coupling k = {first_half, vf_half_of(graph, both, 0)};
    k.log_scales = vf_half_of(graph, both, 1);
    if (c->sigmoid_scale) {
        vf_tensor scales = vf_sigmoid(graph, vf_add_scalar(graph, k.log_scales, 2));
        k.log_scales = vf_log_clamped(graph, vf_add_scalar(graph, scales, 1e-6F), 0);
    }
    return k;
}

static vf_coupling coupling_of(vf_graph *graph, const glowtts_config *c, const glowtts_block *b,
                               vf_tensor x, vf_tensor speaker) {
    vf_tensor first_half = vf_half_of(graph, x, 0);
    vf_tensor h = vf_conv_apply(graph, &b->start, first_half); // [positions, D]
    h = vf_wavenet_apply(graph, &b->wavenet, h, speaker);
    return coupling_from(graph, c, first_half, vf_conv_apply(graph, &b->end, h)); // [positions, C]
}

glowtts_latent vf_glowtts_flow(vf_graph *graph, const glowtts_decoder *d, vf_tensor mel,
                               vf_tensor speaker) {
    const glowtts_config *c = d->config;
    int groups = c->width / c->split;
    vf_tensor x = vf_reshape(graph, mel, c->width); // [positions, C]
    // Logarithms of how much each kind of step stretches, added over the blocks.
    vf_tensor by_norms = VF_NONE, by_mixings = VF_NONE, by_couplings = VF_NONE;
    for (const glowtts_block *b = d->blocks; b < d->blocks + c->blocks; b++) {
        x = normalise_and_mix(graph, d, b, x);
        vf_coupling k = coupling_of(graph, c, b, x, speaker);
        x = vf_coupling_forward(graph, k, x);

        by_norms = vf_add(graph, by_norms, vf_read(graph, b->norm.log_scales));
        by_mixings =
            vf_add(graph, by_mixings, vf_invert(graph, vf_read(graph, b->mixing)).log_determinant);
        by_couplings = vf_add(graph, by_couplings, k.log_scales);
    }

    vf_tensor at_each_position = vf_scale(graph, by_mixings, (float)groups);
    at_each_position = vf_add(graph, at_each_position, vf_sum_elements(graph, by_norms));
    vf_tensor positions =
        vf_sum_elements(graph, vf_fill(graph, vf_with_channels(vf_shape_of(graph, x), 1), 1));
    glowtts_latent latent = {vf_reshape(graph, x, c->mel.bands)};
    latent.log_determinant =
        vf_affine(graph, positions, at_each_position, vf_sum_elements(graph, by_couplings));
    return latent;
}

vf_tensor vf_glowtts_flow_inverse(vf_graph *graph, const glowtts_decoder *d, vf_tensor z,
                                  vf_tensor speaker) {
    const glowtts_config *c = d->config;
    vf_tensor x = vf_reshape(graph, z, c->width);
    for (int n = c->blocks - 1; n >= 0; n--) {
        const glowtts_block *b = &d->blocks[n];
        x = vf_coupling_inverse(graph, coupling_of(graph, c, b, x, speaker), x);
        x = vf_invertible_conv_inverse(graph, &d->groups, b->mixing, x);
        x = vf_act_norm_inverse(graph, b->norm, x);
    }
    return vf_reshape(graph, x, c->mel.bands);
}

void vf_glowtts_init_flow(vf_graph *graph, const glowtts_decoder *d, vf_tensor mel) {
    const glowtts_config *c = d->config;
    vf_tensor x = vf_reshape(graph, mel, c->width);
    for (const glowtts_block *b = d->blocks; b < d->blocks + c->blocks; b++) {
        vf_tensor mean = vf_mean_row(graph, x, VF_NONE), square = vf_mean_row(graph, x, x);
        x = normalise_and_mix(graph, d, b, x);
        vf_tensor first_half = vf_half_of(graph, x, 0);
        vf_tensor zeros = vf_fill(graph, vf_shape_of(graph, x), 0);
        x = vf_coupling_forward(graph, coupling_from(graph, c, first_half, zeros), x);
        vf_act_norm_init(graph, b->norm, mean, square);
    }
}
