// The discrete autoencoder of Tortoise and XTTS (van den Oord, Vinyals and Kavukcuoglu, 2017),
// between a mel and its codes. It is never trained here.
#pragma once

#include "nn/conv.h"

enum { VF_DVAE_BANDS = 80, VF_DVAE_MAX_LAYERS = 8 };
#define VF_DVAE_PREFIX "dvae."

typedef struct {
    int hidden_channels, layers, blocks, kernel_size;
    int code_channels, codes;
} vf_dvae_spec;

// The encoder or the decoder.
typedef struct {
    vf_dvae_spec spec;
    vf_conv_layer resamplers[VF_DVAE_MAX_LAYERS], blocks[VF_DVAE_MAX_LAYERS][3];
    vf_conv_layer entry, exit; // only the decoder has an entry
    int codebook;
} vf_dvae_half;

static inline int vf_dvae_frames_a_code(const vf_dvae_spec *spec) {
    return 1 << spec->layers;
}

void vf_dvae_declare_encoder(vf_dvae_half *encoder, vf_dvae_spec spec, vf_params *params);
// It shares the codebook of `encoder`, unless that is null.
void vf_dvae_declare_decoder(vf_dvae_half *decoder, vf_dvae_spec spec, const vf_dvae_half *encoder,
                             vf_params *params);

vf_tensor vf_dvae_quantise(vf_graph *graph, const vf_dvae_half *encoder, vf_tensor mel);
vf_tensor vf_dvae_reconstruct(vf_graph *graph, const vf_dvae_half *decoder, vf_tensor codes);
