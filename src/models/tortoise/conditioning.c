// The conditioning encoder: blocks of attention over a window's mel, whose first frame ends up
// standing for the voice.
//
// All of a clip's windows pass at once, so that each weight is used once. Between the blocks a row
// is one frame of one window. For norms and attention the windows of a frame lie side by side, as
// more groups and more heads.
#include "models/tortoise/tortoise.h"

static int norm_groups(int width) {
    int groups = width <= 16 ? 8 : width <= 64 ? 16 : 32;
    while (width % groups)
        groups /= 2;
    return groups;
}

static vf_tensor normalise(vf_graph *graph, vf_norm_layer norm, vf_tensor x, int windows) {
    int width = vf_shape_of(graph, x).channels;
    x = vf_plain_group_norm(graph, vf_reshape(graph, x, windows * width),
                            windows * norm_groups(width), norm.epsilon);
    return vf_norm_affine(graph, norm, vf_reshape(graph, x, width));
}

// The channels of `qkv` are [head][q, k, v][depth].
static vf_tensor attend(vf_graph *graph, const tortoise_config *c, vf_tensor qkv, int windows) {
    int depth = c->width / c->heads;
    vf_tensor heads = vf_reshape(graph, qkv, 3 * depth), thirds = VF_NONE;
    for (int i = 0; i < 3; i++) {
        vf_tensor third =
            vf_reshape(graph, vf_channels_of(graph, heads, i * depth, depth), windows * c->width);
        thirds = i ? vf_concat_channels(graph, thirds, third) : third;
    }
    vf_tensor y =
        vf_attention(graph, thirds, VF_NONE, VF_NONE, windows * c->heads, VF_ANY_REACH, 0);
    return vf_reshape(graph, y, c->width);
}

vf_tensor vf_tortoise_condition(vf_graph *graph, const tortoise *t, vf_tensor mels,
                                bool has_inference_skip) {
    int windows = vf_shape_of(graph, mels).channels / TORTOISE_BANDS;
    vf_shape first_frame = vf_even_shape(graph, windows, 1);
    vf_tensor x =
        vf_linear_apply(graph, t->conditioning_entry, vf_reshape(graph, mels, TORTOISE_BANDS));
    for (int i = 0; i < TORTOISE_CONDITIONING_BLOCKS && vf_graph_ok(graph); i++) {
        const tortoise_conditioning_block *b = &t->conditioning[i];
        vf_tensor y = normalise(graph, b->norm, x, windows);
        // The trainer adds the branch to the normalised input, but Tortoise to the input itself.
        vf_tensor skip = has_inference_skip ? x : y;
        y = attend(graph, &t->config, vf_linear_apply(graph, b->qkv, y), windows);
        if (i == TORTOISE_CONDITIONING_BLOCKS - 1) {
            skip = vf_slice_rows(graph, skip, 0, first_frame);
            y = vf_slice_rows(graph, y, 0, first_frame);
        }
        x = vf_add(graph, skip, vf_linear_apply(graph, b->out, y));
    }
    return vf_reshape(graph, x, windows * t->config.width);
}
