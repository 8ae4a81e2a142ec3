// The config keys of HiFi-GAN's generator, which other models have taken over with it.
#pragma once

#include "config/config.h"
#include "nn/hifigan_generator.h"

// Fills in all but its input and its outer layers. It must make `hop` samples of a frame.
void vf_read_generator_config(vf_config *config, const char *hop_key, int hop,
                              vf_generator_spec *spec);
