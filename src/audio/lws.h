// Audio from a linear spectrogram. The phases are found by local weighted sums (Le Roux, Kameoka,
// Ono and Sagayama, 2010): in the spectrogram of any signal, each bin is nearly a fixed sum of its
// neighbours in time and frequency, so each in turn takes the phase of that sum.
#pragma once

#include "audio/linear.h"

typedef struct vf_lws vf_lws;

vf_lws *vf_lws_open(vf_linear_settings settings, int64_t max_frames, vf_error *error);
void vf_lws_close(vf_lws *lws); // accepts null

// Takes [count][bins], and gives a hop of samples for each frame, which last until the next call.
// They are scaled to full range, unless they are nearly silent.
const float *vf_lws_run(vf_lws *lws, const float *frames, int64_t count);
