// A voice's table of symbols. A character is named by itself, and a phoneme has an @ before it.
#pragma once

#include "base/buffer.h"
#include "text/settings.h"

enum { VF_NO_SYMBOL = -1, VF_ARPABET_SYMBOLS = 84, VF_MAX_PHONEME_BYTES = 32 };

// A zeroed one is empty.
typedef struct {
    VF_LIST(char *) names; // by id
    VF_LIST(int) sorted;   // the ids, by name
} vf_symbols;

// Fills an empty table: with a voice's own, or else the original's, of which a language takes no
// letter or phoneme.
bool vf_symbols_take(vf_symbols *symbols, const vf_text_settings *settings, vf_error *error);
void vf_symbols_keep(vf_symbols *symbols, int count); // only the first so many
void vf_symbols_free(vf_symbols *symbols);

// Whether it is short and can be shown between braces.
bool vf_may_name_phoneme(const char *from, const char *to);

int vf_symbol_named(const vf_symbols *symbols, const char *name); // or VF_NO_SYMBOL

// An id, or VF_NO_SYMBOL. One that `may_join` is added if it is new and there is room.
int vf_character_id(vf_symbols *symbols, int letter, bool may_join, vf_error *error);
int vf_phoneme_id(vf_symbols *symbols, const char *from, const char *to, bool may_join,
                  vf_error *error);

// What it holds, or would hold with `more` symbols.
int64_t vf_symbols_bytes(const vf_symbols *symbols, int more);
