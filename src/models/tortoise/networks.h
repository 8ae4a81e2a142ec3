// The sizes and the layers of the three networks that follow Tortoise's GPT. Outside a config,
// every int is a parameter.
#pragma once

#include "config/config.h"
#include "nn/attention_block.h"
#include "nn/conv.h"

// ---- CLVP: see clvp.h.

#define TORTOISE_CLVP "networks.clvp.kwargs."
#define TORTOISE_CLVP_PREFIX "clvp."

// The published values of that section.
// clang-format off
#define TORTOISE_CLVP_DEFAULTS VF_JSON({                                                   \
    "dim_text": 768, "dim_speech": 768, "dim_latent": 768, "use_xformers": true,           \
    "num_text_tokens": 256, "text_enc_depth": 20, "text_heads": 12,                        \
    "num_speech_tokens": 8192, "speech_enc_depth": 20, "speech_heads": 12})
// clang-format on

enum { CLVP_MAX_LAYERS = 64 };

typedef struct {
    int tokens, width, layers, heads;
} clvp_encoder_config;

typedef struct {
    clvp_encoder_config text, speech;
    int latent_channels;
} clvp_config;

typedef struct {
    int attention_gain, qkv[3];
    vf_linear_layer attention_out;
    int feed_forward_gain;
    vf_linear_layer feed_forward_in, feed_forward_out;
} clvp_layer;

typedef struct {
    int embedding, frequencies;
    clvp_layer layers[CLVP_MAX_LAYERS];
    vf_norm_layer norm;
    int to_latent;
} clvp_encoder;

typedef struct {
    clvp_config config;
    clvp_encoder text, speech;
    int temperature;
} tortoise_clvp;

// ---- The diffusion decoder: see diffusion.h.

#define TORTOISE_DIFFUSION "networks.diffusion.kwargs."
#define TORTOISE_DIFFUSION_PREFIX "diffusion."

// The published values of that section.
// clang-format off
#define TORTOISE_DIFFUSION_DEFAULTS VF_JSON({                                              \
    "model_channels": 1024, "num_layers": 10, "num_heads": 16, "in_channels": 100,         \
    "out_channels": 200, "in_latent_channels": 1024, "in_tokens": 8193})
// clang-format on

enum {
    DIFFUSION_SOURCE_RATE = 22050, // of the GPT's codes, and of the voice's recordings
    DIFFUSION_RATE = 24000,
    DIFFUSION_BANDS = 100,
    DIFFUSION_HOP = 256,
    DIFFUSION_VOICE_SAMPLES = 102400, // that it takes of each recording
    DIFFUSION_VOICE_FRAMES = 1 + DIFFUSION_VOICE_SAMPLES / DIFFUSION_HOP,
    DIFFUSION_TIMESTEPS = 4000, // that it was trained with

    DIFFUSION_VOICE_BLOCKS = 5,
    DIFFUSION_LATENT_BLOCKS = 4,
    // The config's own layers lie between these two.
    DIFFUSION_INTEGRATOR_LAYERS = 3,
    DIFFUSION_BARE_LAYERS = 3,
    DIFFUSION_MAX_LAYERS = 32,
};

typedef struct {
    int steps;          // from 2 to DIFFUSION_TIMESTEPS
    bool is_guided;     // cond_free: each step has a second pass, without conditioning
    double guidance;    // cond_free_k
    double temperature; // of the first noise
} diffusion_sampling;

typedef struct {
    int channels, layers, heads, latent_channels, tokens;
    int voice_frames; // of a recording's mel: DIFFUSION_VOICE_FRAMES, or what a stored batch has
    bool is_replayed; // a stored batch's result has the second pass, even if it does not guide
    diffusion_sampling sampling;
} diffusion_config;

typedef struct {
    vf_attention_block block;
    int biases; // for each bucket of relative positions
} diffusion_attention;

// A residual block, and then attention unless the layer is bare.
typedef struct {
    vf_norm_layer in_norm, out_norm;
    vf_linear_layer in, time;
    vf_conv_layer out;
    diffusion_attention attention;
} diffusion_layer;

typedef struct {
    diffusion_config config;

    vf_conv_layer voice_convs[2];
    diffusion_attention voice_blocks[DIFFUSION_VOICE_BLOCKS];

    vf_conv_layer latent_conv;
    diffusion_attention latent_blocks[DIFFUSION_LATENT_BLOCKS];
    vf_norm_layer latent_norm;

    vf_linear_layer time_in, time_out;

    int unconditioned;
    vf_conv_layer entry, exit;
    vf_linear_layer joiner;
    diffusion_layer
        layers[DIFFUSION_INTEGRATOR_LAYERS + DIFFUSION_MAX_LAYERS + DIFFUSION_BARE_LAYERS];
    vf_norm_layer exit_norm;
} tortoise_diffusion;

// ---- UnivNet: see univnet.h.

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
