// Log-mel spectrograms: an STFT with a periodic Hann window, magnitudes, triangular filters of unit
// area on Slaney's scale, and a natural logarithm. Frame t starts at sample t hop - reflected.
#pragma once

#include "audio/stft.h"

enum { VF_NO_FILTERS = 0 }; // as `bands`: frames hold the magnitudes of all bins, with no logarithm

typedef struct {
    int rate, fft_size, hop, window_size, bands;
    int reflected; // samples mirrored at each end of the signal
    double low_hz, high_hz;
    float epsilon;       // added to the power under the root
    float floor;         // under the logarithm
    bool is_htk;         // the filters are spaced on HTK's scale, not Slaney's
    bool is_power;       // they take the squares of the magnitudes
    bool is_hamming;     // the window
    bool has_unit_peaks; // the filters, in place of unit area
    float offset;        // added under the logarithm
} vf_mel_settings;

static inline int vf_mel_bins(const vf_mel_settings *settings) {
    return settings->fft_size / 2 + 1;
}

static inline int vf_mel_channels(const vf_mel_settings *settings) {
    return settings->bands ? settings->bands : vf_mel_bins(settings);
}

// Of a signal that is longer than what is reflected.
static inline int64_t vf_mel_frame_count(const vf_mel_settings *s, int64_t samples) {
    return (samples + 2 * (int64_t)s->reflected - s->fft_size) / s->hop + 1;
}

static inline double vf_mel_seconds(const vf_mel_settings *s, int64_t frames) {
    return (double)frames * s->hop / s->rate;
}

static inline int64_t vf_mel_frames_in(const vf_mel_settings *s, double seconds) {
    return (int64_t)(seconds * s->rate / s->hop);
}

double vf_mel_window(const vf_mel_settings *settings, int sample);
void vf_mel_filter(const vf_mel_settings *settings, int band, float *weights); // one for each bin

// The tables and scratch for one thread.
typedef struct vf_mel vf_mel;

vf_mel *vf_mel_open(vf_mel_settings settings, vf_error *error);
// For another thread: it has its own scratch, and borrows the tables.
vf_mel *vf_mel_fork(const vf_mel *mel, vf_error *error);
int64_t vf_mel_fork_bytes(const vf_mel *mel); // 0 for null
void vf_mel_close(vf_mel *mel);               // accepts null

// Samples `first` onward of a signal that has `length` in all, which is more than are reflected.
typedef struct {
    const float *samples;
    int64_t first, length;
} vf_excerpt;

// Writes [count][bands]. The excerpt must hold every sample that those frames cover.
void vf_mel_frames(vf_mel *mel, vf_excerpt signal, int64_t first_frame, int64_t count,
                   float *frames);

// What each filter makes of the magnitudes of all bins.
void vf_mel_levels(const vf_mel *mel, const vf_lanes *magnitudes, vf_lanes *levels);

// Smooth magnitudes, one for each bin, that would give this frame.
void vf_mel_invert(vf_mel *mel, const float *frame, float *magnitudes);
