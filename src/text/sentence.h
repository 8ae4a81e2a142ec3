// Cuts running text, in any script, into pieces to be spoken one by one.
#pragma once

#include "base/common.h"

// A piece's end can be judged once this many bytes more than its longest length are in hand.
enum { VF_SENTENCE_LOOKAHEAD = 64 };

// The length, from 1 to `max_bytes`, of the first piece of a text that is not empty: its first
// sentence or paragraph, or as much of that as ends at a clause, a word or at least a character.
// It takes along the white space after it. `max_bytes` is 4 or more.
int vf_sentence_bytes(const char *text, int max_bytes);

// Whether the point at `point` in `text` marks a title, an initial or the like, and not an end.
bool vf_is_abbreviation_point(const char *text, const char *point);
