// Whole numbers in English words. Each is given as text, in which commas are passed over.
#pragma once

#include "text/spell_out.h"

enum { VF_LARGE_NUMBER = 100000000 };

vf_numeral vf_numeral_at(const char *text); // a run of digits, which may be empty
int vf_numeral_value(vf_numeral numeral);   // no more than VF_LARGE_NUMBER
// The end of the last digit in a run of these characters.
const char *vf_past_last_digit(const char *at, const char *characters);

void vf_write_digits(vf_string_builder out, vf_numeral numeral); // zero four two

// From 10^36 on there are no names, and these write the digits.
void vf_write_cardinal(vf_string_builder out, vf_numeral numeral); // one hundred one
void vf_write_ordinal(vf_string_builder out, vf_numeral numeral);  // one hundred and first

// Whether a year of this number is read in two halves, as in nineteen oh five.
bool vf_is_read_in_halves(int value);
void vf_write_year(vf_string_builder out, vf_numeral numeral); // or else the cardinal

// Changes the number that was written last to its plural.
void vf_make_plural(vf_string_builder out);
