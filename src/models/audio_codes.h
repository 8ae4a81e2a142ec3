// What Tortoise and XTTS need to turn audio into codes: the DVAE's sizes, its mel, and the files
// that the user supplies.
#pragma once

#include "models/model.h"
#include "nn/dvae.h"
#include "nn/sampling.h"

enum { VF_DVAE_HOP = 256 };

extern const vf_mel_settings vf_dvae_mel;

static inline int vf_dvae_frames_of(int64_t samples) {
    return (int)(1 + samples / VF_DVAE_HOP);
}

// From the keys in a section, given with its dot, but for the number of codes.
vf_dvae_spec vf_read_dvae_spec(vf_config *config, const char *section, int codes);
// How codes are drawn, likewise. A top_k of 0 sets no limit.
vf_sampling vf_read_sampling(vf_config *config, const char *section);

typedef struct {
    const char *model;
    const char *key, *alias; // that name it
    const char *what;        // as in "MODEL needs WHAT"
    const char *source;      // a sentence that says where to get it
} vf_supplied_file;

// Returns its path. Null, with the remedy, if the user has yet to supply it.
const char *vf_find_supplied(vf_config *config, vf_supplied_file file, vf_error *error);

// Each band of a mel is divided by its norm.
bool vf_read_mel_norms(vf_config *config, vf_supplied_file file, float norms[VF_DVAE_BANDS],
                       vf_error *error);
// Each frame goes `stride` numbers after the last.
void vf_divide_by_norms(float *to, int64_t stride, const float *mel, int64_t frames,
                        const float norms[VF_DVAE_BANDS]);
// The mel of so many samples from `first` on, past the recording's end if need be, over its norms.
bool vf_read_normalised_mel(vf_mel_extractor *extractor, const float norms[VF_DVAE_BANDS],
                            vf_recording *recording, int64_t first, int64_t samples, float *mel,
                            vf_error *error);

// The graph that a preprocessor runs, from its input "mel" to codes.
#define VF_DVAE_ENCODE "dvae_encode"
void vf_build_dvae_encoder(vf_graph *graph, const vf_dvae_half *encoder, int64_t frames);
const float *vf_run_dvae_encoder(vf_runner *runner, vf_error *error);

// Fails for a clip past either of the config's limits, and says how long its pieces could be.
bool vf_check_clip_limits(vf_clip_facts *clip, int max_samples, int max_tokens, vf_error *fault);
