// Kinds of character, whatever the locale.
#pragma once

#include "base/common.h"

enum { VF_REPLACEMENT_CHARACTER = 0xFFFD };

static inline bool vf_is_digit(int c) {
    return c >= '0' && c <= '9';
}

static inline bool vf_is_ascii_upper(int c) {
    return c >= 'A' && c <= 'Z';
}

static inline bool vf_is_ascii_letter(int c) {
    return vf_is_ascii_upper(c) || (c >= 'a' && c <= 'z');
}

static inline bool vf_is_ascii_alphanumeric(int c) {
    return vf_is_ascii_letter(c) || vf_is_digit(c);
}

int vf_utf8_at(const char *text);
int vf_utf8_before(const char *start, const char *at); // 0 at the start

bool vf_is_among(int letter, const char *letters);
// Whether the text from `from` to `to` is, in any ASCII case, one of the space-separated `words`.
bool vf_is_among_words(const char *from, const char *to, const char *words);
// The same for a name such as en-us, whatever follows its hyphen.
bool vf_is_among_languages(const char *language, const char *names);

int vf_small_letter(int letter, bool has_dotless_i); // as Turkish does, whose I is the capital of ı

bool vf_is_white_space(int letter);
bool vf_is_control(int letter);
bool vf_is_combining(int letter);
bool vf_is_quote_or_bracket(int letter);
bool vf_is_unspaced(int letter); // of a script that puts no spaces between words

bool vf_is_word_character(int letter);     // a letter, a digit, or what modifies one
bool vf_joins_word(int letter);            // as \w does in the originals' patterns
bool vf_is_spoken_sign(int letter);        // such as % or £
bool vf_is_native_punctuation(int letter); // of another script or language, such as 。 or ¿

// What typographic punctuation is on a typewriter, or null.
const char *vf_ascii_punctuation(int letter);

// The end of the first character, with its combining marks.
const char *vf_past_character(const char *text);

// Whether the character is of a script that eSpeak NG does not read in that language.
// Given such a character, eSpeak NG would say its name in place of its sound. On the way it changes
// language, and version 1.51 may then fail to change back, or crash.
bool vf_is_foreign_to(const char *language, int letter);
