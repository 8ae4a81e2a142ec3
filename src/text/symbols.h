// A voice's table of symbols. A character is named by itself, and a phoneme has an @ before it.
#ifndef VF_TEXT_SYMBOLS_H
#define VF_TEXT_SYMBOLS_H

#include "base/memory.h"

enum {
    VF_NO_SYMBOL = -1,
    VF_PUNCTUATION_SYMBOLS = 12, // the originals' first: padding, punctuation and the space
    VF_LONGEST_PHONEME_BYTES = 32
};

// A zeroed one is empty.
typedef struct {
    VF_LIST(char *) names; // by id
    VF_LIST(int) sorted;   // the ids, by name
} vf_symbols;

// These fill an empty table: with the originals' first `count`, or with a voice's own.
bool vf_symbols_take_original(vf_symbols *symbols, int count, vf_error *error);
bool vf_symbols_take(vf_symbols *symbols, const char *const *names, int count, vf_error *error);
void vf_symbols_keep(vf_symbols *symbols, int count); // only the first so many
void vf_symbols_free(vf_symbols *symbols);

// Whether it is short and can be shown between braces.
bool vf_may_name_phoneme(const char *from, const char *to);

// An id, or VF_NO_SYMBOL. One that `may_join` is added if it is new and there is room.
int vf_character_id(vf_symbols *symbols, int letter, bool may_join, vf_error *error);
int vf_phoneme_id(vf_symbols *symbols, const char *from, const char *to, bool may_join,
                  vf_error *error);

// What it holds, or would hold with `more` symbols.
int64_t vf_symbols_bytes(const vf_symbols *symbols, int more);

#endif
