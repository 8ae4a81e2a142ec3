// The parts of a text that no cut may divide: words, with the punctuation that belongs to them.
#pragma once

#include "prepare/split/request.h"

// What separates a token from the next, from the worst place for a cut to the best.
typedef enum {
    VF_BREAK_NONE,
    VF_BREAK_WEAK, // between characters, or after a word that leans on the next
    VF_BREAK_SPACE,
    VF_BREAK_CAPITAL, // a space before a capital, or before punctuation that opens
    VF_BREAK_CLAUSE,
    VF_BREAK_SENTENCE,
    VF_BREAK_KINDS
} vf_break;

typedef struct {
    vf_words words;
    vf_break after;
} vf_token;

typedef VF_LIST(vf_token) vf_tokens;

// Fills an empty list. In scripts without spaces, each character is a token.
bool vf_tokens_find(const char *text, vf_words words, vf_tokens *tokens, vf_error *error);

vf_words vf_words_trimmed(const char *text, int first, int end); // of spaces
