// The mel spectrogram of Tacotron 2, which Glow-TTS took over with the names of its settings.
#ifndef VF_MODELS_CENTRED_MEL_H
#define VF_MODELS_CENTRED_MEL_H

#include "audio/spectrogram.h"
#include "models/model.h"

// From keys in the config's text section.
vf_mel_settings vf_centred_mel_settings(vf_config *config);

// As many frames as the clip's script has, from its recording or from a stored mel.
bool vf_centred_mel_read(vf_analyser *analyser, const vf_source *source, float *mel,
                         vf_error *error);

#endif
