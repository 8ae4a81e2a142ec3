// A linear and a mel spectrogram from one STFT, as Deep Voice 3 has them, in decibels that are
// brought into [0, 1]. The window's overlapped squares add up to 1, and zeros around the signal let
// every sample have its full share of frames, so the transform has an exact inverse.
#pragma once

#include "audio/mel.h"
#include "audio/recording.h"

enum { VF_MIN_LINEAR_WINDOW = 16, VF_MAX_LINEAR_OVERLAPS = 16 };

typedef struct {
    vf_mel_settings mel; // its DFT is even and its window's size, and two hops or more fill it
    float preemphasis;
    float min_db;       // which becomes 0, once the reference is taken off
    float reference_db; // which becomes 1
    float sharpening;   // the power that magnitudes are raised to on their way back to sound
    float mel_gain_db;  // added to the mel alone
} vf_linear_settings;

static inline int vf_linear_overlaps(const vf_linear_settings *s) {
    return s->mel.fft_size / s->mel.hop;
}

static inline int64_t vf_linear_frame_count(const vf_linear_settings *s, int64_t samples) {
    return vf_ceil_div(samples, s->mel.hop) + vf_linear_overlaps(s) - 1;
}

double vf_linear_window(const vf_linear_settings *s, int sample);

// Tables, which any number of threads may share. Opening it charges the scratch of one extraction.
typedef struct vf_stft_extractor vf_stft_extractor;

vf_stft_extractor *vf_stft_extractor_open(vf_linear_settings settings, vf_error *error);
void vf_stft_extractor_close(vf_stft_extractor *a); // accepts null

// Writes the recording's first frames, as [frames][bins] and [frames][bands].
bool vf_extract_stft(const vf_stft_extractor *a, vf_recording *recording, int64_t frames,
                     float *linear, float *mel, vf_error *error);
