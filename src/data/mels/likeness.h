// Compares a stored mel with the mel of its audio: where it lies in time, and whether the same
// recipe made it. Only a few seconds of each are looked at, however long the clip is.
#ifndef VF_DATA_MELS_LIKENESS_H
#define VF_DATA_MELS_LIKENESS_H

#include "data/mels/paired.h"

// A zeroed one is closed. vf_comparer_close is due even after a failure.
typedef struct {
    vf_analyser analyser;
    float *stored, *heard; // stretches of the two mels
    float *costs;          // one for each shift
} vf_comparer;

bool vf_comparer_open(vf_comparer *comparer, vf_mel_settings settings, vf_error *error);
void vf_comparer_close(vf_comparer *comparer);
int64_t vf_comparer_host_bytes(const vf_comparer *comparer);

typedef struct {
    bool is_placed; // one shift, or two adjacent ones, is clearly best from end to end
    int64_t shift;

    // At that shift.
    bool is_alike;       // the two rise and fall together
    double level;        // the mean of the stored values less the audio's
    const char *foreign; // what shows another recipe; null if nothing does
} vf_likeness;

// Tries the shifts from 0 to `most_shift`; if that is negative, the shift is known to be 0. `least`
// is the mel's lowest value, at which it may have been clipped.
bool vf_compare_mel(vf_comparer *comparer, const vf_paired_mel *mel, float least,
                    vf_recording *recording, int64_t most_shift, vf_likeness *likeness,
                    vf_error *error);

#endif
