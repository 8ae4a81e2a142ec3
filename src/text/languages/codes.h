// Finds a language of the multilingual cleaner by its code.
#pragma once

#include "text/languages/language.h"

// Takes any letter case, and passes over a region, as in pt-BR or en_GB. Null if it is refused.
const vf_language *vf_language_named(const char *code, vf_error *error);
