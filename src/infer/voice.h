// A voice that is ready to speak: its model, front end, vocoder and speaker, within one budget.
#pragma once

#include "infer/speaker.h"
#include "infer/synthesizer.h"
#include "infer/vocoder.h"

// It must not move once open, and vf_voice_close is due even after a failure.
typedef struct {
    vf_session session;
    vf_vocoder vocoder;
    vf_speaker speaker;
    vf_front_end *front_end;
    vf_synthesizer synthesizer;
} vf_voice;

// The job must outlive the voice. `out` is where the speech will be written, so that a bad place is
// refused before the weights are loaded; null if it is not written.
bool vf_voice_open(vf_voice *voice, voicefit_job *job, const char *name, const char *out);
// To the one that the job now names. After a failure the speaker is as it was.
bool vf_voice_change_speaker(vf_voice *voice);
void vf_voice_close(vf_voice *voice);
