// All of a model's parameters: their first values, and saving them.
#pragma once

#include "session/session.h"

// Checks the session's checkpoint against its model before any memory is taken, and says what a run
// that is not `resuming` takes from it: see session/state_dict.h.
bool vf_weights_match(vf_session *s, bool resuming);

// Opens the files of the runner's components that have their own, and checks their shapes. A later
// call opens those that have become needed since.
bool vf_open_weights_files(vf_session *s, vf_runner *runner, vf_checkpoint files[VF_MAX_COMPONENTS],
                           vf_error *error);

// Takes the arena and fills the parameters: from the checkpoint where it is
// open, with its optimizer state if it is resumed or continued, and otherwise from the model's
// seed.
bool vf_weights_start(vf_session *s, bool resuming);

// The two halves of that, for a runner that holds several models.
bool vf_take_arena(vf_session *s);
bool vf_weights_load(vf_session *s, const vf_checkpoint *checkpoint, vf_param_range indices,
                     bool resuming);

// Declares the model's tensors in `file`, named with a prefix, and later writes them there.
bool vf_weights_declare(const vf_session *s, vf_tensor_file *file, const char *prefix, bool moments,
                        vf_error *error);
bool vf_weights_write(vf_session *s, vf_tensor_file *file, int first_tensor, bool moments,
                      vf_error *error);

int64_t vf_checkpoint_bytes(const vf_session *s); // at most
bool vf_checkpoint_save(vf_session *s, const char *run, vf_train_state train_state,
                        vf_error *error);
