#include "text/english.h"

#include "base/numbers.h"
#include "base/words.h"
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
typedef const char *step(vf_pen pen, const char *at);

// The end of the last digit in a run of these characters.
static const char *past_last_digit(const char *at, const char *characters) {
    const char *end = at + strspn(at, characters);
    while (end > at && !vf_is_digit(end[-1]))
        end--;
    return end;
}

static void copy_without_commas(vf_pen pen, const char *from, const char *to) {
    for (; from < to; from++)
        if (*from != ',')
            vf_pen_copy(pen, from, from + 1);
}

static const char *remove_commas(vf_pen pen, const char *at) {
    const char *end = past_last_digit(at, VF_DIGITS ",");
    copy_without_commas(pen, at, end);
    return end;
}

static void write_amount(vf_pen pen, vf_numeral amount, const char *unit) {
    copy_without_commas(pen, amount.from + strspn(amount.from, "0,"), amount.to);
    vf_pen_write(pen, unit);
    vf_pen_write(pen, vf_numeral_value(amount) == 1 ? "" : "s");
}

static const char *expand_dollars(vf_pen pen, const char *sign) {
    const char *at = sign + 1, *end = past_last_digit(at, VF_DIGITS ".,");
    const char *point = memchr(at, '.', (size_t)(end - at));
    vf_numeral dollars = {at, point ? point : end}, cents = {point ? point + 1 : end, end};
    if (at == end) {
        vf_pen_write(pen, "$");
    } else if (memchr(cents.from, '.', (size_t)(end - cents.from))) {
        vf_pen_copy(pen, at, end);
        vf_pen_write(pen, " dollars");
    } else {
        bool has_dollars = vf_numeral_value(dollars), has_cents = vf_numeral_value(cents);
        if (has_dollars)
            write_amount(pen, dollars, " dollar");
        if (has_dollars == has_cents)
            vf_pen_write(pen, has_cents ? ", " : "zero dollars");
        if (has_cents)
            write_amount(pen, cents, " cent");
    }
    return end;
}

static const char *expand_point(vf_pen pen, const char *at) {
    const char *point = vf_numeral_at(at).to;
    vf_pen_copy(pen, at, point);
    if (point[0] != '.' || !vf_is_digit(point[1]))
        return point;
    const char *end = vf_numeral_at(point + 1).to;
    vf_pen_write(pen, " point ");
    vf_pen_copy(pen, point + 1, end);
    return end;
}

static const char *expand_number(vf_pen pen, const char *at) {
    vf_numeral n = vf_numeral_at(at);
    if (*n.to && vf_is_among_words(n.to, n.to + 2, "st nd rd th")) {
        vf_write_ordinal(pen, n);
        return n.to + 2;
    }
    vf_write_year(pen, n);
    return n.to;
}

static void swap(vf_buffer *a, vf_buffer *b) {
    vf_buffer held = *a;
    *a = *b;
    *b = held;
}

static void apply(step *rewrite, const char *starts, vf_buffer *text, vf_pen pen) {
    const char *at = vf_buffer_text(text);
    for (const char *match = NULL; (match = strpbrk(at, starts)); at = rewrite(pen, match))
        vf_pen_copy(pen, at, match);
    vf_pen_write(pen, at);
    swap(text, pen.text);
}

static void expand_abbreviation(const char *const entry[2], vf_buffer *text, vf_pen pen) {
    const char *start = vf_buffer_text(text), *copied = start;
    int length = (int)strlen(entry[0]);
    for (const char *point = start; (point = strchr(point, '.')); point++) {
        if (point - start < length || !vf_starts_with(point - length, entry[0]))
            continue;
        int before = vf_letter_before(start, point - length);
        if (before != '_' && !vf_is_letter_or_digit(before)) {
            vf_pen_copy(pen, copied, point - length);
            vf_pen_write(pen, entry[1]);
            copied = point + 1;
        }
    }
    vf_pen_write(pen, copied);
    swap(text, pen.text);
}

void vf_expand_as_original(vf_buffer *text, vf_buffer *spare, vf_error *error) {
    apply(remove_commas, VF_DIGITS, text, vf_pen_afresh(spare, error));
    apply(expand_dollars, "$", text, vf_pen_afresh(spare, error));
    apply(expand_point, VF_DIGITS, text, vf_pen_afresh(spare, error));
    apply(expand_number, VF_DIGITS, text, vf_pen_afresh(spare, error));
    for (int i = 0; i < VF_COUNT(abbreviations); i++)
        expand_abbreviation(abbreviations[i], text, vf_pen_afresh(spare, error));
}
