// Sound from a voice's spectrogram without a vocoder: by Griffin-Lim from a mel, and by local
// weighted sums from a linear one.
#ifndef VF_TRAIN_SPEECH_INVERTER_H
#define VF_TRAIN_SPEECH_INVERTER_H

#include "audio/griffin_lim.h"
#include "audio/lws.h"
#include "models/model.h"

// A zeroed one is closed, and an open one has either.
typedef struct {
    vf_griffin_lim *griffin_lim;
    vf_lws *lws;
} vf_inverter;

bool vf_inverter_open(vf_inverter *inverter, const vf_model *model, int64_t most_frames,
                      vf_error *error);
void vf_inverter_close(vf_inverter *inverter);
int64_t vf_inverter_host_bytes(const vf_inverter *inverter);

// A hop of samples for each frame, which last until the next call.
const float *vf_invert_spectrogram(vf_inverter *inverter, const float *frames, int64_t count);

#endif
