// A transformer's encoder as Glow-TTS and VITS have it: attention with relative positions (Shaw,
// Uszkoreit and Vaswani, 2018), convolutions in the feed-forward part, and a norm after each.
#pragma once

#include "graph/ops.h"
#include "nn/conv.h"
#include "nn/norm.h"

enum { VF_TRANSFORMER_MAX_LAYERS = 32, VF_NO_WINDOW = -1 };

typedef struct {
    int channels, filter_channels, kernel_size, layers, heads;
    int window, reach; // see vf_attention_settings
    float dropout, norm_epsilon;
} vf_transformer_spec;

typedef struct {
    int relative_keys, relative_values; // if there is a window
    vf_conv_layer qkv[3], merge, widen, narrow;
    vf_norm_layer after_attention, after_filter;
} vf_transformer_layer;

typedef struct {
    vf_transformer_spec spec;
    vf_transformer_layer layers[VF_TRANSFORMER_MAX_LAYERS];
} vf_transformer;

void vf_transformer_declare(vf_transformer *t, vf_transformer_spec spec, vf_params *params,
                            const char *name);
vf_tensor vf_transformer_apply(vf_graph *graph, const vf_transformer *t, vf_tensor x);

// The two commute, and in this order the next convolution absorbs the ReLU.
static inline vf_tensor vf_relu_and_dropout(vf_graph *graph, vf_tensor x, float rate) {
    return vf_leaky_relu(graph, vf_dropout(graph, x, rate), 0);
}
