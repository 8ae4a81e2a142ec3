// Keeps what is validated or tested on out of training, however it is listed: by the same path,
// through a link, as a copy, or as a slice that overlaps.
#pragma once

#include "data/dataset.h"

// Gives the role VF_TEST to each training clip that shares audio with a clip of another role, or
// with any clip of `validation`. Counts them in `held_out`.
bool vf_hold_out_shared_clips(vf_dataset *dataset, const vf_dataset *validation, int *held_out,
                              vf_error *error);
