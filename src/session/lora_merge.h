// A voice's tensor with its LoRA adapter, if it has one, added in.
#pragma once

#include "session/session.h"

// Fills a tensor of a created file from the voice's of the same name, in pieces. The moving average
// of a weight that has an adapter is that weight, with the average of the adapter.
bool vf_write_merged(vf_session *s, vf_tensor_file *file, const vf_file_tensor *tensor);

bool vf_has_adapter(const vf_checkpoint *checkpoint, const vf_file_tensor *tensor);
// Fills a parameter from such a tensor of the session's checkpoint.
bool vf_load_merged(vf_session *s, int param, const vf_file_tensor *tensor);
