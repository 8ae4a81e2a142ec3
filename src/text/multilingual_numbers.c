// As in the original, each kind of number is a pass over the whole text, from the most particular
// kind to the plain run of digits.
#include "text/multilingual_numbers.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "text/characters.h"
#include "text/numerals.h"
#include "text/thousands.h"

#define AMOUNT_CHARACTERS VF_DIGITS ".,"

typedef struct {
    const char *sign, *units, *cents;
} currency;

typedef struct {
    const vf_language *language;
    vf_speller speller;
    const char *text; // as the pass found it
    currency currency;
    bool has_failed; // the original would have, on an amount
} pass;

// Each is given a place where a match may begin. It writes what it makes of the text there, and
// returns where it stopped.
typedef const char *step(pass *p, const char *at);

typedef struct {
    vf_numeral whole, places; // the latter without zeros at its end
    const char *end;
} decimal;

static const char *copy(const pass *p, const char *from, const char *to) {
    vf_put_range(p->speller.out, from, to);
    return to;
}

static int written(const pass *p) {
    return p->speller.out.text->count;
}

static void spell(const pass *p, const char *set, vf_numeral numeral) {
    vf_spell_out(p->speller, set, numeral);
}

static int64_t digits_in(vf_numeral n) {
    return n.to - n.from;
}

static decimal decimal_at(const char *at) {
    decimal d = {.whole = vf_numeral_at(at)};
    bool has_point = vf_is_among(*d.whole.to, ".,") && vf_is_digit(d.whole.to[1]);
    d.places = vf_numeral_at(d.whole.to + has_point);
    d.end = d.places.to;
    while (digits_in(d.places) && d.places.to[-1] == '0')
        d.places.to--;
    return d;
}

static vf_numeral first_two_places(decimal d, char digits[2]) {
    for (int i = 0; i < 2; i++)
        digits[i] = i < digits_in(d.places) ? d.places.from[i] : '0';
    return (vf_numeral){digits, digits + 2};
}

// num2words' Arabic cuts a number after two places, and does not say a part that is 0.
static void write_hundredths(const pass *p, decimal d, const char *whole, const char *joint,
                             const char *hundredths) {
    char digits[2];
    vf_numeral part = first_two_places(d, digits);
    bool is_zero = !vf_numeral_value(d.whole) && !digits_in(d.places);
    spell(p, is_zero ? "cardinal" : whole, d.whole);
    if (vf_numeral_value(part)) {
        vf_put_string(p->speller.out, joint);
        spell(p, hundredths, part);
    }
}

// ---- Amounts

// To whole cents, as the original does: half up, from the nearest double.
static decimal rounded(decimal d, vf_phrase *room) {
    double digits = 0, divisor = 1;
    for (const char *c = d.whole.from; c < d.places.to; c++) {
        digits = vf_is_digit(*c) ? 10 * digits + (*c - '0') : digits;
        divisor *= c >= d.places.from ? 10 : 1;
    }
    double value = digits / divisor, below = floor(100 * value);
    int64_t cents = (int64_t)below + (fma(100, value, -below - 0.5) >= 0);
    snprintf(room->text, sizeof room->text, "%" PRId64 ".%02d", cents / 100, (int)(cents % 100));
    return decimal_at(room->text);
}

// The original says the cents of a whole amount too, and then cuts its words at their last joint.
// In Portuguese, which has left the cents out already, that joint may lie within the number.
static void cut_at_last_joint(const pass *p, int start) {
    const char *text = vf_buffer_text(p->speller.out.text), *last = NULL;
    for (const char *at = text + start; (at = strstr(at, p->language->before_cents)); at++)
        last = at;
    if (last)
        vf_buffer_resize(p->speller.out.text, last - text, p->speller.out.error);
}

static void write_units_and_cents(const pass *p, decimal d) {
    bool is_whole = !digits_in(d.places);
    vf_phrase room;
    char digits[2];
    int start = written(p);
    d = digits_in(d.places) > 2 ? rounded(d, &room) : d;
    spell(p, p->currency.units, d.whole);
    if (is_whole && !p->speller.keeps_mistakes)
        return;
    vf_put_string(p->speller.out, p->language->before_cents);
    int before_cents = written(p);
    spell(p, p->currency.cents, first_two_places(d, digits));
    if (written(p) == before_cents)
        vf_remove_suffix(p->speller.out, p->language->before_cents);
    if (is_whole)
        cut_at_last_joint(p, start);
}

static void write_amount(pass *p, const char *from, const char *to) {
    enum { DIGITS_OF_A_DOUBLE = 15 };
    decimal d = decimal_at(from);
    bool as_original = p->speller.keeps_mistakes;
    const char *unread = p->language->unread_currencies;
    p->has_failed |= as_original && (d.end != to || (unread && strstr(unread, p->currency.sign)));
    bool is_in_cents =
        digits_in(d.places) <= 2 ||
        (as_original && digits_in(d.whole) + digits_in(d.places) <= DIGITS_OF_A_DOUBLE);
    if (d.end != to || !is_in_cents) {
        copy(p, from, to); // for the passes that follow, with its sign where that is spoken
        vf_put_string(p->speller.out, p->currency.sign);
    } else if (as_original && p->language->decimals == VF_AS_HUNDREDTHS) {
        write_hundredths(p, d, p->currency.units, p->language->before_cents, p->currency.cents);
    } else {
        write_units_and_cents(p, d);
    }
}

// The original allows no space between a sign and its number.
static const char *past_gap(const pass *p, const char *at) {
    if (!p->speller.keeps_mistakes && vf_is_among(vf_utf8_at(at), VF_SPACES_IN_NUMBERS))
        vf_utf8_next(&at);
    return at;
}

static const char *expand_amount(pass *p, const char *at) {
    const char *sign = p->currency.sign;
    bool has_sign = vf_starts_with(at, sign);
    const char *from = has_sign ? past_gap(p, at + strlen(sign)) : at;
    const char *run_end = from + strspn(from, AMOUNT_CHARACTERS);
    const char *to = vf_past_last_digit(from, AMOUNT_CHARACTERS);
    bool is_punctuation = !has_sign && !p->speller.keeps_mistakes && !vf_is_digit(*at) &&
                          at > p->text && !vf_is_white_space(vf_utf8_before(p->text, at));
    if (to == from || is_punctuation)
        return copy(p, at, has_sign || run_end == at ? at + 1 : at + strspn(at, ".,"));
    const char *after = past_gap(p, to);
    bool is_followed =
        vf_starts_with(after, sign) && (after == to || !vf_is_digit(after[strlen(sign)]));
    if (!has_sign && !is_followed)
        return copy(p, at, run_end);
    write_amount(p, from, to);
    return has_sign ? to : after + strlen(sign);
}

// ---- Decimals

static void write_places(const pass *p, vf_numeral places) {
    const vf_language *language = p->language;
    if (language->decimals == VF_AS_FRACTION && digits_in(places) <= language->most_places) {
        vf_spell_out_fraction(p->speller, "fraction", places);
        return;
    }
    if (language->decimals != VF_AS_NUMBER) {
        vf_spell_out_digits(p->speller, places);
        return;
    }
    // Zeros are read singly, and num2words reads a lone one twice.
    const char *last = places.to - !p->speller.keeps_mistakes;
    for (; places.from < last && *places.from == '0'; places.from++) {
        spell(p, "cardinal", (vf_numeral){0});
        vf_put_char(p->speller.out, ' ');
    }
    spell(p, "cardinal", places);
}

static const char *expand_decimal(pass *p, const char *at) {
    decimal d = decimal_at(at);
    int start = written(p);
    if (d.end == d.whole.to)
        return copy(p, at, d.end);
    if (p->speller.keeps_mistakes && p->language->decimals == VF_AS_HUNDREDTHS) {
        write_hundredths(p, d, "whole", vf_numeral_value(d.whole) ? " , " : ", ", "hundredths");
    } else if (!digits_in(d.places) && !p->language->says_zero_decimals) {
        spell(p, "cardinal", d.whole);
    } else {
        spell(p, "whole", d.whole);
        vf_put_char(p->speller.out, ' ');
        write_places(p, (vf_numeral){d.places.from, d.places.to + !digits_in(d.places)});
        if (p->language->numbers.respell) // num2words does so again, over both parts
            p->language->numbers.respell(p->speller.out, start);
    }
    return d.end;
}

// ---- Ordinals and cardinals

static bool is_ordinal_point(const pass *p, vf_numeral n) {
    enum { DIGITS_OF_A_YEAR = 4 };
    const char *rest = n.to + 1;
    if (p->language->spaces_ordinal_point && *rest && !vf_is_white_space(vf_utf8_at(rest)))
        return false;
    while (vf_is_white_space(vf_utf8_at(rest)))
        vf_utf8_next(&rest);
    return p->speller.keeps_mistakes || (*rest && digits_in(n) < DIGITS_OF_A_YEAR);
}

// The original also finds an ending of one letter at the start of a word, as in "5euros".
static bool begins_word(const char *ending, const char *end) {
    return vf_past_character(ending) == end && vf_is_ascii_letter(*ending) &&
           vf_is_letter_or_digit(vf_utf8_at(end)) &&
           vf_is_letter_or_digit(vf_utf8_at(vf_past_character(end)));
}

// Null if the number has none.
static const char *past_ordinal_ending(const pass *p, vf_numeral n) {
    for (const char *ending = p->language->ordinal_endings; *ending;) {
        size_t bytes = strcspn(ending, " ");
        if (strncmp(n.to, ending, bytes) == 0) {
            bool counts = *ending == '.'
                              ? is_ordinal_point(p, n)
                              : p->speller.keeps_mistakes || !begins_word(n.to, n.to + bytes);
            return counts ? n.to + bytes : NULL;
        }
        ending += bytes + (ending[bytes] == ' ');
    }
    return NULL;
}

static const char *expand_whole_number(pass *p, const char *at) {
    vf_numeral n = vf_numeral_at(at);
    const char *end = past_ordinal_ending(p, n);
    spell(p, end ? "ordinal" : "cardinal", n);
    return end ? end : n.to;
}

// ---- The passes

static void run(pass *p, step *rewrite, const char *starts, vf_buffer *spare) {
    const char *at = p->text = vf_set_aside(p->speller.out.text, spare);
    for (const char *match = NULL; (match = strpbrk(at, starts)); at = rewrite(p, match))
        copy(p, at, match);
    vf_put_string(p->speller.out, at);
}

// One amount that the original cannot read leaves it with none in that currency or a later one.
static void expand_amounts(pass *p, vf_buffer *spare) {
    static const currency currencies[] = {
        {"£", "pounds", "pence"}, {"$", "dollars", "cents"}, {"€", "euros", "euro_cents"}};
    for (int i = 0; i < VF_COUNT(currencies) && !p->has_failed; i++) {
        p->currency = currencies[i];
        run(p, expand_amount, AMOUNT_CHARACTERS "£$€", spare);
    }
    if (p->has_failed)
        vf_buffer_set(p->speller.out.text, p->text, p->speller.out.error);
}

void vf_expand_multilingual_numbers(const vf_language *language, bool keeps_mistakes,
                                    vf_buffer *text, vf_buffer *spare, vf_error *error) {
    keeps_mistakes &= !language->has_unread_numbers;
    pass p = {language, {{text, error}, &language->numbers, keeps_mistakes}};
    vf_write_without_separators(p.speller.out, vf_set_aside(text, spare), language->separators,
                                keeps_mistakes);
    expand_amounts(&p, spare);
    if (!(keeps_mistakes && language->has_unread_decimals))
        run(&p, expand_decimal, VF_DIGITS, spare);
    run(&p, expand_whole_number, VF_DIGITS, spare);
}
