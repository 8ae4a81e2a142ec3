// XTTS v2 (Casanova et al., 2024), as Coqui fine-tunes it.
//
// It descends from Tortoise, whose GPT, conditioning encoder and DVAE it shares. A perceiver turns
// the encoder's frames into the GPT's prefix, and a HiFi-GAN makes speech of the GPT's latents.
// Only the GPT's side is trained.
#pragma once

#include "models/audio_codes.h"
#include "models/gpt_settings.h"
#include "models/upstream.h"
#include "models/xtts/synthesis.h"
#include "nn/speech_gpt.h"

enum { XTTS_PREFIX_ROWS = 32, XTTS_PERCEIVER_LAYERS = 2, XTTS_MAX_MILESTONES = 64 };

#define XTTS_ARGS "model_args."
#define XTTS_TOKENIZER_KEY XTTS_ARGS "tokenizer_file"
#define XTTS_DVAE_KEY XTTS_ARGS "dvae_checkpoint"
#define XTTS_NORMS_KEY XTTS_ARGS "mel_norm_file"
#define XTTS_ACCUMULATION_KEY "grad_accum_steps"

// An example's fields.
enum { XTTS_TOKENS, XTTS_SAMPLES, XTTS_CODES, XTTS_WINDOW, XTTS_WINDOW_SPAN };

// The groups of weights.
enum { XTTS_DECAYED, XTTS_UNDECAYED };

typedef struct {
    double rate, gamma;
    int milestones[XTTS_MAX_MILESTONES], milestone_count;
    bool counts_epochs; // and not updates
} xtts_schedule;

typedef struct {
    vf_speech_gpt_spec gpt;
    vf_dvae_spec dvae;

    int max_samples, max_tokens, samples_a_code;
    int min_window_samples, max_window_samples;

    int batch_clips; // an update takes `grad_accum_steps` batches of so many
    xtts_schedule schedule;
    vf_adam_settings adam;
    double weight_decay;
    bool decays_only_weights;
} xtts_config;

// From here on, every int is a parameter.

typedef struct {
    int query, key_value, out;
    vf_linear_layer mlp_in, mlp_out;
} xtts_perceiver_layer;

typedef struct {
    int latents, gamma;
    xtts_perceiver_layer layers[XTTS_PERCEIVER_LAYERS];
} xtts_perceiver;

typedef struct {
    vf_model model;
    xtts_config config;

    vf_speech_gpt gpt;
    xtts_perceiver perceiver;
    vf_param_range weights;
    int mel_stats; // the norms of generation, which a model that only trains lacks

    vf_dvae_half encoder;
    float norms[VF_DVAE_BANDS];        // of training, from their own file
    vf_mel_extractor window_extractor; // for the conditioning encoder

    xtts_synthesis synthesis;
} xtts;

extern const vf_config_spec vf_xtts_config;
extern const vf_upstream_format vf_xtts_upstream;
extern const vf_weights_file vf_xtts_dvae_file;
extern const vf_supplied_file vf_xtts_vocabulary_file;

bool vf_xtts_read_config(vf_config *config, xtts_config *c, vf_model *model);
bool vf_xtts_overlay_coqui(vf_config *config, json_t *values, const char *path);

// Updates count from 1, and epochs from 0.
double vf_xtts_learning_rate(const xtts_schedule *schedule, int64_t update, int64_t epoch);

// The codes that a clip of these lengths keeps.
static inline int64_t vf_xtts_codes_of(const xtts_config *c, vf_lengths lengths) {
    return vf_ceil_div(lengths.frames * VF_DVAE_HOP, c->samples_a_code);
}

// A vocabulary overrides the count of text tokens, and the ids of the start and the stop.
void vf_xtts_size_by_vocabulary(vf_config *config);
vf_front_end *vf_xtts_open_tokenizer(const vf_model *model, vf_config *config);

void vf_xtts_declare_perceiver(xtts_perceiver *perceiver, int width, const vf_scope *scope);
// From a window's mel, over its norms, to the GPT's prefix.
vf_tensor vf_xtts_condition(vf_graph *graph, const xtts *x, vf_tensor mel);

vf_graph_builder vf_xtts_build_step, vf_xtts_build_validation;
