// What the multilingual cleaner knows of a language. The words are those of XTTS's cleaner and of
// the library num2words, slips of grammar included, since published weights were trained on them.
#pragma once

#include "text/spell_out.h"

typedef struct {
    const char *written, *spoken;
} vf_abbreviation;

// How the digits after a decimal point are read.
typedef enum {
    VF_AS_DIGITS,    // three point one four
    VF_AS_NUMBER,    // three point fourteen
    VF_AS_FRACTION,  // three and fourteen hundredths, by the set "fraction"
    VF_AS_HUNDREDTHS // as digits, though num2words reads just two places, as the set "hundredths"
} vf_decimal_style;

#define VF_SIGNS "&@%#$£°€"
enum { VF_SIGN_COUNT = 8 };

typedef struct {
    const char *code;
    int character_limit;                  // of a text that XTTS speaks well at once
    const vf_abbreviation *abbreviations; // up to an empty one
    bool abbreviates_without_stop;
    const char *signs[VF_SIGN_COUNT]; // the original has no word for the last

    // Its sets are "cardinal", "ordinal", "whole" for what precedes a decimal point and that point,
    // and for amounts "pounds", "pence", "dollars", "cents", "euros" and "euro_cents".
    vf_number_grammar numbers;
    const char *separators;      // of thousands; the original knows only the first
    const char *ordinal_endings; // with spaces between; the first that matches counts
    bool spaces_ordinal_point;   // a point marks an ordinal only if no word touches it
    vf_decimal_style decimals;
    int most_places;         // that VF_AS_FRACTION has names for
    bool says_zero_decimals; // as in 2.0
    const char *before_cents;

    // What the original cannot read. Each may be null or false.
    const char *unread_currencies;
    bool has_unread_decimals, has_unread_numbers;
} vf_language;

extern const vf_language vf_arabic, vf_czech, vf_dutch, vf_english, vf_french, vf_german, vf_hindi,
    vf_hungarian, vf_italian, vf_polish, vf_portuguese, vf_russian, vf_spanish, vf_turkish;
