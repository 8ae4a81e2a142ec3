// The frames of a transcript, as eSpeak NG says it.
#pragma once

#include "prepare/split/frames.h"

// Fills an empty list. Its first frame comes before any token, and each token has at least one.
bool vf_frames_speak(const char *language, const char *text, const vf_tokens *tokens,
                     vf_frames *spoken, vf_error *error);
