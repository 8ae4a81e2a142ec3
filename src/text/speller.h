// Adds characters and phonemes to a spelling, and keeps count of those that have no symbol.
#ifndef VF_TEXT_SPELLER_H
#define VF_TEXT_SPELLER_H

#include "text/front_end.h"
#include "text/symbols.h"

// A failure sticks in `error`.
typedef struct {
    vf_symbols *symbols;
    int reserved; // ids below this are the model's own, such as its padding
    bool learns_characters, learns_phonemes;
    bool repairs;      // typographic punctuation
    bool drops_signs;  // and digits, as the originals do
    bool splits_ipa;   // a phoneme that the table lacks is read character by character
    bool hides_braces; // that are text, since they could pair with those around phonemes

    vf_spelling *spelling;
    vf_error *error;
} vf_speller;

// Each takes valid UTF-8.
void vf_spell_characters(const vf_speller *speller, const char *from, const char *to);
void vf_spell_phonemes(const vf_speller *speller, const char *phonemes); // parted by white space
void vf_spell_ipa(const vf_speller *speller, const char *words); // a symbol for each character
void vf_lose_characters(const vf_speller *speller, const char *from, const char *to);

#endif
