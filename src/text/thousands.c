#include "text/thousands.h"

#include "text/characters.h"

#include <utf8proc.h>

static bool is_any_digit(int letter) {
    return utf8proc_category(letter) == UTF8PROC_CATEGORY_ND;
}

// Null unless there are as many.
static const char *past_digits(const char *at, int count) {
    while (count--)
        if (!is_any_digit(vf_utf8_next(&at)))
            return NULL;
    return at;
}

// ---- The original's way

// Past the decimals if they end a word, or else here if that does; or null.
static const char *end_of_word(const char *at, char point) {
    const char *end = *at == point ? past_digits(at + 1, 1) : NULL;
    while (end && past_digits(end, 1))
        vf_utf8_next(&end);
    if (end && !vf_joins_word(vf_utf8_at(end)))
        return end;
    return vf_joins_word(vf_utf8_at(at)) ? NULL : at;
}

// Its pattern leaves the point unescaped, so that any character may stand before a group.
static const char *past_loose_group(const char *at, char separator) {
    int letter = vf_utf8_next(&at);
    bool separates = separator == '.' ? letter && letter != '\n' : letter == separator;
    return separates ? past_digits(at, 3) : NULL;
}

static const char *past_loose_number(const char *start, char separator) {
    const char *longest = NULL;
    for (int first = 3; first > 0 && !longest; first--)
        for (const char *at = past_digits(start, first); at; at = past_loose_group(at, separator)) {
            const char *end = end_of_word(at, separator == '.' ? ',' : '.');
            longest = end ? end : longest;
        }
    return longest;
}

// ---- The corrected way

static size_t digits_at(const char *at) {
    return strspn(at, VF_DIGITS);
}

// A comma or a point that comes twice is no decimal point, in any language. Groups of two digits,
// as in India's 1,00,000, may come before the last.
static const char *past_grouped_number(const char *start, const char *separators, int *separator) {
    const char *at = start + digits_at(start), *end = NULL;
    *separator = vf_utf8_at(at);
    if (at == start || at - start > 3 || *start == '0')
        return NULL;
    bool is_usual = vf_is_among(*separator, separators) || vf_is_among(*separator, VF_FIXED_SPACES);
    for (int groups = 1; *at && vf_utf8_next(&at) == *separator; groups++) {
        size_t digits = digits_at(at);
        if (digits != 3 && !(digits == 2 && *separator == ',' && !end && at - start < 16))
            break;
        at += digits;
        end = digits == 3 && (is_usual || groups > 1) ? at : end;
        if (!is_usual && !vf_is_among(*separator, ".,"))
            return NULL;
    }
    return end;
}

static bool continues_number(const char *text, const char *at) {
    at -= at > text && vf_is_among(at[-1], ".,");
    return at > text && vf_is_digit(at[-1]);
}

void vf_write_without_separators(vf_string_builder out, const char *text, const char *separators,
                                 bool keeps_mistakes) {
    for (const char *at = text; *at;) {
        int separator = vf_utf8_at(separators);
        const char *end = NULL;
        if (keeps_mistakes && !vf_joins_word(vf_utf8_before(text, at)))
            end = past_loose_number(at, *separators);
        else if (!keeps_mistakes && !continues_number(text, at))
            end = past_grouped_number(at, separators, &separator);
        do {
            int letter = vf_utf8_next(&at);
            if (!end || letter != separator)
                vf_put_char(out, letter);
        } while (end && at < end);
    }
}
