// Runs a model's preprocessor on each clip of a corpus, once, before the arena of the run's steps
// is taken. For a model without one, these do nothing.
//
// It runs on the CPU in float32 whatever the run's device and precision, since rounding must not
// let either change the data: an audio code, for one, is the nearest of thousands.
#pragma once

#include "train/corpus.h"

// Checks the files that it needs, and sets the corpus's `preprocessing_bytes`.
bool vf_plan_preprocessing(vf_corpus *corpus, vf_session *s);
// Takes what it can from the cache in the folder `run`, and adds the rest to that.
bool vf_preprocess(vf_corpus *corpus, vf_session *s, const char *run);
