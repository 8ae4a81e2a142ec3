// The flow: blocks of ActNorm, a mixing of channels in groups, and an affine coupling whose network
// is a WaveNet. It works on the squeezed mel, whose rows are several frames side by side.
#include "models/glowtts/glowtts.h"
#include "nn/fill.h"

#define FLAT_VARIANCE 1e-3F

// Each group takes half of its members from each half of the channels.
typedef struct {
    int group, member;
} seat;

static seat seat_of(const glowtts_config *c, int64_t channel) {
    int half = c->decoder.width / 2, members = c->decoder.split / 2;
    return (seat){(int)(channel % half / members),
                  (int)(channel / half * members + channel % half % members)};
}

// For each element of the kernel that mixes all groups, which element of one group's matrix it is.
static void fill_pattern(const vf_slot *slot, uint64_t seed, int64_t row, float *values) {
    (void)seed;
    const glowtts_config *c = slot->start.context;
    seat to = seat_of(c, row / c->decoder.width), from = seat_of(c, row % c->decoder.width);
    values[0] = (float)(to.group == from.group ? to.member * c->decoder.split + from.member : -1);
}

#define COUPLING "decoder.flows.%d"

static void declare_coupling(glowtts_block *b, const glowtts_config *c, int flow, vf_store *store) {
    int channels = c->decoder.channels, width = c->decoder.width, layers = c->decoder.layers;
    b->start =
        vf_conv_declare(store, (vf_conv_spec){width / 2, channels, 1}, COUPLING ".start", flow);
    vf_conv_spec end = {channels, width, 1, .form = VF_PLAIN_KERNEL, .start = VF_ZERO_START};
    b->end = vf_conv_declare(store, end, COUPLING ".end", flow);
    for (int j = 0; j < layers; j++) {
        vf_conv_spec dilated = {channels, 2 * channels, c->decoder.taps,
                                .dilation = (int)lround(pow(c->decoder.dilation_rate, j))};
        b->dilated[j] = vf_conv_declare(store, dilated, COUPLING ".wn.in_layers.%d", flow, j);
    }
    for (int j = 0; j < layers; j++) {
        vf_conv_spec output = {channels, j + 1 < layers ? 2 * channels : channels, 1};
        b->outputs[j] = vf_conv_declare(store, output, COUPLING ".wn.res_skip_layers.%d", flow, j);
    }
    if (c->speaker_channels)
        b->condition =
            vf_conv_declare(store, (vf_conv_spec){c->speaker_channels, 2 * channels * layers, 1},
                            COUPLING ".wn.cond_layer", flow);
}

void vf_glowtts_declare_decoder(glowtts_decoder *d, const glowtts_config *c, vf_store *store) {
    int width = c->decoder.width, split = c->decoder.split;
    vf_slot by_channel = {
        .role = VF_WEIGHT, .shape = vf_shared_shape(1, width), .axes = {3, {1, width, 1}}};
    vf_slot matrix = {.role = VF_WEIGHT,
                      .shape = vf_shared_shape(split, split),
                      .axes = {2, {split, split}},
                      .fill = vf_fill_rotation};
    d->config = c;
    for (int n = 0; n < c->decoder.blocks; n++) {
        glowtts_block *b = &d->blocks[n];
        b->log_scales = vf_store_add(store, by_channel, "decoder.flows.%d.logs", 3 * n);
        b->shifts = vf_store_add(store, by_channel, "decoder.flows.%d.bias", 3 * n);
        b->mixing = vf_store_add(store, matrix, "decoder.flows.%d.weight", 3 * n + 1);
        declare_coupling(b, c, 3 * n + 2, store);
    }
    vf_slot pattern = {.role = VF_CONSTANT,
                       .shape = vf_shared_shape((int64_t)width * width, 1),
                       .fill = fill_pattern,
                       .start.context = c};
    d->mixing_pattern = vf_store_add(store, pattern, "decoder.mixing_pattern");
}

static vf_tensor mixing_kernel(vf_graph *graph, const glowtts_decoder *d, vf_tensor matrix) {
    vf_tensor elements = vf_reshape(graph, matrix, 1);
    return vf_reshape(graph, vf_gather(graph, elements, vf_read(graph, d->mixing_pattern)),
                      d->config->decoder.width);
}

static vf_tensor normalise_and_mix(vf_graph *graph, const glowtts_decoder *d,
                                   const glowtts_block *b, vf_tensor x) {
    vf_tensor scales = vf_exp(graph, vf_read(graph, b->log_scales));
    x = vf_affine(graph, x, scales, vf_read(graph, b->shifts));
    return vf_conv(graph, x, mixing_kernel(graph, d, vf_read(graph, b->mixing)), VF_NONE,
                   (vf_geometry){.taps = 1});
}

static vf_tensor unmix_and_unnormalise(vf_graph *graph, const glowtts_decoder *d,
                                       const glowtts_block *b, vf_tensor x) {
    vf_tensor inverse = vf_invert(graph, vf_read(graph, b->mixing)).transposed;
    x = vf_deconv(graph, x, mixing_kernel(graph, d, inverse), VF_NONE, (vf_geometry){.taps = 1});
    vf_tensor scales = vf_exp(graph, vf_scale(graph, vf_read(graph, b->log_scales), -1));
    vf_tensor shifts = vf_multiply(graph, vf_scale(graph, vf_read(graph, b->shifts), -1), scales);
    return vf_affine(graph, x, scales, shifts);
}

static vf_tensor wavenet(vf_graph *graph, const glowtts_config *c, const glowtts_block *b,
                         vf_tensor x, vf_tensor speaker) {
    int channels = c->decoder.channels, last = c->decoder.layers - 1;
    vf_tensor conditions = speaker ? vf_conv_apply(graph, &b->condition, speaker) : VF_NONE;
    vf_tensor h = vf_conv_apply(graph, &b->start, x), skip = VF_NONE; // [positions, D]
    for (int j = 0; j <= last; j++) {
        vf_tensor a =
            vf_dropout(graph, vf_conv_apply(graph, &b->dilated[j], h), c->decoder.dropout);
        if (speaker) {
            vf_tensor own = vf_channels_of(graph, conditions, 2 * channels * j, 2 * channels);
            a = vf_add(graph, a, vf_repeat(graph, own, vf_shape_of(graph, a)));
        }
        a = vf_gate(graph, a);
        const vf_conv_layer *output = &b->outputs[j];
        if (j < last)
            h = vf_add(graph, h, vf_conv_apply_part(graph, output, a, 0, channels));
        skip = vf_add(graph, skip,
                      j < last ? vf_conv_apply_part(graph, output, a, channels, channels)
                               : vf_conv_apply(graph, output, a));
    }
    return vf_conv_apply(graph, &b->end, skip); // [positions, C]
}

static vf_tensor half_of(vf_graph *graph, vf_tensor x, int which) {
    int half = vf_shape_of(graph, x).channels / 2;
    return vf_channels_of(graph, x, which * half, half);
}

// What the first half of the channels does to the second.
typedef struct {
    vf_tensor shifts, log_scales;
} coupling;

static coupling coupling_from(vf_graph *graph, const glowtts_config *c, vf_tensor both) {
    coupling k = {half_of(graph, both, 0)};
    k.log_scales = half_of(graph, both, 1);
    if (c->decoder.sigmoid_scale) {
        vf_tensor scales = vf_sigmoid(graph, vf_plus(graph, k.log_scales, 2));
        k.log_scales = vf_log_above(graph, vf_plus(graph, scales, 1e-6F), 0);
    }
    return k;
}

static vf_tensor couple(vf_graph *graph, vf_tensor first_half, vf_tensor x, coupling k) {
    vf_tensor scales = vf_exp(graph, k.log_scales);
    return vf_beside(graph, first_half, vf_affine(graph, half_of(graph, x, 1), scales, k.shifts));
}

glowtts_latent vf_glowtts_flow(vf_graph *graph, const glowtts_decoder *d, vf_tensor mel,
                               vf_tensor speaker) {
    const glowtts_config *c = d->config;
    int groups = c->decoder.width / c->decoder.split;
    vf_tensor x = vf_reshape(graph, mel, c->decoder.width); // [positions, C]
    // Logarithms of how much each kind of step stretches, added over the blocks.
    vf_tensor by_norms = VF_NONE, by_mixings = VF_NONE, by_couplings = VF_NONE;
    for (const glowtts_block *b = d->blocks; b < d->blocks + c->decoder.blocks; b++) {
        x = normalise_and_mix(graph, d, b, x);
        vf_tensor first_half = half_of(graph, x, 0);
        coupling k = coupling_from(graph, c, wavenet(graph, c, b, first_half, speaker));
        x = couple(graph, first_half, x, k);

        by_norms = vf_add(graph, by_norms, vf_read(graph, b->log_scales));
        by_mixings =
            vf_add(graph, by_mixings, vf_invert(graph, vf_read(graph, b->mixing)).log_determinant);
        by_couplings = vf_add(graph, by_couplings, k.log_scales);
    }
    vf_tensor at_each_position = vf_scale(graph, by_mixings, (float)groups);
    at_each_position = vf_add(graph, at_each_position, vf_total(graph, by_norms));
    vf_tensor positions =
        vf_total(graph, vf_fill(graph, vf_with_channels(vf_shape_of(graph, x), 1), 1));
    glowtts_latent latent = {vf_reshape(graph, x, c->mel.bands)};
    latent.log_determinant =
        vf_affine(graph, positions, at_each_position, vf_total(graph, by_couplings));
    return latent;
}

vf_tensor vf_glowtts_unflow(vf_graph *graph, const glowtts_decoder *d, vf_tensor z,
                            vf_tensor speaker) {
    const glowtts_config *c = d->config;
    vf_tensor x = vf_reshape(graph, z, c->decoder.width);
    for (int n = c->decoder.blocks - 1; n >= 0; n--) {
        vf_tensor first_half = half_of(graph, x, 0);
        coupling k = coupling_from(graph, c, wavenet(graph, c, &d->blocks[n], first_half, speaker));
        vf_tensor scales = vf_exp(graph, vf_scale(graph, k.log_scales, -1));
        vf_tensor unshift = vf_scale(graph, k.shifts, -1);
        vf_tensor second_half = vf_add(graph, unshift, half_of(graph, x, 1));
        x = vf_beside(graph, first_half, vf_multiply(graph, second_half, scales));
        x = unmix_and_unnormalise(graph, d, &d->blocks[n], x);
    }
    return vf_reshape(graph, x, c->mel.bands);
}

// Over all positions of the batch: of x, times `factor` unless that is VF_NONE.

// A band above the recordings' own frequencies is flat. The original stretches it a thousandfold in
// every block, and soon overflows. This gives it a variance of 1, and leaves any other band's
// alone.
static vf_tensor unless_flat(vf_graph *graph, vf_tensor variance) {
    return vf_add(graph, variance, vf_exp(graph, vf_scale(graph, variance, -1 / FLAT_VARIANCE)));
}

void vf_glowtts_start_flow(vf_graph *graph, const glowtts_decoder *d, vf_tensor mel) {
    const glowtts_config *c = d->config;
    vf_tensor x = vf_reshape(graph, mel, c->decoder.width);
    for (const glowtts_block *b = d->blocks; b < d->blocks + c->decoder.blocks; b++) {
        vf_tensor mean = vf_mean_row(graph, x, VF_NONE), square = vf_mean_row(graph, x, x);
        x = normalise_and_mix(graph, d, b, x);
        vf_tensor first_half = half_of(graph, x, 0);
        x = couple(graph, first_half, x,
                   coupling_from(graph, c, vf_fill(graph, vf_shape_of(graph, x), 0)));

        vf_tensor negated = vf_scale(graph, mean, -1);
        vf_tensor variance = unless_flat(graph, vf_affine(graph, negated, mean, square));
        vf_tensor log_scales = vf_scale(graph, vf_log_above(graph, variance, 0), -0.5F);
        vf_assign(graph, b->log_scales, log_scales);
        vf_assign(graph, b->shifts, vf_multiply(graph, negated, vf_exp(graph, log_scales)));
    }
}
