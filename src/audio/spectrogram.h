// The mel frames of a recording, a stretch at a time.
#ifndef VF_AUDIO_SPECTROGRAM_H
#define VF_AUDIO_SPECTROGRAM_H

#include "audio/mel.h"
#include "audio/recording.h"

// Analyses recordings. A zeroed one is closed; vf_analyser_close is due even after a failure.
typedef struct {
    vf_mel_settings settings;
    vf_mel *mel;
    float *samples;

    // These may be set between reads: each sample gains uniform noise from 0 to `dither`.
    float dither;
    uint64_t dither_key;
    bool clamps; // each sample to within 1
} vf_analyser;

bool vf_analyser_open(vf_analyser *analyser, vf_mel_settings settings, vf_error *error);
void vf_analyser_close(vf_analyser *analyser);
int64_t vf_analyser_host_bytes(const vf_analyser *analyser);

// A recording too short to mirror counts as extended with silence.
int64_t vf_analyser_frame_count(const vf_analyser *analyser, const vf_recording *recording);
bool vf_analyser_read(vf_analyser *analyser, vf_recording *recording, int64_t first, int64_t count,
                      float *frames, vf_error *error);
// All frames of a stretch, as if it were a recording by itself. Past the end comes silence.
bool vf_analyser_read_stretch(vf_analyser *analyser, vf_recording *recording, int64_t first_sample,
                              int64_t samples, float *frames, vf_error *error);

#endif
