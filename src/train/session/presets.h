// A preset departs from the original in a few keys, the schema's `original_values`, so that it also
// learns a small dataset. This decides which of the two a voice gets.
#ifndef VF_TRAIN_SESSION_PRESETS_H
#define VF_TRAIN_SESSION_PRESETS_H

#include "train/session/session.h"

// Once the voice's config, --config and --set have been overlaid.
bool vf_reconcile_preset(vf_session *s);

#endif
