// What the parts of an exported graph are made of. A value is [B, channels, length] unless its
// shape is noted, and a mask is [B, 1, length]. Layers take their sizes from their parameters.
#pragma once

#include "models/vits/onnx_voice.h"

typedef vf_onnx_value value;

typedef struct {
    vf_onnx_writer *w;
    const vits_config *config;
    const vf_params *params;
    value speaker; // g: [B, G, 1]
} piper_graph;

// These use the piper_graph named g.
#define OP(...) VF_ONNX_OP(g->w, __VA_ARGS__)
#define OP_WITH(type, attribute, ...) \
    VF_ONNX_APPLY(g->w, ((vf_onnx_operator){type, {attribute}}), __VA_ARGS__)
#define REAL(number) vf_onnx_float(g->w, number)
#define INT(number) vf_onnx_int(g->w, number)
#define VECTOR(...) VF_ONNX_VECTOR(g->w, __VA_ARGS__)

typedef struct {
    char text[VF_NAME_BYTES];
} piper_layer;

// By its name, less VITS_G.
piper_layer vf_piper_layer(const char *format, ...) VF_PRINTF(1, 2);
#define LAYER(...) vf_piper_layer(__VA_ARGS__)

value vf_piper_weight(const piper_graph *g, piper_layer layer, const char *member);

// A dilated one keeps the length, and an upsampling one multiplies it by the stride.
value vf_piper_conv(const piper_graph *g, piper_layer layer, value x);
value vf_piper_dilated_conv(const piper_graph *g, piper_layer layer, value x, int dilation,
                            int groups);
value vf_piper_upsample(const piper_graph *g, piper_layer layer, value x, int stride);
value vf_piper_norm(const piper_graph *g, piper_layer layer, value x);
// Adds the layer's projection of the speaker, if there are several.
value vf_piper_condition(const piper_graph *g, piper_layer layer, value x);

value vf_piper_channels(const piper_graph *g, value x, int first, int count);
value vf_piper_to_float(const piper_graph *g, value x);
value vf_piper_arange(const piper_graph *g, value count);

// ---- onnx_encoder.c

value vf_piper_encode(const piper_graph *g, value ids, value mask, value positions);

// ---- onnx_duration.c

// The logarithm of each id's frames.
value vf_piper_log_durations(const piper_graph *g, value x, value mask, value noise_w);
