// What the rules of text normalisation share. A rule is given a place in the text. If it applies
// there it writes its words and returns where it stopped; if not, it returns null.
#pragma once

#include "text/characters.h"
#include "text/context.h"
#include "text/string_builder.h"

typedef struct {
    vf_string_builder out;
    const char *start;
    bool is_continued;
    const char *mistake;
} vf_normaliser;

// The builder, after a space if it would otherwise run on from a word.
static inline vf_string_builder vf_new_word(vf_normaliser *r) {
    if (vf_is_ascii_alphanumeric(vf_last_char(r->out)))
        vf_put_char(r->out, ' ');
    return r->out;
}

static inline void vf_put_words(vf_normaliser *r, const char *words) {
    vf_put_string(vf_new_word(r), words);
}

// Notes that the originals go wrong here.
static inline void vf_correct(vf_normaliser *r, const char *mistake) {
    r->mistake = r->mistake ? r->mistake : mistake;
}

static inline vf_word_context vf_context_of(const vf_normaliser *r, const char *from,
                                            const char *to) {
    return (vf_word_context){r->start, from, to, r->is_continued};
}

// The byte `back` places before `at`, or 0.
static inline char vf_byte_before(const vf_normaliser *r, const char *at, int back) {
    return at - r->start >= back ? at[-back] : 0;
}

static inline const char *vf_before_space(const vf_normaliser *r, const char *at) {
    return at - (vf_byte_before(r, at, 1) == ' ');
}

static inline const char *vf_past_letters(const char *at) {
    while (vf_is_ascii_letter(*at))
        at++;
    return at;
}

// The end of the letters at `at` if they are one of `words`, or null.
static inline const char *vf_past_word(const char *at, const char *words) {
    const char *end = vf_past_letters(at);
    return vf_is_among_words(at, end, words) ? end : NULL;
}

// The rule for all that begins with a digit, a decimal point or a currency's sign.
const char *vf_normalise_number(vf_normaliser *r, const char *at);
