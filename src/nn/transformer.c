#include "nn/transformer.h"

#define ATTENTION "%s.attn_layers.%d"

static void declare_attention(vf_transformer_layer *layer, const vf_transformer_spec *s,
                              vf_params *params, const char *name, int i) {
    int depth = s->channels / s->heads, entries = 2 * s->window + 1;
    if (s->window != VF_NO_WINDOW) {
        vf_param table = vf_matrix_param(1, entries * depth, vf_fill_normal, depth, 1);
        table.axes = (vf_axes){3, {1, entries, depth}};
        layer->relative_keys = vf_params_add(params, table, ATTENTION ".emb_rel_k", name, i);
        layer->relative_values = vf_params_add(params, table, ATTENTION ".emb_rel_v", name, i);
    }
    vf_conv_spec merge = vf_plain_conv(s->channels, s->channels, 1), projection = merge;
    projection.init = VF_GLOROT_INIT;
    for (int j = 0; j < VF_COUNT(layer->qkv); j++)
        layer->qkv[j] =
            vf_conv_declare(params, projection, ATTENTION ".conv_%c", name, i, "qkv"[j]);
    layer->merge = vf_conv_declare(params, merge, ATTENTION ".conv_o", name, i);
}

static vf_norm_layer declare_norm(const vf_transformer_spec *s, vf_params *params, const char *name,
                                  int list, int i) {
    vf_scope scope = vf_scope_within(&(vf_scope){params}, "%s.norm_layers_%d.%d", name, list, i);
    return vf_norm_declare(&scope, s->channels, s->norm_epsilon, true, "");
}

// In PyTorch's order, which an optimizer's saved state follows.
void vf_transformer_declare(vf_transformer *t, vf_transformer_spec s, vf_params *params,
                            const char *name) {
    vf_conv_spec widen = vf_plain_conv(s.channels, s.filter_channels, s.kernel_size);
    vf_conv_spec narrow = vf_plain_conv(s.filter_channels, s.channels, s.kernel_size);
    t->spec = s;
    for (int i = 0; i < s.layers; i++)
        declare_attention(&t->layers[i], &s, params, name, i);
    for (int i = 0; i < s.layers; i++)
        t->layers[i].after_attention = declare_norm(&s, params, name, 1, i);
    for (int i = 0; i < s.layers; i++) {
        t->layers[i].widen = vf_conv_declare(params, widen, "%s.ffn_layers.%d.conv_1", name, i);
        t->layers[i].narrow = vf_conv_declare(params, narrow, "%s.ffn_layers.%d.conv_2", name, i);
    }
    for (int i = 0; i < s.layers; i++)
        t->layers[i].after_filter = declare_norm(&s, params, name, 2, i);
}

static vf_tensor attend(vf_graph *graph, const vf_transformer_spec *s,
                        const vf_transformer_layer *layer, vf_tensor x) {
    bool is_relative = s->window != VF_NO_WINDOW;
    vf_tensor keys = is_relative ? vf_read(graph, layer->relative_keys) : VF_NONE;
    vf_tensor values = is_relative ? vf_read(graph, layer->relative_values) : VF_NONE;
    x = vf_conv_apply_all(graph, layer->qkv, VF_COUNT(layer->qkv), x);
    x = vf_attention(graph, x, keys, values, s->heads, s->reach, s->dropout);
    return vf_conv_apply(graph, &layer->merge, x);
}

vf_tensor vf_transformer_apply(vf_graph *graph, const vf_transformer *t, vf_tensor x) {
    const vf_transformer_spec *s = &t->spec;
    for (const vf_transformer_layer *layer = t->layers; layer < t->layers + s->layers; layer++) {
        vf_tensor y = vf_dropout(graph, attend(graph, s, layer, x), s->dropout);
        x = vf_layer_norm_apply(graph, layer->after_attention, vf_add(graph, x, y));

        y = vf_relu_and_dropout(graph, vf_conv_apply(graph, &layer->widen, x), s->dropout);
        y = vf_dropout(graph, vf_conv_apply(graph, &layer->narrow, y), s->dropout);
        x = vf_layer_norm_apply(graph, layer->after_filter, vf_add(graph, x, y));
    }
    return x;
}
