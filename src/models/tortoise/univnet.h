// UnivNet (Jang et al., 2021), Tortoise's vocoder. It shapes noise into sound, by convolutions
// whose kernels it predicts from the mel for each frame.
#pragma once

#include "models/model.h"
#include "models/tortoise/noise.h"
#include "nn/conv.h"

#define TORTOISE_VOCODER "networks.vocoder.kwargs."
#define TORTOISE_VOCODER_PREFIX "vocoder."

// The published values of that section.
// clang-format off
#define TORTOISE_VOCODER_DEFAULTS VF_JSON({                                                \
    "noise_dim": 64, "channel_size": 32, "dilations": [1, 3, 9, 27], "strides": [8, 8, 4], \
    "hop_length": 256, "n_mel_channels": 100})
// clang-format on

enum {
    UNIVNET_MAX_STAGES = 8,
    UNIVNET_MAX_LAYERS = 8,
    UNIVNET_PREDICTOR_BLOCKS = 3,
    UNIVNET_ADDED_FRAMES = 10, // of silence after the mel, whose sound is dropped
};

typedef struct {
    int noise_channels, channels, hop;
    int strides[UNIVNET_MAX_STAGES], stages;
    int dilations[UNIVNET_MAX_LAYERS], layers;
} univnet_config;

typedef struct {
    vf_conv_layer entry, blocks[UNIVNET_PREDICTOR_BLOCKS][2], kernels, biases;
} univnet_kernel_predictor;

typedef struct {
    univnet_kernel_predictor predictor;
    vf_conv_layer upsampler, convs[UNIVNET_MAX_LAYERS];
} univnet_stage;

typedef struct {
    univnet_config config;
    vf_conv_layer entry, exit;
    univnet_stage stages[UNIVNET_MAX_STAGES];
} tortoise_univnet;

void vf_univnet_read_config(vf_config *config, univnet_config *c);

// A component of a `tortoise`, and its graph "univnet".
void vf_univnet_declare(vf_model *model, vf_params *params);
vf_graph_builder vf_univnet_build;

// From the diffusion decoder's log-mel for so many codes to `hop` samples a frame, which last until
// the next call. Null on failure. It takes one draw of noise, with UNIVNET_ADDED_FRAMES more
// frames.
const float *vf_univnet_vocode(const vf_model *model, vf_runner *runner, const float *mel,
                               int64_t codes, tortoise_noise noise, vf_error *error);
