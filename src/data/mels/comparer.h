// Holds a stretch of a stored mel beside a stretch of its audio's own. Only a few seconds of each
// are looked at, however long the clip is.
#pragma once

#include "audio/mel_extractor.h"
#include "data/mels/paired.h"

enum { VF_PROBE_FRAMES = 224, VF_MAX_HEARD_FRAMES = 2304, VF_MAX_COMPARED_BANDS = 128 };

// From first to end - 1.
typedef struct {
    int64_t first, end;
} vf_frame_range;

// A zeroed one is closed. vf_comparer_close is due even after a failure.
typedef struct {
    vf_mel_extractor extractor;
    float *stored, *heard; // [frames][bands]

    // The clip in hand, which the caller sets.
    const vf_paired_mel *mel;
    vf_recording *recording;
} vf_comparer;

bool vf_comparer_open(vf_comparer *comparer, vf_mel_settings settings, vf_error *error);
void vf_comparer_close(vf_comparer *comparer);

bool vf_comparer_load(vf_comparer *comparer, vf_frame_range stored, vf_frame_range heard,
                      vf_error *error);

// The stretch that stands for a mel of so many frames. Its middle is the least likely to be silent.
vf_frame_range vf_probe_of(int64_t frames);
