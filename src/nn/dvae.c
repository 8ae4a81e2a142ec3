#include "nn/dvae.h"

#include "graph/ops.h"

#define ENCODER VF_DVAE_PREFIX "encoder"
#define DECODER VF_DVAE_PREFIX "decoder"

static int widest(const vf_dvae_spec *c) {
    return c->hidden_channels << (c->layers - 1);
}

static void declare_blocks(vf_dvae_half *half, const vf_dvae_spec *c, vf_params *params,
                           const char *name, int first) {
    for (int b = 0; b < c->blocks; b++)
        for (int i = 0; i < 3; i++)
            half->blocks[b][i] =
                vf_conv_declare(params, vf_plain_conv(widest(c), widest(c), i < 2 ? 3 : 1),
                                "%s.%d.net.%d", name, first + b, 2 * i);
}

// A column for each code.
static int declare_codebook(const vf_dvae_spec *c, vf_params *params) {
    vf_param param = vf_matrix_param(c->code_channels, c->codes, vf_fill_normal, 1, 1);
    return vf_params_add(params, param, VF_DVAE_PREFIX "codebook.embed");
}

static void freeze_from(vf_params *params, int first) {
    for (int i = first; i < params->count; i++)
        params->items[i].role = VF_BUFFER;
}

void vf_dvae_declare_encoder(vf_dvae_half *e, vf_dvae_spec spec, vf_params *params) {
    const vf_dvae_spec *c = &spec;
    e->spec = spec;
    int first = params->count;
    for (int i = 0, in = VF_DVAE_BANDS; i < c->layers; in = c->hidden_channels << i++) {
        vf_conv_spec halving = vf_plain_conv(in, c->hidden_channels << i, c->kernel_size);
        halving.stride = 2;
        e->resamplers[i] = vf_conv_declare(params, halving, ENCODER ".%d.0", i);
    }
    declare_blocks(e, c, params, ENCODER, c->layers);
    e->exit = vf_conv_declare(params, vf_plain_conv(widest(c), c->code_channels, 1), ENCODER ".%d",
                              c->layers + c->blocks);
    e->codebook = declare_codebook(c, params);
    freeze_from(params, first);
}

void vf_dvae_declare_decoder(vf_dvae_half *d, vf_dvae_spec spec, const vf_dvae_half *encoder,
                             vf_params *params) {
    const vf_dvae_spec *c = &spec;
    d->spec = spec;
    int first = params->count;
    d->entry = vf_conv_declare(params, vf_plain_conv(c->code_channels, widest(c), 1), DECODER ".0");
    declare_blocks(d, c, params, DECODER, 1);
    for (int i = 0, in = widest(c); i < c->layers; in = widest(c) >> i++)
        d->resamplers[i] =
            vf_conv_declare(params, vf_plain_conv(in, widest(c) >> i, c->kernel_size),
                            DECODER ".%d.0.conv", 1 + c->blocks + i);
    d->exit = vf_conv_declare(params, vf_plain_conv(c->hidden_channels, VF_DVAE_BANDS, 1),
                              DECODER ".%d", 1 + c->blocks + c->layers);
    d->codebook = encoder ? encoder->codebook : declare_codebook(c, params);
    freeze_from(params, first);
}

static vf_tensor rectified(vf_graph *graph, const vf_conv_layer *layer, vf_tensor x) {
    return vf_leaky_relu(graph, vf_conv_apply(graph, layer, x), 0);
}

static vf_tensor residual_blocks(vf_graph *graph, const vf_dvae_half *half, vf_tensor x) {
    for (int b = 0; b < half->spec.blocks; b++) {
        const vf_conv_layer *net = half->blocks[b];
        vf_tensor y = rectified(graph, &net[1], rectified(graph, &net[0], x));
        x = vf_add(graph, x, vf_conv_apply(graph, &net[2], y));
    }
    return x;
}

// The column e nearest to x is the one with the most x . e - |e|^2 / 2.
static vf_tensor nearest_column(vf_graph *graph, vf_tensor x, vf_tensor columns) {
    const vf_geometry one_tap = {.kernel_size = 1};
    vf_shape rows = vf_shape_of(graph, x);
    vf_tensor squares = vf_multiply(graph, columns, columns);
    vf_tensor halves = vf_fill(graph, vf_even_shape(graph, 1, rows.channels), -0.5F);
    vf_tensor handicaps =
        vf_repeat(graph, vf_conv_transpose(graph, halves, squares, VF_NONE, one_tap), rows);
    return vf_row_argmax(
        graph, vf_add(graph, handicaps, vf_conv_transpose(graph, x, columns, VF_NONE, one_tap)));
}

vf_tensor vf_dvae_quantise(vf_graph *graph, const vf_dvae_half *e, vf_tensor mel) {
    vf_tensor x = mel;
    for (int i = 0; i < e->spec.layers; i++)
        x = rectified(graph, &e->resamplers[i], x);
    x = vf_conv_apply(graph, &e->exit, residual_blocks(graph, e, x));
    return nearest_column(graph, x, vf_read(graph, e->codebook));
}

static int64_t multiplied(int64_t rows, const void *factor) {
    return rows * *(const int *)factor;
}

static vf_tensor repeat_each_row(vf_graph *graph, vf_tensor x, int times) {
    vf_shape longer = vf_derived_shape(graph, vf_shape_of(graph, x), 1, multiplied, &times);
    vf_tensor middles = vf_add_scalar(graph, vf_arange(graph, longer), 0.5F);
    return vf_gather(graph, x, vf_scale(graph, middles, 1 / (float)times));
}

// Only rows can be gathered, so each number of a column is fetched by its own place.
static vf_tensor columns_of(vf_graph *graph, const vf_dvae_spec *c, vf_tensor codebook,
                            vf_tensor codes) {
    int width = c->code_channels;
    vf_tensor starts = vf_scale(graph, vf_arange(graph, vf_even_shape(graph, width, 1)), c->codes);
    starts = vf_repeat(graph, vf_reshape(graph, starts, width), vf_shape_of(graph, codes));
    starts = vf_reshape(graph, starts, 1);
    vf_tensor places = vf_add(graph, starts, repeat_each_row(graph, codes, width));
    return vf_reshape(graph, vf_gather(graph, vf_reshape(graph, codebook, 1), places), width);
}

vf_tensor vf_dvae_reconstruct(vf_graph *graph, const vf_dvae_half *d, vf_tensor codes) {
    const vf_dvae_spec *c = &d->spec;
    vf_tensor x = columns_of(graph, c, vf_read(graph, d->codebook), codes);
    x = residual_blocks(graph, d, vf_conv_apply(graph, &d->entry, x));
    for (int i = 0; i < c->layers; i++)
        x = rectified(graph, &d->resamplers[i], repeat_each_row(graph, x, 2));
    return vf_conv_apply(graph, &d->exit, x);
}
