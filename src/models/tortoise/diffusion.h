// Tortoise's diffusion decoder, which makes a mel of the GPT's latents (Betker, 2023). It is a DDPM
// with learned variances (Nichol and Dhariwal, 2021), sampled at some of its timesteps with
// classifier-free guidance (Ho and Salimans, 2022).
#pragma once

#include "models/tortoise/noise.h"
#include "models/tortoise/tortoise.h"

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
