// XTTS's synthesis. Reference clips give the GPT a prefix, and the decoder an embedding of their
// speaker. The GPT samples codes, and the decoder makes sound of its latents while it does.
#pragma once

#include "audio/sinc.h"
#include "models/audio_codes.h"
#include "models/xtts/speaker_encoder.h"
#include "models/xtts/stretch.h"
#include "nn/hifigan_generator.h"
#include "nn/sampling.h"

#define XTTS_CONDITION "condition"
#define XTTS_ENCODE_SPEAKER "encode_speaker"
#define XTTS_PREFILL "prefill"
#define XTTS_DECODE_STEP "decode_step"

// Counts of samples, at the rate of the GPT's mel.
typedef struct {
    int64_t clip;   // that are taken of each
    int64_t joined; // that are taken of all, for the prefix
    int64_t chunk;  // that make one prefix
    bool is_normalised;
} xtts_reference_config;

typedef struct {
    xtts_reference_config references;
    vf_sampling sampling;
    int max_codes;                           // the stop code counted
    double speed, frames_a_code, rate_ratio; // the three stretches

    xtts_resnet_spec resnet;
    vf_generator_spec generator;
} xtts_synthesis_config;

typedef struct {
    xtts_synthesis_config config;
    xtts_speaker_encoder speaker_encoder;
    vf_generator decoder;

    // Room to work in.
    vf_mel *speaker_mel;
    float *clip, *resampled, *chunk;
    float *latents;
    bool *seen;
    int *ranking;
} xtts_synthesis;

// The decoder's frames for each code, at the config's speed.
static inline double vf_xtts_stretch_ratio(const xtts_synthesis_config *c) {
    return c->frames_a_code * c->rate_ratio / c->speed;
}

// Of a clip's samples, at the speaker encoder's rate.
static inline int64_t vf_xtts_resampled_count(int64_t samples) {
    return vf_resampled_count(samples, vf_dvae_mel.rate, vf_xtts_speaker_mel.rate);
}

// Once the rest of the config has been read. vf_xtts_close_synthesis is due even after a failure.
void vf_xtts_open_synthesis(vf_model *model, vf_config *config);
void vf_xtts_close_synthesis(xtts_synthesis *s);

void vf_xtts_declare_decoder(vf_model *model, vf_params *params);
void vf_xtts_declare_speaker_encoder(vf_model *model, vf_params *params);
void vf_xtts_declare_kv_cache(vf_model *model, vf_params *params);

vf_graph_builder vf_xtts_build_conditioning, vf_xtts_build_speaker_encoder;
vf_graph_builder vf_xtts_build_prefill, vf_xtts_build_decode_step, vf_xtts_build_decoder;
vf_lengths vf_xtts_longest_chunk(const vf_model *model);
vf_lengths vf_xtts_longest_clip(const vf_model *model);

bool vf_xtts_embed_speaker(vf_model *model, vf_runner *runner, const vf_reference_clips *clips,
                           float *embedding, vf_error *error);
bool vf_xtts_replay_speaker(vf_model *model, vf_runner *runner, vf_replay *replay, float *embedding,
                            vf_error *error);
vf_generate_function vf_xtts_generate;
