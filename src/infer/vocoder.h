// The vocoder of `speak --vocoder`, which shares the voice's runner and budget.
#pragma once

#include "session/session.h"

// A zeroed one is closed. It must not move once open, and vf_vocoder_close is due even after a
// failure.
typedef struct {
    voicefit_job job;   // with no options, since those given are the voice's
    vf_session session; // for its checkpoint and its config
    vf_model *model;    // the same again, in the voice's runner; null if the job names none
    vf_param_range params;
} vf_vocoder;

// Refuses one that takes another kind of mel, or that writing `out` would replace.
bool vf_vocoder_open(vf_vocoder *vocoder, vf_session *s, const char *out);
void vf_vocoder_close(vf_vocoder *vocoder);
