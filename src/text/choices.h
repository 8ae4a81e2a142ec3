// Ids in which some words may be read either way: each is VF_EITHER, its letters, VF_OR, its
// phonemes and VF_CHOSEN. Ids without any of those have no choice, and these leave them as they
// are.
#pragma once

#include "base/common.h"

enum { VF_EITHER = -1, VF_OR = -2, VF_CHOSEN = -3 };

// The most ids that any choice leaves.
int vf_longest_choice(const int *ids, int count);

// Takes the phonemes of each such word with this chance, and returns how many ids are left.
int vf_choose(int *ids, int count, float chance, uint64_t key);
