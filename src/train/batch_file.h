// A batch in a safetensors file, padded as the original trainer's collate step gives it. A field is
// [clips, channels, rows], less its axes of one channel or one row a clip, unless it has its
// channels last. A tensor of lengths goes with one whose clips differ.
#pragma once

#include "models/model.h"

// How many clips it holds; 0, with `error` set, if its tensors do not agree.
int vf_stored_batch_clips(const vf_tensor_file *file, vf_error *error);
// The step that it was saved at, or 1.
int64_t vf_stored_batch_step(const vf_tensor_file *file);

// vf_batch_free is due even after a failure.
bool vf_batch_read(vf_batch *batch, const vf_model *model, const vf_tensor_file *file,
                   vf_error *error);
bool vf_batch_write(const vf_batch *batch, const vf_model *model, int64_t step, const char *path,
                    vf_error *error);
