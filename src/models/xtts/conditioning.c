// The GPT's prefix: a perceiver resampler (Alayrac et al., 2022) draws a fixed number of rows from
// the conditioning encoder's frames.
#include "models/xtts/xtts.h"

enum { HEADS = 8, HEAD_CHANNELS = 64, INNER = HEADS * HEAD_CHANNELS }; // whatever the GPT's width

#define DEVIATION 0.02F
#define MIN_LENGTH 1e-12F

static int declare_projection(const vf_scope *scope, int in, int out, const char *name) {
    return vf_scope_add(scope, vf_matrix_param(out, in, vf_fill_uniform, in, 1), true, name,
                        ".weight");
}

void vf_xtts_declare_perceiver(xtts_perceiver *p, int width, const vf_scope *scope) {
    // The original's optimizer takes `latents` and `gamma` for weights, and decays them.
    vf_scope decayed = *scope;
    decayed.undecayed_group = XTTS_DECAYED;
    int hidden = 8 * width / 3;
    p->latents = vf_scope_add(
        &decayed, vf_matrix_param(XTTS_PREFIX_ROWS, width, vf_fill_normal, 1, DEVIATION), false,
        "latents", "");
    for (int i = 0; i < XTTS_PERCEIVER_LAYERS; i++) {
        xtts_perceiver_layer *l = &p->layers[i];
        const vf_scope layer = vf_scope_within(scope, "layers.%d.", i);
        l->query = declare_projection(&layer, width, INNER, "0.to_q");
        l->key_value = declare_projection(&layer, width, 2 * INNER, "0.to_kv");
        l->out = declare_projection(&layer, INNER, width, "0.to_out");
        l->mlp_in = vf_linear_declare(&layer, width, 2 * hidden, 2, vf_fill_uniform, "1.0");
        l->mlp_out = vf_linear_declare(&layer, hidden, width, 2, vf_fill_uniform, "1.2");
    }
    p->gamma = vf_scope_add(&decayed, vf_vector_param(VF_WEIGHT, width, vf_fill_ones), false,
                            "norm", ".gamma");
}

static int64_t after_latents(int64_t frames, const void *context) {
    (void)context;
    return XTTS_PREFIX_ROWS + frames;
}

// The latents `z` look at themselves and at the frames, which lie below them in `frames`. This is
// self-attention in which the frames' own queries are zeros, and their results are dropped.
static vf_tensor attend(vf_graph *graph, const xtts_perceiver_layer *l, vf_tensor z,
                        vf_tensor frames) {
    vf_shape all = vf_shape_of(graph, frames);
    vf_tensor queries = vf_slice_rows(graph, vf_project(graph, z, l->query), 0, all);
    vf_tensor context = vf_add(graph, vf_slice_rows(graph, z, 0, all), frames);
    vf_tensor qkv = vf_concat_channels(graph, queries, vf_project(graph, context, l->key_value));
    vf_tensor y = vf_attention(graph, qkv, VF_NONE, VF_NONE, HEADS, VF_ANY_REACH, 0);
    return vf_project(graph, vf_slice_rows(graph, y, 0, vf_shape_of(graph, z)), l->out);
}

// GEGLU (Shazeer, 2020).
static vf_tensor feed_forward(vf_graph *graph, const xtts_perceiver_layer *l, vf_tensor z) {
    vf_tensor u = vf_linear_apply(graph, l->mlp_in, z);
    int half = vf_shape_of(graph, u).channels / 2;
    vf_tensor gate = vf_exact_gelu(graph, vf_channels_of(graph, u, half, half));
    return vf_linear_apply(graph, l->mlp_out,
                           vf_multiply(graph, vf_channels_of(graph, u, 0, half), gate));
}

// A row beside its negative has a mean of 0, so its layer norm is the row's RMS norm.
static vf_tensor rms_norm(vf_graph *graph, vf_tensor z) {
    int width = vf_shape_of(graph, z).channels;
    vf_tensor both = vf_concat_channels(graph, z, vf_scale(graph, z, -1));
    both = vf_plain_layer_norm(graph, both, MIN_LENGTH * MIN_LENGTH / (float)width);
    return vf_channels_of(graph, both, 0, width);
}

vf_tensor vf_xtts_condition(vf_graph *graph, const xtts *x, vf_tensor mel) {
    const xtts_perceiver *p = &x->perceiver;
    vf_shape all = vf_derived_shape(graph, vf_shape_of(graph, mel), 1, after_latents, NULL);
    vf_tensor frames = vf_conditioning_frames(graph, &x->gpt.conditioning, mel);
    frames = vf_slice_rows(graph, frames, -XTTS_PREFIX_ROWS, all);
    vf_tensor z = vf_gather(graph, vf_read(graph, p->latents),
                            vf_arange(graph, vf_even_shape(graph, XTTS_PREFIX_ROWS, 1)));
    for (const xtts_perceiver_layer *l = p->layers; l < p->layers + XTTS_PERCEIVER_LAYERS; l++) {
        z = vf_add(graph, z, attend(graph, l, z, frames));
        z = vf_add(graph, z, feed_forward(graph, l, z));
    }
    return vf_multiply(graph, rms_norm(graph, z), vf_read(graph, p->gamma));
}
