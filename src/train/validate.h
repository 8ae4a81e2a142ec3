// A vocoder's validation error: the mean, over whole clips, of the mean absolute difference between
// the mel of a clip and the mel of its resynthesis. It changes no state.
#ifndef VF_TRAIN_VALIDATE_H
#define VF_TRAIN_VALIDATE_H

#include "audio/spectrogram.h"
#include "train/pieces.h"

// A zeroed one is closed. vf_validator_close is due even after a failure.
typedef struct {
    vf_pieces pieces;
    vf_analyser input, judge;
    float *real, *generated; // a block of frames each

    // Asked after each piece, if not null. False gives the validation up, with no clip used.
    bool (*may_go_on)(void *context);
    void *context;
} vf_validator;

bool vf_validator_open(vf_validator *v, const vf_model *model, const vf_arena *arena,
                       vf_error *error);
void vf_validator_close(vf_validator *v);
int64_t vf_validator_host_bytes(const vf_validator *v);

// Clips that turn out broken are reported once and left out; `clips_used` counts the others.
bool vf_validate(vf_validator *v, vf_dataset *dataset, vf_clip_range clips, const vf_log *log,
                 double *result, int *clips_used, vf_error *error);

#endif
