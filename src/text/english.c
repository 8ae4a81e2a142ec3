#include "text/english.h"

#include "text/characters.h"
#include "text/numerals.h"

// Each step is given a place where a match may begin. It writes what it makes of the text there,
// and returns where it stopped.
typedef const char *step(vf_string_builder out, const char *at);

static void copy_without_commas(vf_string_builder out, const char *from, const char *to) {
    for (; from < to; from++)
        if (*from != ',')
            vf_put_range(out, from, from + 1);
}

static const char *remove_commas(vf_string_builder out, const char *at) {
    const char *end = vf_past_last_digit(at, VF_DIGITS ",");
    copy_without_commas(out, at, end);
    return end;
}

static void write_amount(vf_string_builder out, vf_numeral amount, const char *unit) {
    copy_without_commas(out, amount.from + strspn(amount.from, "0,"), amount.to);
    vf_put_string(out, unit);
    vf_put_string(out, vf_numeral_value(amount) == 1 ? "" : "s");
}

static const char *expand_dollars(vf_string_builder out, const char *sign) {
    const char *at = sign + 1, *end = vf_past_last_digit(at, VF_DIGITS ".,");
    const char *point = memchr(at, '.', (size_t)(end - at));
    vf_numeral dollars = {at, point ? point : end}, cents = {point ? point + 1 : end, end};
    if (at == end) {
        vf_put_string(out, "$");
    } else if (memchr(cents.from, '.', (size_t)(end - cents.from))) {
        vf_put_range(out, at, end);
        vf_put_string(out, " dollars");
    } else {
        bool has_dollars = vf_numeral_value(dollars), has_cents = vf_numeral_value(cents);
        if (has_dollars)
            write_amount(out, dollars, " dollar");
        if (has_dollars == has_cents)
            vf_put_string(out, has_cents ? ", " : "zero dollars");
        if (has_cents)
            write_amount(out, cents, " cent");
    }
    return end;
}

static const char *expand_point(vf_string_builder out, const char *at) {
    const char *point = vf_numeral_at(at).to;
    vf_put_range(out, at, point);
    if (point[0] != '.' || !vf_is_digit(point[1]))
        return point;
    const char *end = vf_numeral_at(point + 1).to;
    vf_put_string(out, " point ");
    vf_put_range(out, point + 1, end);
    return end;
}

static const char *expand_number(vf_string_builder out, const char *at) {
    vf_numeral n = vf_numeral_at(at);
    if (*n.to && vf_is_among_words(n.to, n.to + 2, "st nd rd th")) {
        vf_write_ordinal(out, n);
        return n.to + 2;
    }
    vf_write_year(out, n);
    return n.to;
}

static void apply(step *rewrite, const char *starts, vf_string_builder out, vf_buffer *spare) {
    const char *at = vf_set_aside(out.text, spare);
    for (const char *match = NULL; (match = strpbrk(at, starts)); at = rewrite(out, match))
        vf_put_range(out, at, match);
    vf_put_string(out, at);
}

void vf_expand_numbers(vf_buffer *text, vf_buffer *spare, vf_error *error) {
    vf_string_builder out = {text, error};
    apply(remove_commas, VF_DIGITS, out, spare);
    apply(expand_dollars, "$", out, spare);
    apply(expand_point, VF_DIGITS, out, spare);
    apply(expand_number, VF_DIGITS, out, spare);
}
