#include "text/english.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "text/characters.h"
#include "text/numerals.h"

static const char *const abbreviations[][2] = {
    {"mrs", "misess"},   {"mr", "mister"},    {"dr", "doctor"},     {"st", "saint"},
    {"co", "company"},   {"jr", "junior"},    {"maj", "major"},     {"gen", "general"},
    {"drs", "doctors"},  {"rev", "reverend"}, {"lt", "lieutenant"}, {"hon", "honorable"},
    {"sgt", "sergeant"}, {"capt", "captain"}, {"esq", "esquire"},   {"ltd", "limited"},
    {"col", "colonel"},  {"ft", "fort"}};

const char *vf_abbreviated_word(const char *from, const char *to) {
    for (int i = 0; i < VF_COUNT(abbreviations); i++)
        if (vf_is_among_words(from, to, abbreviations[i][0]))
            return abbreviations[i][1];
    return NULL;
}

// Each step is given a place where a match may begin. It writes what it makes of the text there,
// and returns where it stopped.
typedef const char *step(vf_string_builder out, const char *at);

// The end of the last digit in a run of these characters.
static const char *past_last_digit(const char *at, const char *characters) {
    const char *end = at + strspn(at, characters);
    while (end > at && !vf_is_digit(end[-1]))
        end--;
    return end;
}

static void copy_without_commas(vf_string_builder out, const char *from, const char *to) {
    for (; from < to; from++)
        if (*from != ',')
            vf_put_range(out, from, from + 1);
}

static const char *remove_commas(vf_string_builder out, const char *at) {
    const char *end = past_last_digit(at, VF_DIGITS ",");
    copy_without_commas(out, at, end);
    return end;
}

static void write_amount(vf_string_builder out, vf_numeral amount, const char *unit) {
    copy_without_commas(out, amount.from + strspn(amount.from, "0,"), amount.to);
    vf_put_string(out, unit);
    vf_put_string(out, vf_numeral_value(amount) == 1 ? "" : "s");
}

static const char *expand_dollars(vf_string_builder out, const char *sign) {
    const char *at = sign + 1, *end = past_last_digit(at, VF_DIGITS ".,");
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

static void swap(vf_buffer *a, vf_buffer *b) {
    vf_buffer held = *a;
    *a = *b;
    *b = held;
}

static void apply(step *rewrite, const char *starts, vf_buffer *text, vf_string_builder out) {
    const char *at = vf_buffer_text(text);
    for (const char *match = NULL; (match = strpbrk(at, starts)); at = rewrite(out, match))
        vf_put_range(out, at, match);
    vf_put_string(out, at);
    swap(text, out.text);
}

static void expand_abbreviation(const char *const entry[2], vf_buffer *text,
                                vf_string_builder out) {
    const char *start = vf_buffer_text(text), *copied = start;
    int length = (int)strlen(entry[0]);
    for (const char *point = start; (point = strchr(point, '.')); point++) {
        if (point - start < length || vf_strncasecmp(point - length, entry[0], (size_t)length) != 0)
            continue;
        int before = vf_utf8_before(start, point - length);
        if (before != '_' && !vf_is_letter_or_digit(before)) {
            vf_put_range(out, copied, point - length);
            vf_put_string(out, entry[1]);
            copied = point + 1;
        }
    }
    vf_put_string(out, copied);
    swap(text, out.text);
}

void vf_expand_numbers(vf_buffer *text, vf_buffer *spare, vf_error *error) {
    apply(remove_commas, VF_DIGITS, text, vf_build_into(spare, error));
    apply(expand_dollars, "$", text, vf_build_into(spare, error));
    apply(expand_point, VF_DIGITS, text, vf_build_into(spare, error));
    apply(expand_number, VF_DIGITS, text, vf_build_into(spare, error));
}

void vf_expand_abbreviations(vf_buffer *text, vf_buffer *spare, vf_error *error) {
    for (int i = 0; i < VF_COUNT(abbreviations); i++)
        expand_abbreviation(abbreviations[i], text, vf_build_into(spare, error));
}
