// Finds which words come before each gap, and how sure that is.
#pragma once

#include "prepare/split/gaps.h"
#include "prepare/split/tokens.h"

// Writes the result into the stretch's gaps, and raises the costs of those that are poor places to
// cut the text. `tokens` are the stretch's own, and there is at least one.
bool vf_align_words(vf_recording *recording, const vf_gaps *gaps, vf_stretch stretch,
                    const vf_split_request *request, const vf_tokens *tokens, vf_error *error);
