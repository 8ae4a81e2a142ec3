// Gives each clip of a corpus its codes, once, before the arena of the run's steps is taken.
//
// The encoder runs on the CPU in float32 whatever the run's device and precision, since a code is
// the nearest of thousands, and rounding must not let either change the data. For a model without a
// codec these do nothing.
#ifndef VF_TRAIN_RUN_CODES_H
#define VF_TRAIN_RUN_CODES_H

#include "train/run/corpus.h"

// Checks the files that encoding needs, and sets `bytes` to what it would hold. A session that will
// not compute is only told of a file that is missing.
bool vf_foresee_encoding(vf_session *s, int64_t *bytes);

// Takes what it can from the cache in the folder `run`, and adds the rest to that.
bool vf_encode_corpus(vf_corpus *corpus, vf_session *s, const char *run);

#endif
