// One pass over the text. The rules here are for signs and abbreviations; numbers.c has the rest.
#include "text/corrected.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "text/abbreviations.h"
#include "text/normaliser.h"

#define DROPPED_SIGN "a sign left unspoken"

// Whether the last word said is the number one, by itself.
static bool follows_one(const vf_normaliser *r, const char *at) {
    at = vf_before_space(r, at);
    return vf_byte_before(r, at, 1) == '1' &&
           !vf_is_among(vf_byte_before(r, at, 2), VF_DIGITS ".,/");
}

static bool follows_number(const vf_normaliser *r, const char *at) {
    return vf_is_digit(vf_byte_before(r, vf_before_space(r, at), 1));
}

static const char *read_degrees(vf_normaliser *r, const char *at) {
    const char *end = at;
    int sign = vf_utf8_next(&end);
    if (!vf_is_among(sign, "°℃℉"))
        return NULL;
    vf_correct(r, "a degree sign read as deg");
    vf_put_words(r, follows_one(r, at) ? "degree" : "degrees");
    const char *scale = end + (*end == ' ');
    if (vf_is_among(sign, "℃℉")) {
        vf_put_words(r, vf_is_among(sign, "℃") ? "celsius" : "fahrenheit");
    } else if (vf_past_word(scale, "c f")) {
        vf_put_words(r, vf_is_among(*scale, "cC") ? "celsius" : "fahrenheit");
        end = scale + 1;
    }
    return end;
}

static bool is_minus(const vf_normaliser *r, const char *at) {
    char before = vf_byte_before(r, at, 1);
    if (follows_number(r, at)) { // a range, unless it is in an equation
        const char *after = at + 1 + (at[1] == ' ');
        after += strspn(after, VF_DIGITS ".");
        return after[*after == ' '] == '=';
    }
    const char *figures = at + 1;
    if (vf_is_among(vf_utf8_at(figures), ".$£€¥"))
        vf_utf8_next(&figures);
    return vf_is_digit(*figures) && (!before || vf_is_among(before, " ([\"=/"));
}

// The words for a sign whose meaning depends on its neighbours, or null.
static const char *words_in_place(const vf_normaliser *r, const char *at) {
    char before = vf_byte_before(r, at, 1);
    bool precedes_number = vf_is_digit(at[1 + (at[1] == ' ')]);
    switch (*at) {
    case '-':
        return is_minus(r, at) ? "minus" : NULL;
    case '#':
        return precedes_number ? "number" : vf_is_among(before, "ABCDEFG") ? "sharp" : "hash";
    case ':':
        return vf_is_digit(before) && vf_is_digit(at[1]) ? "to" : NULL;
    case '/':
        return vf_past_word(at + 1, "second minute hour day night week month year") ? "per" : NULL;
    case '*':
        return follows_number(r, at) && precedes_number ? "times" : NULL;
    case '<':
        return before != '<' && precedes_number ? "less than" : NULL;
    case '>':
        return before != '>' && precedes_number ? "greater than" : NULL;
    default:
        return NULL;
    }
}

static const char *read_sign(vf_normaliser *r, const char *at) {
    static const char *const signs[][2] = {
        {"%", "percent"},    {"&", "and"},           {"+", "plus"},          {"=", "equals"},
        {"@", "at"},         {"−", "minus"},         {"±", "plus or minus"}, {"×", "times"},
        {"÷", "divided by"}, {"²", "squared"},       {"³", "cubed"},         {"§", "section"},
        {"‰", "per mille"},  {"≈", "approximately"}, {"≠", "is not"},        {"≤", "at most"},
        {"≥", "at least"}};
    const char *words = words_in_place(r, at);
    for (int i = 0; !words && i < VF_COUNT(signs); i++)
        if (vf_starts_with(at, signs[i][0]))
            words = signs[i][1];
    if (!words)
        return NULL;
    vf_correct(r, DROPPED_SIGN);
    vf_put_words(r, words);
    vf_utf8_next(&at);
    return at;
}

// Marks that would join what should be apart, or be heard where they should not.
static const char *read_joint(vf_normaliser *r, const char *at) {
    char before = vf_byte_before(r, at, 1);
    if (*at == ',' && vf_is_digit(before) && vf_is_digit(at[1])) {
        vf_correct(r, "a list read as one number");
        vf_put_string(r->out, ", ");
    } else if (*at == '/' && vf_is_ascii_alphanumeric(before) && vf_is_ascii_alphanumeric(at[1])) {
        vf_correct(r, DROPPED_SIGN);
        vf_put_string(r->out, " ");
    } else if (*at != '\'' || vf_is_ascii_alphanumeric(before) || !vf_is_digit(at[1]) ||
               at[2] != '0' || !vf_past_word(at + 3, "s")) { // not as in '80s
        return NULL;
    }
    return at + 1;
}

// What St., Dr. or ft. means here, if not what the originals take it for.
static const char *other_meaning(const vf_normaliser *r, vf_word_context s) {
    if (vf_past_word(s.from, "st") && vf_means_street(s))
        return "street";
    if (vf_past_word(s.from, "dr") && vf_means_drive(s))
        return "drive";
    if (vf_past_word(s.from, "ft") && vf_means_feet(s))
        return follows_one(r, s.from) || vf_byte_before(r, s.from, 1) == '-' ? "foot" : "feet";
    return NULL;
}

static const char *read_abbreviation(vf_normaliser *r, const char *at, const char *end) {
    bool has_point = *end == '.', is_measure = follows_number(r, at) && vf_past_word(at, "ft");
    const char *expansion = has_point || is_measure ? vf_abbreviated_word(at, end) : NULL;
    if (!expansion || (!is_measure && vf_is_among(vf_byte_before(r, at, 1), VF_DIGITS "_'")))
        return NULL;
    vf_word_context s = vf_context_of(r, at, end + has_point);
    const char *other = other_meaning(r, s);
    if (!other && !has_point)
        return NULL;
    if (other && has_point)
        vf_correct(r, "an abbreviation taken for another");
    vf_put_words(r, other ? other : expansion);
    // A title is followed by its name, whatever that looks like.
    bool is_title = !other && !vf_past_word(at, "co jr esq ltd");
    bool has_name = is_title && vf_is_ascii_letter(s.to[*s.to == ' ']);
    if (has_point && !has_name && vf_closes_sentence(s, !other)) {
        vf_correct(r, "a full stop lost");
        vf_put_char(r->out, '.');
    }
    return s.to;
}

static const char *read_word(vf_normaliser *r, const char *at) {
    const char *end = vf_past_letters(at);
    if (vf_is_digit(vf_byte_before(r, at, 1)) || vf_is_digit(*end))
        vf_correct(r, "digits run into letters");
    const char *past = read_abbreviation(r, at, end);
    if (past)
        return past;
    vf_put_range(vf_new_word(r), at, end);
    return end;
}

const char *vf_write_corrected(vf_string_builder out, const char *text, bool is_continued) {
    static const char *(*const rules[])(vf_normaliser *, const char *) = {
        vf_normalise_number, read_degrees, read_sign, read_joint};
    vf_normaliser r = {out, text, is_continued};
    for (const char *at = text, *end = NULL; *at; at = end) {
        end = vf_is_ascii_letter(*at) ? read_word(&r, at) : NULL;
        for (int i = 0; !end && *at != ' ' && i < VF_COUNT(rules); i++)
            end = rules[i](&r, at);
        if (!end) {
            end = at;
            vf_put_char(out, vf_utf8_next(&end));
        }
    }
    return r.mistake;
}
