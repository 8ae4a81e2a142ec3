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
    bool is_melgans; // a scale discriminator has MelGAN's lighter layers, as in VITS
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

// Least squares: real audio should score 1, and generated audio 0. The score is traced under the
// discriminator's name and index.
void vf_add_discriminator_loss(vf_graph *graph, vf_tensor loss, vf_tensor score, bool is_real,
                               const char *name, int index);

// Sums over several discriminators.
typedef struct {
    vf_tensor discriminator, adversarial, feature;
} vf_gan_losses;

// Generated audio should score 1, and excite every layer as the real audio does. Returns the sum of
// those two losses, and adds each to `totals`.
vf_tensor vf_generator_loss(vf_graph *graph, const vf_discriminator *d, vf_feature_maps on_real,
                            vf_feature_maps on_fake, vf_gan_losses *totals);
