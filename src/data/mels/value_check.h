// Whether a stored mel's values mean what the vocoder's own do.
#pragma once

#include "data/mels/comparer.h"

typedef struct {
    bool is_alike;       // the two rise and fall together
    double level;        // by how much the stored values exceed the audio's
    bool is_off_level;   // by more than a prediction this good would miss it
    const char *foreign; // what shows other settings; null if nothing does
} vf_value_check;

// Compares them where the mel's pair places it. `min` is its lowest value, at which it may have
// been clipped.
bool vf_check_mel_values(vf_comparer *comparer, float min, vf_value_check *values_found,
                         vf_error *error);
