// Fine-tuning as Deep Voice 3 does it: every tensor of the voice whose name and shape match is
// taken, and the rest of the model starts fresh. So a voice can gain or lose its speaker layers.
#ifndef VF_TRAIN_ADAPT_H
#define VF_TRAIN_ADAPT_H

#include "train/session.h"

static inline bool vf_adapts(const vf_session *s) {
    return s->fine_tunes && s->kind->adapts_by_shape;
}

// The voice's tensor for a slot, or null. A table that grows may have any number of rows.
const vf_file_tensor *vf_adapted_tensor(const vf_tensor_file *file, const vf_slot *slot);

// Says what is taken, what starts fresh and what is left behind. Fails if nothing is taken.
bool vf_say_adaptation(const vf_session *s);

#endif
