// Spells out whole numbers by rules, in a small form of the notation of Unicode's CLDR (its
// "rule-based number formats").
//
// A set is a list of rules with semicolons between them. A rule is "BASE: TEXT", or a text alone
// for the base after the last, and it holds up to the next base. From base 10 on, it divides its
// number by the largest power of 10 that fits, from base 1000 on by that of 1000, and with
// "BASE/RADIX" by that of the radix. In a text:
//
//   {<set} {>set} {=set}  the quotient, the remainder or the number, by that set or else this one
//   {^set}                the text that the set has for the divisor's exponent, as if it stood here
//   {#}                   the number, digit by digit
//   [a|b]                 a if there is a remainder, and b, if given, if there is none
//   (a|b|c)               the plural form that the quotient takes
//   !(a|b)                a, or the mistake b that the library num2words makes in its place
//   {~set} {*set}         respell what this rule has written. Such a set lists pairs "old=new": ~
//                         changes the first that is an ending, and * all of them everywhere
//   {@}                   respells it by the grammar's own function
//   '                     at the start, keeps the spaces that follow
#pragma once

#include "text/string_builder.h"

// A number as text, in which commas are passed over.
typedef struct {
    const char *from, *to;
} vf_numeral;

// A longer number is read digit by digit, and only the last digit by the set that was asked for.
enum { VF_MAX_SPELLED_DIGITS = 36 };

typedef struct {
    const char *name, *rules;
} vf_rule_set;

typedef enum {
    VF_ONE_OTHER,
    VF_ONE_FEW_MANY,     // few are 2 to 4, 22 to 24, and so on
    VF_ENDS_ONE_FEW_MANY // and 21, 31 and so on count as one
} vf_plural_forms;

typedef struct {
    const vf_rule_set *sets; // up to one without a name; "cardinal" gives the digits their names
    vf_plural_forms plurals;
    void (*respell)(vf_string_builder out, int start); // what no rule can say; may be null
} vf_number_grammar;

typedef struct {
    vf_string_builder out;
    const vf_number_grammar *grammar;
    bool keeps_mistakes;
} vf_speller;

void vf_spell_out(vf_speller speller, const char *set, vf_numeral numeral);
// The same for the digits after a decimal point, whose count is the exponent for {^set}.
void vf_spell_out_fraction(vf_speller speller, const char *set, vf_numeral digits);
void vf_spell_out_digits(vf_speller speller, vf_numeral numeral); // zero four two
