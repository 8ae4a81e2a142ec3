// HiFi-GAN's generator (Kong, Kim and Bae, 2020): transposed convolutions raise the rate, and after
// each, residual blocks with several receptive fields are averaged.
#pragma once

#include "nn/conv.h"

enum { VF_GENERATOR_MAX_STAGES = 8, VF_GENERATOR_MAX_BLOCKS = 8, VF_GENERATOR_MAX_DILATIONS = 3 };

typedef struct {
    int in_channels, channels;
    int stages, rates[VF_GENERATOR_MAX_STAGES], upsample_kernel_sizes[VF_GENERATOR_MAX_STAGES];
    int blocks, block_kernel_sizes[VF_GENERATOR_MAX_BLOCKS];
    int depth, dilations[VF_GENERATOR_MAX_BLOCKS][VF_GENERATOR_MAX_DILATIONS];
    bool paired;                // resblock "1": each dilated convolution is followed by a plain one
    bool has_plain_ends;        // as in VITS: no weight norm in the outer layers, and no last bias
    int condition_channels;     // of a speaker's vector; 0 for none
    const char *condition_name; // of the layer that adds it after the first
    bool conditions_stages;     // as in XTTS: it is added after each upsampling too
} vf_generator_spec;

typedef struct {
    vf_conv_layer dilated[VF_GENERATOR_MAX_DILATIONS], plain[VF_GENERATOR_MAX_DILATIONS];
} vf_resblock;

typedef struct {
    vf_generator_spec spec;
    vf_param_range weights;
    vf_conv_layer pre, ups[VF_GENERATOR_MAX_STAGES], post;
    vf_conv_layer condition, stage_conditions[VF_GENERATOR_MAX_STAGES];
    vf_resblock blocks[VF_GENERATOR_MAX_STAGES][VF_GENERATOR_MAX_BLOCKS];
} vf_generator;

void vf_generator_declare(vf_generator *g, const vf_generator_spec *spec, vf_params *params,
                          const char *name);
// `condition` is a row for each clip, or VF_NONE.
vf_tensor vf_generator_apply(vf_graph *graph, const vf_generator *g, vf_tensor frames,
                             vf_tensor condition);
// How many frames on each side a sample depends on.
int vf_generator_context_frames(const vf_generator_spec *spec);
