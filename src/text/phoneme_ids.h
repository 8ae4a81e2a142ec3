// Turns phonemes into the ids of sentences, by a voice's rules.
#pragma once

#include "text/encoder.h"
#include "text/phoneme_rules.h"

// Begins with its first two members set. A failure sticks in the encoder's error.
typedef struct {
    const vf_phoneme_rules *rules;
    vf_symbol_encoder encoder;
    bool is_in_sentence;
    int letters, skipped_letters; // of the phonemes so far, those that are not punctuation
} vf_id_writer;

// Takes valid UTF-8, in which each code point is a phoneme.
void vf_write_phonemes(vf_id_writer *writer, const char *from, const char *to, bool has_clusters);
void vf_end_sentence(vf_id_writer *writer); // an empty one leaves nothing
void vf_end_text(vf_id_writer *writer);
