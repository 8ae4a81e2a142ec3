// Tortoise's diffusion decoder, which makes a mel of the GPT's latents (Betker, 2023). It is a DDPM
// with learned variances (Nichol and Dhariwal, 2021), sampled at some of its timesteps with
// classifier-free guidance (Ho and Salimans, 2022).
#pragma once

#include "models/model.h"
#include "models/tortoise/noise.h"
#include "nn/attention_block.h"
#include "nn/conv.h"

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

// From here on, every int is a parameter.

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

// Reads TORTOISE_DIFFUSION's keys. It leaves `sampling` to the caller.
void vf_diffusion_read_config(vf_config *config, diffusion_config *c);

// Of the mel of so many codes, each 4 frames long at the source rate.
static inline int64_t vf_diffusion_frames(int64_t codes) {
    return codes * 4 * DIFFUSION_RATE / DIFFUSION_SOURCE_RATE;
}

static inline int vf_diffusion_passes(const diffusion_config *c) {
    return c->sampling.is_guided || c->is_replayed ? 2 : 1;
}

static inline int vf_diffusion_all_layers(const diffusion_config *c) {
    return DIFFUSION_INTEGRATOR_LAYERS + c->layers + DIFFUSION_BARE_LAYERS;
}

// Of a timestep's embedding: a scale and a shift for each channel of each layer.
static inline int vf_diffusion_time_channels(const diffusion_config *c) {
    return vf_diffusion_all_layers(c) * 2 * c->channels;
}

// One step of the sampler. `signal` is the share of a mel's variance that is left, the paper's
// alpha bar.
typedef struct {
    int timestep;
    double signal, next_signal, beta;
} diffusion_step;

diffusion_step vf_diffusion_step_at(int steps, int index); // the sampler counts down to 0

// Four components of a `tortoise`, and the graph of each.
void vf_diffusion_declare_voice(vf_model *model, vf_params *params);
vf_graph_builder vf_diffusion_build_voice; // "diffusion_voice"
void vf_diffusion_declare_conditioning(vf_model *model, vf_params *params);
vf_graph_builder vf_diffusion_build_conditioning; // "diffusion_conditioning"
void vf_diffusion_declare_timesteps(vf_model *model, vf_params *params);
vf_graph_builder vf_diffusion_build_timesteps; // "diffusion_timesteps"
void vf_diffusion_declare_step(vf_model *model, vf_params *params);
vf_graph_builder vf_diffusion_build_step; // "diffusion_step"
// A fifth, which no graph names: the rest of the file, which only training used.
void vf_diffusion_declare_unused(vf_model *model, vf_params *params);

// What these return lasts until they are called again, and is null on failure.

// The output of one of the three graphs that have attention, whose other inputs are filled.
const float *vf_diffusion_run(vf_runner *runner, const char *graph, vf_lengths lengths,
                              vf_error *error);

// From one recording's mel, [voice_frames][DIFFUSION_BANDS], to a vector of 2 `channels`. A voice
// is the mean of its recordings' vectors.
const float *vf_diffusion_embed_voice(const vf_model *model, vf_runner *runner, const float *mel,
                                      vf_error *error);

// From the latents, [codes][latent_channels], and a voice, to [frames][channels].
const float *vf_diffusion_condition(const vf_model *model, vf_runner *runner, const float *latents,
                                    int64_t codes, const float *voice, vf_error *error);

// From that conditioning to the log-mel, [frames][DIFFUSION_BANDS], with a draw of noise for each
// step. `first_output` is null, or takes the network's output in the first step:
// [frames][vf_diffusion_passes][2 DIFFUSION_BANDS].
const float *vf_diffusion_sample(const vf_model *model, vf_runner *runner,
                                 const float *conditioning, int64_t codes, tortoise_noise noise,
                                 float *first_output, vf_error *error);

// Makes the mel that vf_diffusion_embed_voice takes. A zeroed one is closed, and closing is due
// even after a failure.
typedef struct {
    vf_mel *mel;
    float *samples, *resampled, *frames;
} diffusion_mel_reader;

bool vf_diffusion_mel_open(diffusion_mel_reader *reader, vf_error *error);
void vf_diffusion_mel_close(diffusion_mel_reader *reader);
// Of the start of a recording that is open at the source rate, or of silence if that is null.
const float *vf_diffusion_mel_read(diffusion_mel_reader *reader, vf_recording *recording,
                                   vf_error *error);
