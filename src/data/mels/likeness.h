// Whether a stored mel's values mean what the vocoder's own do.
#ifndef VF_DATA_MELS_LIKENESS_H
#define VF_DATA_MELS_LIKENESS_H

#include "data/mels/comparer.h"

typedef struct {
    bool is_alike;       // the two rise and fall together
    double level;        // by how much the stored values exceed the audio's
    bool is_off_level;   // by more than a prediction this good would miss it
    const char *foreign; // what shows another recipe; null if nothing does
} vf_likeness;

// Compares them where the mel's pair places it. `least` is its lowest value, at which it may have
// been clipped.
bool vf_judge_likeness(vf_comparer *comparer, float least, vf_likeness *likeness, vf_error *error);

#endif
