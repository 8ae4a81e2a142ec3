// Audio from a log-mel spectrogram without a vocoder: the phases are found by Griffin and Lim's
// iteration (1984), with the momentum of Perraudin, Balazs and Sondergaard (2013).
#pragma once

#include "audio/mel.h"

typedef struct vf_griffin_lim vf_griffin_lim;

// The DFT's size must be even.
vf_griffin_lim *vf_griffin_lim_open(vf_mel_settings settings, int64_t max_frames, vf_error *error);
void vf_griffin_lim_close(vf_griffin_lim *g); // accepts null

// Takes [count][bands], and gives a hop of samples for each frame, which last until the next call.
const float *vf_griffin_lim_run(vf_griffin_lim *g, const float *frames, int64_t count);
