#include "text/numerals.h"

#include "base/numbers.h"
#include "text/characters.h"
#include "text/languages/language.h"

vf_numeral vf_numeral_at(const char *text) {
    return (vf_numeral){text, text + strspn(text, VF_DIGITS)};
}

int vf_numeral_value(vf_numeral n) {
    int value = 0;
    for (const char *c = n.from; c < n.to; c++)
        if (*c != ',')
            value = (int)vf_min(value * 10 + (*c - '0'), VF_LARGE_NUMBER);
    return value;
}

const char *vf_past_last_digit(const char *at, const char *characters) {
    const char *end = at + strspn(at, characters);
    while (end > at && !vf_is_digit(end[-1]))
        end--;
    return end;
}

static vf_speller in_english(vf_string_builder out) {
    return (vf_speller){out, &vf_english.numbers};
}

void vf_write_digits(vf_string_builder out, vf_numeral numeral) {
    vf_spell_out_digits(in_english(out), numeral);
}

void vf_write_cardinal(vf_string_builder out, vf_numeral numeral) {
    vf_spell_out(in_english(out), "american", numeral);
}

void vf_write_ordinal(vf_string_builder out, vf_numeral numeral) {
    vf_spell_out(in_english(out), "ordinal", numeral);
}

bool vf_is_read_in_halves(int value) {
    return value > 1000 && value < 3000 && value / 10 != 200;
}

void vf_write_year(vf_string_builder out, vf_numeral numeral) {
    if (vf_is_read_in_halves(vf_numeral_value(numeral)))
        vf_spell_out(in_english(out), "year", numeral);
    else
        vf_write_cardinal(out, numeral);
}

void vf_make_plural(vf_string_builder out) {
    vf_put_string(out, vf_remove_suffix(out, "y") ? "ies" : vf_last_char(out) == 'x' ? "es" : "s");
}
