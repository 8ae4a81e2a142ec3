// Cuts a stream of text of any length into sentences, in constant memory.
#pragma once

#include "models/model.h"
#include "text/front_end.h"
#include "text/sentence.h"
#include "voicefit.h"

// Room for as many letters as one generation speaks, in a script that takes three bytes for each.
enum { VF_MAX_SENTENCE_BYTES = 1600 };

// Begins with its first four members set, and holds nothing to free.
typedef struct {
    voicefit_text_source *read;
    void *context;
    vf_front_end *front_end;
    const vf_model *splitter; // null, or a model with a `split_text`
    char text[VF_MAX_SENTENCE_BYTES + VF_SENTENCE_LOOKAHEAD + 1]; // read, and not yet spoken
    bool is_in_group; // of phonemes in braces, which the last cut has split
} vf_sentences;

// Reads on. False at the end of the text, and on failure.
bool vf_has_sentence(vf_sentences *s, vf_error *error);
// Spells as much of the next sentence as `max_bytes` hold. Returns how many that is; 0 on failure.
int vf_encode_sentence(const vf_sentences *s, int max_bytes, vf_encoded_text *encoded,
                       vf_error *error);
void vf_skip_sentence(vf_sentences *s, int bytes);
