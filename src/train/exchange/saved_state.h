// What an original's checkpoint holds besides weights: its counters and its optimizers.
#ifndef VF_TRAIN_EXCHANGE_SAVED_STATE_H
#define VF_TRAIN_EXCHANGE_SAVED_STATE_H

#include "train/session/voice.h"

// Opens the file that has them as the weights' `state`, unless that is open, and sets the voice's
// origin. It fails with the config's error.
bool vf_read_saved_run(vf_voice *voice, const vf_config *config, const vf_exchange *x,
                       vf_saved_run *run, const vf_log *log);

// Then adds the moments to `weights`, under voicefit's names. An optimizer knows its parameters
// only by their order.
bool vf_list_saved_moments(vf_tensor_file *weights, const vf_exchange *x, const vf_model *model,
                           const vf_store *store, vf_error *error);

#endif
