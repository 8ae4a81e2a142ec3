// The published files of Tortoise's whole synthesis, with random weights.
#pragma once

#include "support/sessions.h"

// Networks that speak in milliseconds, and the folder of their files.
#define NARROW_MODELS "--config whole.yaml --models models "

// Writes whole.yaml, and its networks into the folder models.
void write_narrow_models(void);
// Writes autoregressive.pth and all that goes with it, for a config or a preset. The largest
// tensors are mostly holes in their files, which read as zeros.
void write_tortoise_models(const char *folder, const char *config);

// Opens the narrow networks as `speak` does, with assignments separated by spaces.
void open_narrow_models(vf_session *s, const char *settings);
