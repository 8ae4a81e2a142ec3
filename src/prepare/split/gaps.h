// Every place where a recording could be cut: its silences and, between them, its dips.
#pragma once

#include "prepare/split/request.h"

// Gaps are never further apart than this many frames of the envelope.
enum { VF_GAP_SPACING = 16 };

typedef struct {
    int first, end; // its silent frames of the envelope; none, for a dip
    float pause;    // how long the hush around it seems, in seconds
    float cost;     // of a cut here: 0 at best, and about 20 in the middle of a word
    const char *doubt;
    // These come from aligning a transcript.
    int tokens_before;
    float stray_seconds; // so far, of speech with no words and words with no speech
    double misfit;       // so far, summed over the frames that sound
    int sounding;        // and their number
    bool is_unlike;      // the speech around it is not the transcript's
} vf_gap;

// A hush is far quieter than the speech around it, but may still be part of a word.
typedef enum { VF_LEVEL_SOUND, VF_LEVEL_HUSH, VF_LEVEL_SILENCE } vf_level;

// A zeroed one is empty. vf_gaps_free is due even after a failure.
typedef struct {
    VF_LIST(vf_gap) all; // one before the first sound, one after the last, and those between
    uint8_t *levels;     // a vf_level for each frame
    const vf_envelope *envelope;
} vf_gaps;

// Steady noise, well below the speech, is given `level_of_noise`.
bool vf_gaps_find(vf_gaps *gaps, const vf_envelope *envelope, vf_level level_of_noise,
                  vf_error *error);
void vf_gaps_free(vf_gaps *gaps);

static inline bool vf_is_hushed(const vf_gaps *gaps, int frame) {
    return frame >= 0 && frame < gaps->envelope->frames && gaps->levels[frame] != VF_LEVEL_SOUND;
}

// Whether it is longer than the stop of a consonant usually is.
static inline bool vf_gap_is_pause(const vf_gap *gap) {
    return gap->pause >= 0.1F;
}

static inline vf_span vf_gap_span(const vf_gap *gap) {
    return (vf_span){(double)gap->first / VF_ENVELOPE_RATE, (double)gap->end / VF_ENVELOPE_RATE};
}

// The sound between two gaps, and its words.
typedef struct {
    vf_gap *from, *to;
    vf_words words;
} vf_stretch;

static inline double vf_seconds_between(const vf_gap *from, const vf_gap *to) {
    return (double)(to->first - from->end) / VF_ENVELOPE_RATE;
}
