// Turns the spectrograms of a voice with text into samples: through a vocoder that shares its
// arena, or else by inverting them.
#ifndef VF_TRAIN_SPEECH_SOUNDER_H
#define VF_TRAIN_SPEECH_SOUNDER_H

#include "audio/wav.h"
#include "train/session/session.h"
#include "train/speech/inverter.h"
#include "train/speech/pieces.h"

// A zeroed one is closed. It must not move once open, and vf_sounder_close is due even after a
// failure.
typedef struct {
    voicefit_job job;   // with no options, since those given are the voice's
    vf_session vocoder; // for its file and its config
    vf_model *model;    // the same again, in the voice's store; null without a vocoder
    vf_slot_range slots;
    vf_pieces pieces;
    vf_inverter inverter;
} vf_sounder;

// Adds the job's vocoder, if it has one, to the session's store, and lays the arena out anew.
// Refuses one that takes another kind of mel.
bool vf_sounder_open(vf_sounder *sounder, vf_session *s, const char *out, int64_t most_frames);
void vf_sounder_close(vf_sounder *sounder);
void vf_tally_sounder(vf_tally *tally, const vf_sounder *sounder);

// Appends a hop of samples for each frame of the voice's spectrogram.
bool vf_sound(vf_sounder *sounder, const vf_model *voice, const float *mel, int64_t frames,
              vf_wav *wav, vf_error *error);

#endif
