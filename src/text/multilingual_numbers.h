// The multilingual cleaner's numbers: amounts, decimals, ordinals and cardinals.
#pragma once

#include "text/languages/language.h"

// Rewrites `text`, which is valid and in small letters, so that it has no digits. `spare` is
// scratch space.
void vf_expand_multilingual_numbers(const vf_language *language, bool keeps_mistakes,
                                    vf_buffer *text, vf_buffer *spare, vf_error *error);
