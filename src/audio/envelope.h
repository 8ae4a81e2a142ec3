// A recording's loudness from moment to moment, which tells sound from silence.
#pragma once

#include "audio/recording.h"

enum { VF_ENVELOPE_RATE = 100 }; // frames a second

// A zeroed one is empty. vf_envelope_free is due even after a failure.
typedef struct {
    float *power; // of each frame, about its own mean
    int frames;
    double seconds;
    float quiet;             // a frame below this power is silence
    float peak;              // of the samples
    int64_t clipped_samples; // in flat runs at full scale, or beyond it
} vf_envelope;

// Decodes the whole recording, so it also finds any damage.
bool vf_envelope_measure(vf_envelope *envelope, vf_recording *recording, vf_error *error);
void vf_envelope_free(vf_envelope *envelope);

bool vf_envelope_is_silent(const vf_envelope *envelope);

// From the first sound in `span` to the last. Empty if there is none.
vf_span vf_envelope_sound(const vf_envelope *envelope, vf_span span);

// The mean power of the frames in `span` that are not silence; 0 if all are.
double vf_envelope_loudness(const vf_envelope *envelope, vf_span span);
