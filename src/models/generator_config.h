// The config keys of HiFi-GAN's generator, which other models have taken over with it.
#pragma once

#include "config/config.h"
#include "nn/hifigan_generator.h"

typedef struct {
    const char *block_type; // null if it is always "1"
    const char *block_kernel_sizes, *dilations, *rates, *upsample_kernel_sizes, *channels;
} vf_generator_keys;

extern const vf_generator_keys vf_hifigan_generator_keys;

// Fills in all but its input and its outer layers. It must make `hop` samples of a frame.
void vf_read_generator_config(vf_config *config, const vf_generator_keys *keys, const char *hop_key,
                              int hop, vf_generator_spec *spec);
