// English numbers as the originals read them (Keith Ito's Tacotron cleaners), mistakes and all,
// since published weights were trained on that.
#pragma once

#include "base/buffer.h"

// Rewrites `text`. `spare` is scratch space.
void vf_expand_numbers(vf_buffer *text, vf_buffer *spare, vf_error *error);
