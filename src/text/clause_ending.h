// How eSpeak NG ended a clause. Its releases do not say, so that is told from the clause's text.
#pragma once

#include "base/common.h"

typedef struct {
    const char *phonemes; // what Piper appends to the clause; a constant
    bool ends_sentence;
} vf_clause_ending;

bool vf_may_end_clause(int letter);
vf_clause_ending vf_ending_of_clause(const char *from, const char *to);
