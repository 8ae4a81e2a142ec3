// Extracts the mel frames of a recording, a stretch at a time.
#pragma once

#include "audio/mel.h"
#include "audio/recording.h"

// A zeroed one is closed; vf_mel_extractor_close is due even after a failure. Any number of threads
// may extract with it, or with copies of it. Opening it charges the scratch of one extraction.
typedef struct {
    vf_mel_settings settings;
    vf_mel *mel;

    // These may be set between reads: each sample gains uniform noise from 0 to `dither`.
    float dither;
    uint64_t dither_key;
    bool clamps; // each sample to within 1
} vf_mel_extractor;

bool vf_mel_extractor_open(vf_mel_extractor *extractor, vf_mel_settings settings, vf_error *error);
void vf_mel_extractor_close(vf_mel_extractor *extractor);

// A recording too short to mirror counts as extended with silence.
int64_t vf_mel_extractor_frames(const vf_mel_extractor *extractor, const vf_recording *recording);
bool vf_extract_mels(const vf_mel_extractor *extractor, vf_recording *recording, int64_t first,
                     int64_t count, float *frames, vf_error *error);
// All frames of a stretch, as if it were a recording by itself. Past the end comes silence.
bool vf_extract_segment_mels(const vf_mel_extractor *extractor, vf_recording *recording,
                             int64_t first_sample, int64_t samples, float *frames, vf_error *error);
// The same, for a stretch that is padded with silence to a length of `padded` samples.
bool vf_extract_padded_mels(const vf_mel_extractor *extractor, vf_recording *recording,
                            int64_t first_sample, int64_t samples, int64_t padded, float *frames,
                            vf_error *error);
