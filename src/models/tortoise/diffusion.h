// Tortoise's diffusion decoder, which makes a mel of the GPT's latents (Betker, 2023). It is a DDPM
// with learned variances (Nichol and Dhariwal, 2021), sampled at some of its timesteps with
// classifier-free guidance (Ho and Salimans, 2022).
#pragma once

#include "models/model.h"
#include "models/tortoise/noise.h"
#include "nn/conv.h"
#include "nn/linear.h"
#include "nn/norm.h"

#define TORTOISE_DIFFUSION "networks.diffusion.kwargs."
#define TORTOISE_DIFFUSION_PREFIX "diffusion."

// The published values of that section.
// clang-format off
#define TORTOISE_DIFFUSION_DEFAULTS VF_JSON({                                              \
    "model_channels": 1024, "num_layers": 10, "num_heads": 16, "in_channels": 100,         \
    "out_channels": 200, "in_latent_channels": 1024, "in_tokens": 8193})
// clang-format on

enum {
    DIFFUSION_RATE = 24000,
    DIFFUSION_BANDS = 100,
    DIFFUSION_HOP = 256,
    DIFFUSION_VOICE_SAMPLES = 102400, // that it takes of each recording
    DIFFUSION_VOICE_FRAMES = 1 + DIFFUSION_VOICE_SAMPLES / DIFFUSION_HOP,
    DIFFUSION_TIMESTEPS = 4000, // that it was trained with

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
    diffusion_sampling sampling;
} diffusion_config;

typedef struct {
    diffusion_config config;
} tortoise_diffusion;

// Reads TORTOISE_DIFFUSION's keys. It leaves `sampling` to the caller.
void vf_diffusion_read_config(vf_config *config, diffusion_config *c);

// Of the mel of so many codes, each 4 frames long at 22050 Hz.
static inline int64_t vf_diffusion_frames(int64_t codes) {
    return codes * 4 * DIFFUSION_RATE / 22050;
}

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

// From one recording's mel, [voice_frames][DIFFUSION_BANDS], to a vector of 2 `channels`. A voice
// is the mean of its recordings' vectors.
const float *vf_diffusion_embed_voice(vf_runner *runner, const float *mel, vf_error *error);

// From the latents, [codes][latent_channels], and a voice, to [frames][channels].
const float *vf_diffusion_condition(const vf_model *model, vf_runner *runner, const float *latents,
                                    int64_t codes, const float *voice, vf_error *error);

// From that conditioning to the log-mel, [frames][DIFFUSION_BANDS], with a draw of noise for each
// step. `first_output` is null, or takes the network's output in the first step:
// [frames][pass][2 DIFFUSION_BANDS], with a second pass if the sampler is guided.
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
// Of the start of a recording that is open at 22050 Hz, or of silence if that is null.
const float *vf_diffusion_mel_read(diffusion_mel_reader *reader, vf_recording *recording,
                                   vf_error *error);
