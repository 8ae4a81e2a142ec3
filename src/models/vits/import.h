// The names and the configs that other implementations of VITS have for the same network.
#pragma once

#include "models/vits/vits.h"

#define VITS_PIPER_SETTINGS "hyper_parameters" // the member of a .ckpt

// ---- import_names.c

// Gives Coqui's and Hugging Face's tensors piper1's names and shapes.
bool vf_vits_rename_upstream(vf_tensor_file *weights, vf_error *error);

// ---- import_config.c

// Takes a .ckpt's settings, or the config.json of Piper, the original, Coqui or Hugging Face.
bool vf_vits_overlay_upstream(vf_config *config, json_t *values, const char *path);

// The other way. Both give null on failure.
json_t *vf_vits_piper_settings(const vf_config *config);
json_t *vf_vits_original_settings(const vf_config *config); // but for its text
