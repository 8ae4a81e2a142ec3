#include "nn/attention_block.h"

#include "graph/ops.h"

#define NORM_EPSILON 1e-5F

vf_norm_layer vf_block_norm_declare(const vf_scope *scope, int width, const char *name) {
    return vf_norm_declare(scope, width, NORM_EPSILON, false, name);
}

vf_attention_block vf_attention_block_declare(const vf_scope *scope, int width, int heads) {
    vf_attention_block block = {heads, vf_block_norm_declare(scope, width, "norm")};
    block.qkv = vf_linear_declare(scope, width, 3 * width, 3, vf_fill_uniform, "qkv");
    block.out = vf_linear_declare(scope, width, width, 3, NULL, "proj_out");
    return block;
}

static int norm_groups(int width) {
    int groups = width <= 16 ? 8 : width <= 64 ? 16 : 32;
    while (width % groups)
        groups /= 2;
    return groups;
}

static vf_tensor with_width(vf_graph *graph, vf_tensor x, int channels) {
    return vf_shape_of(graph, x).channels == channels ? x : vf_reshape(graph, x, channels);
}

vf_tensor vf_block_norm_plain(vf_graph *graph, vf_norm_layer norm, vf_tensor x, int lanes) {
    int width = vf_shape_of(graph, x).channels;
    x = vf_plain_group_norm(graph, with_width(graph, x, lanes * width), lanes * norm_groups(width),
                            norm.epsilon);
    return with_width(graph, x, width);
}

vf_tensor vf_block_norm_apply(vf_graph *graph, vf_norm_layer norm, vf_tensor x, int lanes) {
    return vf_norm_affine(graph, norm, vf_block_norm_plain(graph, norm, x, lanes));
}

vf_tensor vf_attention_block_attend(vf_graph *graph, const vf_attention_block *block,
                                    vf_tensor normalised, int lanes, vf_tensor bias) {
    int width = vf_shape_of(graph, normalised).channels;
    vf_tensor qkv = vf_linear_apply(graph, block->qkv, normalised);
    qkv = with_width(graph, qkv, lanes * 3 * width);
    return with_width(graph, vf_attention_by_head(graph, qkv, bias, lanes * block->heads), width);
}
