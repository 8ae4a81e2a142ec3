// Tortoise's autoregressive model (Betker, 2023), as DL-Art-School trains it.
//
// A GPT-2 reads a prefix that stands for the voice, the text's tokens and the audio's codes, and
// predicts the next of each. A frozen discrete autoencoder, the DVAE, makes the codes from a mel.
//
// Padding counts: a batch is cut into chunks, and each clip is padded to the longest of its own.
#pragma once

#include "models/audio_codes.h"
#include "models/gpt_settings.h"
#include "models/tortoise/networks.h"
#include "models/upstream.h"
#include "nn/sampling.h"
#include "nn/speech_gpt.h"

enum { TORTOISE_MAX_MILESTONES = 64 };
// Of a recording of the voice, as the GPT takes it to speak.
enum { TORTOISE_VOICE_SAMPLES = 132300 };

#define TORTOISE_DATA "datasets.train."
#define TORTOISE_STEP "steps.gpt_train."
#define TORTOISE_GPT "networks.gpt.kwargs."
#define TORTOISE_DVAE_CONFIG TORTOISE_STEP "injectors.to_codes.dvae_config"
#define TORTOISE_DVAE_KEY TORTOISE_DVAE_CONFIG ".path.pretrain_model_dvae"
#define TORTOISE_TOKENIZER_KEY TORTOISE_DATA "tokenizer_vocab"
#define TORTOISE_NORMS_KEY TORTOISE_STEP "injectors.paired_to_mel.mel_norm_file"
#define TORTOISE_WINDOW_NORMS_KEY TORTOISE_STEP "injectors.paired_cond_to_mel.mel_norm_file"

// An example's fields. In a stored batch, the last may be the mel that its codes are made from.
enum { TORTOISE_TOKENS, TORTOISE_SAMPLES, TORTOISE_WINDOWS, TORTOISE_CODES };

// The groups of weights, which are decayed and clipped apart.
enum { TORTOISE_MATRICES, TORTOISE_UNDECAYED };

// The original numbers its steps from start_step + 1.
typedef struct {
    double rate, gamma;
    int64_t start_step, warmup_iter, warmup_steps;
    int milestones[TORTOISE_MAX_MILESTONES], milestone_count;
} tortoise_schedule;

// Tortoise cuts its speech at the ninth silence in a row.
enum { TORTOISE_MAX_SILENCES = 8 };

typedef struct {
    vf_sampling draw;
    int candidates, max_codes;
    int drawn_codes;  // those below this, and the stop code
    int silence_code; // at whose ninth repeat a candidate ends; -1 for none
} tortoise_sampling;

// A zeroed one is closed, and closing is due even after a failure.
typedef struct {
    float *codes; // [candidate][vf_tortoise_max_codes], each filled up with stop codes
    int *lengths; // before those

    int *pages;     // [candidate][its pages of the KV cache]
    bool *is_taken; // for each page
    bool *seen;     // these two are the sampler's, for each code
    int *ranking;
} tortoise_candidates;

typedef struct {
    int layers, width, heads;
    vf_token_spec text, audio;
    vf_dvae_spec dvae;
    vf_lora_spec lora;

    int max_samples, max_tokens, samples_a_code;
    int windows, window_samples;
    bool averages_windows;
    bool trains_on_silence; // tortoise_compat: no clip ends before its padding does
    bool has_inference_skip;

    int chunks;
    tortoise_schedule schedule;
    vf_adam_settings adam;
    double weight_decay;

    double ema_decay;

    tortoise_sampling sampling;
} tortoise_config;

typedef struct {
    vf_model model;
    tortoise_config config;

    vf_speech_gpt gpt;
    vf_param_range weights;

    vf_dvae_half encoder, decoder;

    tortoise_clvp clvp;
    tortoise_diffusion diffusion;
    tortoise_univnet vocoder;

    bool encodes_in_step; // of a stored batch that has mels in place of codes

    // Each band of a mel is divided by its norm.
    float norms[VF_DVAE_BANDS], window_norms[VF_DVAE_BANDS];

    int voice_frames; // of the mel of such a recording, or of what a stored batch has
    tortoise_candidates candidates;
} tortoise;

extern const vf_config_spec vf_tortoise_config;
extern const vf_upstream_format vf_tortoise_upstream;
extern const vf_pipeline vf_tortoise_pipeline;
extern const vf_weights_file vf_tortoise_dvae_file;

bool vf_tortoise_read_config(vf_config *config, tortoise_config *c, vf_model *model);

static inline vf_speech_gpt_spec vf_tortoise_gpt_spec(const tortoise_config *c) {
    return (vf_speech_gpt_spec){c->layers, c->width, c->heads, c->text, c->audio, c->lora};
}

// Of the original's step `step`.
double vf_tortoise_learning_rate(const tortoise_schedule *schedule, int64_t step);

static inline int vf_tortoise_frames_a_code(const tortoise_config *c) {
    return vf_dvae_frames_a_code(&c->dvae);
}

// A graph's lengths count codes by the frames that they stand for.
static inline vf_lengths vf_tortoise_lengths_of(const vf_model *model, int64_t codes) {
    return (vf_lengths){codes * vf_tortoise_frames_a_code(&((const tortoise *)model)->config)};
}

static inline int64_t vf_tortoise_codes_in(const vf_model *model, const vf_lengths *lengths) {
    return lengths->frames / vf_tortoise_frames_a_code(&((const tortoise *)model)->config);
}

// Of one generation.
static inline int64_t vf_tortoise_max_codes(const tortoise *t) {
    return vf_tortoise_codes_in(&t->model, &t->model.max_speech);
}

// Of every clip, once it is padded.
static inline int vf_tortoise_codes(const tortoise_config *c) {
    return (int)vf_ceil_div(vf_dvae_frames_of(c->max_samples), vf_tortoise_frames_a_code(c));
}

vf_front_end *vf_tortoise_open_tokenizer(const vf_model *model, vf_config *config);
bool vf_tortoise_read_norms(tortoise *t, vf_config *config, vf_error *error);

vf_graph_builder vf_tortoise_build_step, vf_tortoise_build_validation;

// What `init` does for any kind of speech, once the config's `sampling` is settled.
void vf_tortoise_prepare_to_speak(tortoise *t, int max_tokens, vf_error *error);

bool vf_candidates_open(vf_model *model, vf_error *error);
void vf_candidates_close(tortoise_candidates *candidates);

// A component of a `tortoise`, and its graphs "prefill" and "decode_step".
void vf_candidates_declare_kv_cache(vf_model *model, vf_params *params);
vf_graph_builder vf_candidates_build_prefill, vf_candidates_build_decode_step;

// What the GPT reads before any code, as inputs of a graph.
typedef struct {
    vf_tensor voice;
    vf_tensor tokens; // and the stops after them, as vf_stream_embed_before takes them
} tortoise_prompt;

tortoise_prompt vf_tortoise_prompt(const vf_model *model, vf_graph *graph, int64_t symbols);
// Runs a graph that has those inputs, for the request's text and so many codes.
bool vf_tortoise_run_on_prompt(const vf_model *model, vf_runner *runner, const char *graph,
                               const vf_request *request, int64_t codes, vf_error *error);

// Fills in the model's candidates. Returns how many, which is 1 if all would be alike; 0 on
// failure.
int vf_candidates_sample(const vf_model *model, vf_runner *runner, const vf_request *request,
                         uint64_t key, vf_error *error);

// The graph "encode_speaker", and the GPT's part of a voice.
vf_graph_builder vf_tortoise_build_speaker_encoder;
bool vf_tortoise_embed_speaker(vf_model *model, vf_runner *runner, const vf_reference_clips *clips,
                               float *embedding, vf_error *error);

vf_graph_builder vf_tortoise_build_decoder;
vf_generate_function vf_tortoise_preview;
