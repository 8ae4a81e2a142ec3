// XTTS's cleaner, which keeps each language's own script. docs/text.md describes it.
#pragma once

#include "text/cleaner.h"
#include "text/languages/language.h"

// Fills in `cleaning->text` and `cleaning->mistake`. Of its settings, it heeds `keeps_mistakes`.
bool vf_clean_multilingual(vf_cleaning *cleaning, const vf_language *language, const char *text,
                           vf_error *error);
