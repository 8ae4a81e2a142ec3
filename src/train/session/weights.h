// The store's contents as a whole: their first values, and saving them.
#ifndef VF_TRAIN_SESSION_WEIGHTS_H
#define VF_TRAIN_SESSION_WEIGHTS_H

#include "train/session/session.h"

// Checks the session's voice against its model before any memory is taken, and says what a run
// that is not `resuming` takes from it: see train/session/adapt.h.
bool vf_weights_match(vf_session *s, bool resuming);

// Takes the arena, with `space_bytes` for plans, and fills the store: from the voice where it is
// open, with its optimizer state if it is resumed or continued, and otherwise from the model's
// seed.
bool vf_weights_start(vf_session *s, int64_t space_bytes, bool resuming);

// The two halves of that, for a store that holds several voices.
bool vf_weights_take_arena(vf_session *s, int64_t space_bytes);
bool vf_weights_load(vf_session *s, const vf_voice *voice, vf_slot_range slots, bool resuming);

// Declares the model's tensors in `file`, named with a prefix, and later writes them there.
bool vf_weights_declare(const vf_session *s, vf_tensor_file *file, const char *prefix, bool moments,
                        vf_error *error);
bool vf_weights_write(vf_session *s, vf_tensor_file *file, int first_tensor, bool moments,
                      vf_error *error);

int64_t vf_checkpoint_bytes(const vf_session *s); // at most
bool vf_checkpoint_save(vf_session *s, const char *run, vf_position position, vf_error *error);

#endif
