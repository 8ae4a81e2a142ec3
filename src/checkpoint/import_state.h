// What an original's checkpoint holds besides weights: its counters and its optimizers.
#pragma once

#include "checkpoint/checkpoint.h"
#include "models/upstream.h"

// Opens the file that has them as the weights' `state`, unless that is open, and sets the voice's
// origin. It fails with the config's error.
bool vf_read_saved_run(vf_checkpoint *checkpoint, const vf_config *config,
                       const vf_upstream_format *x, vf_saved_run *run, const vf_log *log);

// Then adds the moments to `weights`, under voicefit's names. An optimizer knows its parameters
// only by their order.
bool vf_list_saved_moments(vf_tensor_file *weights, const vf_upstream_format *x,
                           const vf_model *model, const vf_params *params, vf_error *error);
