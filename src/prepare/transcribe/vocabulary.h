// The text tokens of a Hugging Face Whisper model, from its vocab.json or tokenizer.json.
#pragma once

#include "prepare/transcribe/ggml.h"

// `tokens` is the model's count, special ones included. The caller frees the bytes, even on
// failure.
bool vf_vocabulary_read(vf_buffer *vocabulary, const char *folder, int tokens, vf_error *error);
