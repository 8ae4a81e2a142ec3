// Speakers that an original has saved with torch.save: the parts of an embedding, in order, in a
// tuple or a dict. A file holds one such speaker, or a dict of them by name.
#pragma once

#include "models/model.h"

// Fills vf_speaker_floats(model) numbers. `name` may be null if the file holds only one speaker.
bool vf_read_stored_speaker(const vf_model *model, const char *path, const char *name,
                            float *embedding, vf_error *error);
