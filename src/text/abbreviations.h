// Abbreviations, as the originals expand them: each in turn, over the whole text.
#pragma once

#include "text/languages/language.h"

// Rewrites `text`, and takes their full stops along. `spare` is scratch space.
void vf_expand_abbreviations(const vf_language *language, vf_buffer *text, vf_buffer *spare,
                             vf_error *error);

// What the English letters from `from` to `to` stand for when a point follows them, or null.
const char *vf_abbreviated_word(const char *from, const char *to);
