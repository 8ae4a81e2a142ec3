// Guesses from the words around it what an ambiguous piece of English means.
#ifndef VF_TEXT_CONTEXT_H
#define VF_TEXT_CONTEXT_H

#include <stdbool.h>

typedef struct {
    const char *start;     // of the whole text
    const char *from, *to; // the piece, with its point if it is an abbreviation
    bool is_continued;     // a word in braces follows the text
} vf_setting;

// `words` are parted by spaces.
bool vf_comes_after(vf_setting piece, const char *words);
bool vf_comes_before(vf_setting piece, const char *words);

bool vf_means_count(vf_setting number, int value); // or else a year
bool vf_means_street(vf_setting st);               // or else saint
bool vf_means_drive(vf_setting dr);                // or else doctor
bool vf_means_feet(vf_setting ft);                 // or else fort

// Whether its point is also a full stop. One that `may_lead` can stand before a name.
bool vf_closes_sentence(vf_setting abbreviation, bool may_lead);

#endif
