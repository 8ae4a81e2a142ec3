// Voices in ONNX files, which each model finds its way through by its models/onnx_form.h.
#pragma once

#include "formats/tensor_file.h"

// An ONNX file has no mark of its own, so its name decides.
bool vf_is_onnx_name(const char *path);

// Lists the weights of the file that `weights->file` has open, and notes the config that they imply
// as VF_IMPORTED_CONFIG_NOTE.
bool vf_import_onnx(vf_tensor_file *weights, vf_error *error);
