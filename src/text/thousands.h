// Takes the separators of thousands out of a text's numbers.
#pragma once

#include "text/string_builder.h"

#define VF_FIXED_SPACES "\u00A0\u2009\u202F"
#define VF_SPACES_IN_NUMBERS " " VF_FIXED_SPACES

// `separators` are those that the language uses. XTTS's own way, with `keeps_mistakes`, knows only
// the first, a comma or a point, and takes 0.125 for 125.
void vf_write_without_separators(vf_string_builder out, const char *text, const char *separators,
                                 bool keeps_mistakes);
