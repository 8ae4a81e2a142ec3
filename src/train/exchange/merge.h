// A voice's tensor with its LoRA adapter, if it has one, added in.
#ifndef VF_TRAIN_EXCHANGE_MERGE_H
#define VF_TRAIN_EXCHANGE_MERGE_H

#include "train/session/session.h"

// Fills a tensor of a created file from the voice's of the same name, in pieces. The moving average
// of a weight that has an adapter is that weight, with the average of the adapter.
bool vf_write_merged(vf_session *s, vf_tensor_file *file, const vf_file_tensor *tensor);

bool vf_has_adapter(const vf_voice *voice, const vf_file_tensor *tensor);
// Fills a slot from such a tensor of the session's voice.
bool vf_load_merged(vf_session *s, int slot, const vf_file_tensor *tensor);

#endif
