// English numbers and abbreviations as the originals read them (Keith Ito's Tacotron cleaners),
// mistakes and all, since published weights were trained on that.
#pragma once

#include "base/buffer.h"

// These rewrite `text`. `spare` is scratch space.
void vf_expand_numbers(vf_buffer *text, vf_buffer *spare, vf_error *error);
void vf_expand_abbreviations(vf_buffer *text, vf_buffer *spare, vf_error *error);

// What the letters from `from` to `to` stand for when a point follows them, or null.
const char *vf_abbreviated_word(const char *from, const char *to);
