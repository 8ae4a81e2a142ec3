// What a dataset's texts say, taken together, about how a voice should read them.
#pragma once

#include "session/session.h"
#include "text/unspoken.h"

typedef struct {
    vf_transcript_style style;
    bool is_turkish;     // by its dotless ı
    bool is_not_english; // by its words
    vf_phrase language;  // as the dataset records it, or else as its words show it; or ""
    bool is_recorded;
} vf_text_survey;

// From texts that are spread over the dataset, which need only be listed.
bool vf_survey_texts(vf_text_survey *survey, const vf_dataset *dataset, vf_error *error);

// Settles for a new voice what no flag has: it takes a recorded language, phonemes as they are, and
// Turkish capitals.
bool vf_choose_reading(vf_session *s, const vf_text_survey *survey, const char *data);

// Advice for texts that the voice cannot read as it is. It names no way that is in use.
vf_sentence vf_other_ways_of_reading(const vf_session *s, const vf_text_survey *survey);
