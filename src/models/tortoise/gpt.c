// GPT-2 (Radford et al., 2019), and the rows that it reads.
#include "models/tortoise/tortoise.h"

#define DROPOUT 0.1F

vf_tensor vf_tortoise_linear(vf_graph *graph, tortoise_layer layer, vf_tensor x) {
    vf_tensor kernel = vf_read(graph, layer.weight);
    return vf_linear(graph, x, kernel, vf_read(graph, layer.bias));
}

static vf_tensor normalise(vf_graph *graph, tortoise_layer norm, vf_tensor x) {
    x = vf_standardise(graph, x, TORTOISE_NORM_EPSILON);
    vf_tensor gain = vf_read(graph, norm.weight);
    return vf_affine(graph, x, gain, vf_read(graph, norm.bias));
}

static vf_tensor times(vf_graph *graph, vf_tensor x, int matrix, vf_tensor bias) {
    return vf_deconv(graph, x, vf_read(graph, matrix), bias, (vf_geometry){.taps = 1});
}

static vf_tensor project(vf_graph *graph, const tortoise *t, tortoise_projection p, vf_tensor x) {
    vf_tensor y = times(graph, x, p.weight, vf_read(graph, p.bias));
    if (!t->config.lora_rank)
        return y;
    vf_tensor narrow = vf_scale(graph, times(graph, x, p.down, VF_NONE), t->config.lora_scale);
    return vf_add(graph, y, times(graph, narrow, p.up, VF_NONE));
}

// A stretch pads with zeros, so the ids pass through it less the padding.
vf_tensor vf_tortoise_pad(vf_graph *graph, vf_tensor ids, int padding, vf_shape like) {
    return vf_plus(graph, vf_stretch(graph, vf_plus(graph, ids, (float)-padding), 0, like),
                   (float)padding);
}

vf_tensor vf_tortoise_embed(vf_graph *graph, const tortoise_stream *stream, vf_tensor ids,
                            vf_tensor positions) {
    vf_tensor rows = vf_gather(graph, vf_read(graph, stream->embedding), ids);
    return vf_add(graph, rows, vf_gather(graph, vf_read(graph, stream->positions), positions));
}

vf_tensor vf_tortoise_embed_before(vf_graph *graph, const tortoise_stream *stream, int start,
                                   vf_tensor targets) {
    vf_shape rows = vf_shape_of(graph, targets);
    vf_tensor delayed = vf_stretch(graph, vf_plus(graph, targets, (float)-start), -1, rows);
    vf_tensor ids = vf_plus(graph, delayed, (float)start);
    return vf_tortoise_embed(graph, stream, ids, vf_ramp(graph, rows));
}

vf_tensor vf_tortoise_attend_causally(vf_graph *graph, const tortoise *t, vf_tensor qkv,
                                      const void *context) {
    (void)context;
    return vf_causal_attention(graph, qkv, t->config.heads, DROPOUT);
}

vf_tensor vf_tortoise_transform(vf_graph *graph, const tortoise *t, vf_tensor x,
                                tortoise_attender *attend, const void *context) {
    x = vf_dropout(graph, x, DROPOUT);
    for (const tortoise_block *b = t->blocks; b < t->blocks + t->config.layers; b++) {
        vf_tensor qkv = project(graph, t, b->qkv, normalise(graph, b->attention_norm, x));
        vf_tensor attended = project(graph, t, b->attention_out, attend(graph, t, qkv, context));
        x = vf_add(graph, x, vf_dropout(graph, attended, DROPOUT));

        vf_tensor wide = project(graph, t, b->mlp_in, normalise(graph, b->mlp_norm, x));
        vf_tensor fed = project(graph, t, b->mlp_out, vf_gelu(graph, wide));
        x = vf_add(graph, x, vf_dropout(graph, fed, DROPOUT));
    }
    return normalise(graph, t->final_norm, normalise(graph, t->last_norm, x));
}
