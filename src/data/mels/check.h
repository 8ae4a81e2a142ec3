// Checks one mel file against its clip. What differs from the vocoder's own mel only in storage or
// in timing is repaired, and the rest is refused. docs/mels.md has the rules.
#pragma once

#include "data/mels/value_check.h"

typedef struct {
    vf_mel_settings features;
    int64_t segment_frames;
    double scale, offset; // that make natural logarithms of the values
} vf_mel_rules;

// Closing `mel` is due even after a failure.
typedef struct {
    vf_paired_mel mel;
    bool is_ours;        // so its header vouches for its settings, however poor the prediction
    vf_npy_stats values; // once converted
    int64_t audio_frames;
    vf_value_check values_found;
    bool is_converted, is_levelled;
} vf_mel_check;

// Checks all that shows without the audio. A square mel is taken to be as `frames_first` says.
bool vf_mel_check_open(vf_mel_check *check, const char *path, const vf_mel_rules *rules,
                       bool frames_first, vf_error *error);

// Completes its pair, by comparing it with the comparer's recording, which is of `audio_path`.
bool vf_mel_check_audio(vf_mel_check *check, const vf_mel_rules *rules, vf_comparer *comparer,
                        const char *audio_path, vf_error *error);

void vf_note_mel_repairs(vf_findings *findings, const vf_mel_check *check);
