// HiFi-GAN's discriminators. A period discriminator reads every p-th sample, and a
// scale discriminator reads the signal at its own rate, a half or a quarter of it.
#pragma once

#include "nn/conv.h"

enum { VF_DISCRIMINATOR_MAX_LAYERS = 8 };

typedef struct {
    int period;   // 0 for a scale discriminator
    int halvings; // of the rate, before a scale discriminator
    int eighths;  // of the published width
    vf_kernel_form form;
} vf_discriminator_spec;

typedef struct {
    vf_discriminator_spec spec;
    vf_param_range weights;
    int layer_count;
    vf_conv_layer layers[VF_DISCRIMINATOR_MAX_LAYERS];
} vf_discriminator;

// Each layer's output. The last is also the score.
typedef struct {
    vf_tensor features[VF_DISCRIMINATOR_MAX_LAYERS];
    vf_tensor score;
} vf_feature_maps;

void vf_discriminator_declare(vf_discriminator *d, vf_discriminator_spec spec, vf_params *params,
                              const char *name);
// The signal as this discriminator takes it: extended to whole periods, or pooled.
vf_tensor vf_discriminator_input(vf_graph *graph, const vf_discriminator *d, vf_tensor audio);
vf_feature_maps vf_discriminator_apply(vf_graph *graph, const vf_discriminator *d, vf_tensor input);
