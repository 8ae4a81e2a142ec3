// WaveNet's stack of gated, dilated convolutions (van den Oord et al., 2016), without causality, as
// flows use it. Its output is the sum of the layers' skip connections.
#pragma once

#include "nn/conv.h"

enum { VF_WAVENET_MAX_LAYERS = 16 };

typedef struct {
    int channels, layers, kernel_size, dilation_rate;
    int condition_channels; // of a speaker's vector; 0 for none
    float dropout;
} vf_wavenet_spec;

typedef struct {
    vf_wavenet_spec spec;
    vf_conv_layer dilated[VF_WAVENET_MAX_LAYERS], outputs[VF_WAVENET_MAX_LAYERS], condition;
} vf_wavenet;

void vf_wavenet_declare(vf_wavenet *net, vf_wavenet_spec spec, vf_params *params, const char *name);
// `condition` is a row for each clip, or VF_NONE.
vf_tensor vf_wavenet_apply(vf_graph *graph, const vf_wavenet *net, vf_tensor x,
                           vf_tensor condition);
