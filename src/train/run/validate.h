// Validation changes no state. A vocoder's error is the mean, over whole clips, of the mean
// absolute difference between the mel of a clip and the mel of its resynthesis.
#ifndef VF_TRAIN_RUN_VALIDATE_H
#define VF_TRAIN_RUN_VALIDATE_H

#include "audio/spectrogram.h"
#include "train/speech/pieces.h"

// One validation, of any model.
typedef struct {
    vf_dataset *dataset;
    vf_clip_range clips;
    const vf_log *log;
    // Asked after each piece of work, if not null. False gives it up, with no clip used.
    bool (*may_go_on)(void *context);
    void *context;

    double result;
    int clips_used; // those that turn out broken are reported once and left out
} vf_validation;

static inline bool vf_validation_may_go_on(const vf_validation *v) {
    return !v->may_go_on || v->may_go_on(v->context);
}

// Counts the clips for which `judge` succeeds. It may give up by failing without an error.
typedef bool vf_clip_judge(void *context, vf_validation *validation, int clip, vf_error *error);
bool vf_validate_each(vf_validation *validation, vf_clip_judge *judge, void *context,
                      vf_error *error);

// A vocoder's. A zeroed one is closed. vf_validator_close is due even after a failure.
typedef struct {
    vf_pieces pieces;
    vf_analyser input, judge;
    float *real, *generated; // a block of frames each
} vf_validator;

bool vf_validator_open(vf_validator *v, const vf_model *model, const vf_arena *arena,
                       vf_error *error);
void vf_validator_close(vf_validator *v);
int64_t vf_validator_host_bytes(const vf_validator *v);

// The vocoder's input: frames of `stored`, or of the recording if that is zeroed.
bool vf_validator_read(vf_validator *v, vf_recording *recording, const vf_paired_mel *stored,
                       int64_t first, int64_t count, float *mel, vf_error *error);
bool vf_validate(vf_validator *v, vf_validation *validation, vf_error *error);

#endif
