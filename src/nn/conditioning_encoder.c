// All of a clip's windows pass at once, so that each weight is used once. Between the blocks a row
// is one frame of one window. For norms and attention the windows of a frame lie side by side, as
// more groups and more heads.
#include "nn/conditioning_encoder.h"

#include "graph/ops.h"

#define NORM_EPSILON 1e-5F

void vf_conditioning_declare(vf_conditioning_encoder *e, int bands, int width, int heads,
                             const vf_scope *scope) {
    *e = (vf_conditioning_encoder){
        bands, width, heads,
        vf_linear_declare(scope, bands, width, 3, vf_fill_uniform, "conditioning_encoder.init")};
    for (int i = 0; i < VF_CONDITIONING_BLOCKS; i++) {
        vf_conditioning_block *b = &e->blocks[i];
        const vf_scope block = vf_scope_within(scope, "conditioning_encoder.attn.%d.", i);
        b->norm = vf_norm_declare(&block, width, NORM_EPSILON, false, "norm");
        b->qkv = vf_linear_declare(&block, width, 3 * width, 3, vf_fill_uniform, "qkv");
        b->out = vf_linear_declare(&block, width, width, 3, NULL, "proj_out");
    }
}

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
static vf_tensor attend(vf_graph *graph, const vf_conditioning_encoder *e, vf_tensor qkv,
                        int windows) {
    int depth = e->width / e->heads;
    vf_tensor heads = vf_reshape(graph, qkv, 3 * depth), thirds = VF_NONE;
    for (int i = 0; i < 3; i++) {
        vf_tensor third =
            vf_reshape(graph, vf_channels_of(graph, heads, i * depth, depth), windows * e->width);
        thirds = i ? vf_concat_channels(graph, thirds, third) : third;
    }
    vf_tensor y =
        vf_attention(graph, thirds, VF_NONE, VF_NONE, windows * e->heads, VF_ANY_REACH, 0);
    return vf_reshape(graph, y, e->width);
}

typedef struct {
    bool has_inference_skip, keeps_first_frame_only;
} variant;

static vf_tensor encode(vf_graph *graph, const vf_conditioning_encoder *e, vf_tensor mels,
                        variant v) {
    int windows = vf_shape_of(graph, mels).channels / e->bands;
    vf_shape first_frame = vf_even_shape(graph, windows, 1);
    vf_tensor x = vf_linear_apply(graph, e->entry, vf_reshape(graph, mels, e->bands));
    for (int i = 0; i < VF_CONDITIONING_BLOCKS && vf_graph_ok(graph); i++) {
        const vf_conditioning_block *b = &e->blocks[i];
        vf_tensor y = normalise(graph, b->norm, x, windows);
        vf_tensor skip = v.has_inference_skip ? x : y;
        y = attend(graph, e, vf_linear_apply(graph, b->qkv, y), windows);
        if (v.keeps_first_frame_only && i == VF_CONDITIONING_BLOCKS - 1) {
            skip = vf_slice_rows(graph, skip, 0, first_frame);
            y = vf_slice_rows(graph, y, 0, first_frame);
        }
        x = vf_add(graph, skip, vf_linear_apply(graph, b->out, y));
    }
    return vf_reshape(graph, x, windows * e->width);
}

vf_tensor vf_conditioning_vectors(vf_graph *graph, const vf_conditioning_encoder *encoder,
                                  vf_tensor mels, bool has_inference_skip) {
    return encode(graph, encoder, mels,
                  (variant){has_inference_skip, .keeps_first_frame_only = true});
}

vf_tensor vf_conditioning_frames(vf_graph *graph, const vf_conditioning_encoder *encoder,
                                 vf_tensor mel) {
    return encode(graph, encoder, mel, (variant){0});
}
