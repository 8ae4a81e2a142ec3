// Draws a language model's next token: a penalty on repeats (Keskar et al., 2019), a temperature,
// the best few, and the nucleus of those (Holtzman et al., 2020).
#pragma once

#include "base/common.h"

typedef struct {
    double temperature; // 0 takes the best token
    double top_p, repetition_penalty;
    int top_k;
} vf_sampling;

// `seen` marks the tokens to penalise, which happens in `logits`. A token whose logit is not finite
// is never drawn, and -1 says that none was left. `ranking` is room for `count` numbers.
int vf_sample_token(vf_sampling sampling, float *logits, const bool *seen, int count, int *ranking,
                    uint64_t key);
