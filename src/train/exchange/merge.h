// A voice's tensor as an export has it: with its LoRA adapter, if it has one, added in.
#ifndef VF_TRAIN_EXCHANGE_MERGE_H
#define VF_TRAIN_EXCHANGE_MERGE_H

#include "train/session/session.h"

// Fills a tensor of a created file from the voice's of the same name, in pieces. The moving average
// of a weight that has an adapter is that weight, with the average of the adapter.
bool vf_write_merged(vf_session *s, vf_tensor_file *file, const vf_file_tensor *tensor);

#endif
