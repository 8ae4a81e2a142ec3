// Tortoise's whole synthesis. The GPT samples candidates, and CLVP picks the one that best fits the
// text. The GPT reads that again for its latents, a diffusion model turns those into a mel, and
// UnivNet turns the mel into sound. One network is resident at a time.
#pragma once

#include "models/tortoise/clvp.h"
#include "models/tortoise/diffusion.h"
#include "models/tortoise/univnet.h"

#define TORTOISE_SYNTHESIS "synthesis."
#define TORTOISE_PRESET_KEY TORTOISE_SYNTHESIS "preset"
#define TORTOISE_RANDOM_GPT_PREFIX "rlg_auto."
#define TORTOISE_RANDOM_DIFFUSION_PREFIX "rlg_diffuser."

enum { TORTOISE_MAPPING_LAYERS = 6, TORTOISE_MAX_CANDIDATES = 4096 };

// The published DVAE's code of silence. Its clips end with three others, of which this is the last.
enum { TORTOISE_SILENCE = 83, TORTOISE_ENDING_CODES = 3, TORTOISE_LAST_CODE = 248 };

// What a stored batch holds. Where a tensor is null, `replay` draws as `speak` does.
typedef struct {
    const vf_file_tensor *voice_noise; // of a random voice, or else:
    const vf_file_tensor *voice_mels, *diffusion_voice_mels;
    const vf_file_tensor *candidates, *diffusion_noise, *vocoder_noise;
    float *noise;        // room for either of those two
    float *first_output; // of the diffusion decoder, and then room for one pass's part of that
} tortoise_stored_batch;

typedef struct {
    tortoise tortoise;
    vf_linear_layer mappings[VF_SPEAKER_PARTS][TORTOISE_MAPPING_LAYERS]; // of a random voice
    diffusion_mel_reader mel_reader;
    float *scores; // of the candidates
    tortoise_stored_batch stored;
} tortoise_synthesis;

// The sections of the three networks and `synthesis`, after vf_tortoise_read_config.
void vf_tortoise_read_synthesis_config(vf_config *config, tortoise *t);

// ---- voice.c

void vf_tortoise_declare_random_gpt_voice(vf_model *model, vf_params *params);
void vf_tortoise_declare_random_diffusion_voice(vf_model *model, vf_params *params);
vf_graph_builder vf_tortoise_build_random_voice;
bool vf_tortoise_embed_voice(vf_model *model, vf_runner *runner, const vf_reference_clips *clips,
                             float *embedding, vf_error *error);
bool vf_tortoise_replay_voice(vf_model *model, vf_runner *runner, vf_replay *replay,
                              float *embedding, vf_error *error);

// ---- synthesis.c

vf_graph_builder vf_tortoise_build_latents;
vf_generate_function vf_tortoise_synthesise;

// ---- stored_batch.c

// Finds the batch's tensors, and gives the config the sizes that they have.
void vf_tortoise_adopt_batch(tortoise_synthesis *x, vf_config *config);
// Returns how many; 0 on failure.
int vf_tortoise_read_candidates(const tortoise_synthesis *x, const vf_replay *replay,
                                vf_error *error);
// Gives `noise` the draws in `tensor` unless that is null. They must be for so many frames.
bool vf_tortoise_read_noise(const tortoise_synthesis *x, const vf_replay *replay,
                            const vf_file_tensor *tensor, int64_t frames, tortoise_noise *noise,
                            vf_error *error);
bool vf_tortoise_record_first_output(const tortoise_synthesis *x, vf_replay *replay, int64_t frames,
                                     vf_error *error);

// ---- long_text.c

vf_text_splitter vf_tortoise_split_text;
