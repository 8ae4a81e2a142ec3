// Guesses from the words around it what an ambiguous piece of English means.
#pragma once

#include "base/common.h"

typedef struct {
    const char *start;     // of the whole text
    const char *from, *to; // the piece, with its point if it is an abbreviation
    bool is_continued;     // a word in braces follows the text
} vf_word_context;

// `words` are separated by spaces.
bool vf_comes_after(vf_word_context piece, const char *words);
bool vf_comes_before(vf_word_context piece, const char *words);

bool vf_means_count(vf_word_context number, int value); // or else a year
bool vf_means_street(vf_word_context st);               // or else saint
bool vf_means_drive(vf_word_context dr);                // or else doctor
bool vf_means_feet(vf_word_context ft);                 // or else fort

// Whether its point is also a full stop. One that `may_lead` can stand before a name.
bool vf_closes_sentence(vf_word_context abbreviation, bool may_lead);
