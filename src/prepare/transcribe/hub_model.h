// A Whisper model as Hugging Face keeps it: a folder with config.json, model.safetensors and a
// vocabulary. whisper.cpp can read it once it is written as a ggml file.
#pragma once

#include "prepare/transcribe/ggml.h"

// `path` is the folder, or a safetensors file in it. Checks everything but the weights' values.
// vf_ggml_close is due even after a failure.
bool vf_hub_model_read(vf_ggml_model *model, const char *path, vf_error *error);
