// What the rules of the corrected reading share. A rule is given a place in the text. If it applies
// there it writes its words and returns where it stopped; if not, it returns null.
#ifndef VF_TEXT_NARRATOR_H
#define VF_TEXT_NARRATOR_H

#include "text/characters.h"
#include "text/context.h"
#include "text/pen.h"

typedef struct {
    vf_pen pen;
    const char *start;
    bool is_continued;
    const char *mistake;
} vf_narrator;

// The pen, after a space if it would otherwise run on from a word.
static inline vf_pen vf_new_word(vf_narrator *r) {
    if (vf_is_ascii_alphanumeric(vf_pen_last(r->pen)))
        vf_pen_put(r->pen, ' ');
    return r->pen;
}

static inline void vf_narrate(vf_narrator *r, const char *words) {
    vf_pen_write(vf_new_word(r), words);
}

// Notes that the originals go wrong here.
static inline void vf_correct(vf_narrator *r, const char *mistake) {
    r->mistake = r->mistake ? r->mistake : mistake;
}

static inline vf_setting vf_setting_of(const vf_narrator *r, const char *from, const char *to) {
    return (vf_setting){r->start, from, to, r->is_continued};
}

// The byte `back` places before `at`, or 0.
static inline char vf_byte_before(const vf_narrator *r, const char *at, int back) {
    return at - r->start >= back ? at[-back] : 0;
}

static inline const char *vf_before_space(const vf_narrator *r, const char *at) {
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
const char *vf_narrate_figures(vf_narrator *r, const char *at);

#endif
