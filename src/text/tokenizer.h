// Byte-pair encoding (Sennrich, Haddow and Birch, 2016), from a tokenizer.json of Hugging Face's.
#pragma once

#include "text/encoder.h"
#include "text/string_builder.h"

typedef struct {
    int left, right, joined; // ids
    int rank;
} vf_merge;

// A zeroed one is empty. vf_tokenizer_free is due even after a failure.
typedef struct {
    VF_LIST(vf_merge) merges; // in order of their two ids
    VF_LIST(int) added;       // the ids of the tokens that are matched whole, before any splitting
    int space, unknown;       // ids; the latter may be VF_NO_SYMBOL
    bool splits_at_marks;     // no token joins a letter to a punctuation mark
    int64_t reading_bytes;    // a bound on what reading its file held
} vf_tokenizer;

// Fills an empty table of symbols with its vocabulary, and with `takes_added` its added_tokens. An
// id that no token has gets a name that no text gives.
bool vf_tokenizer_read(vf_tokenizer *tokenizer, const char *path, bool takes_added,
                       vf_symbols *symbols, vf_error *error);
void vf_tokenizer_free(vf_tokenizer *tokenizer);

// Takes cleaned text. A character that has no token is lost, and is given the unknown one only
// with `marks_unknown`.
void vf_tokenize(const vf_tokenizer *tokenizer, const vf_symbol_encoder *encoder, const char *text,
                 bool marks_unknown);

// Tortoise's trainer does this to a text first: it drops the quotes, and makes some marks plain.
void vf_write_plain_marks(vf_string_builder out, const char *text);
