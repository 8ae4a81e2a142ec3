// The mel spectrogram of Tacotron 2, which Glow-TTS took over with the names of its settings.
#pragma once

#include "models/model.h"

enum { VF_MAX_CENTRED_MEL_BANDS = 512 };

// From keys in the config's text section.
vf_mel_settings vf_centred_mel_settings(vf_config *config);

// Makes it the model's, with an analyser if that is to make examples.
void vf_centred_mel_open(vf_model *model, vf_mel_settings settings, vf_error *error);

// As many frames as the index gives the clip, from its recording or from a stored mel.
bool vf_centred_mel_read(const vf_mel_extractor *mel_extractor, const vf_source *source, float *mel,
                         vf_error *error);
