// Refuses what would probably waste a run, unless --allow names the risk.
#ifndef VF_TRAIN_RUN_VETTING_H
#define VF_TRAIN_RUN_VETTING_H

#include "train/run/corpus.h"

// Of the weights that an open model starts from.
bool vf_vet_start(const vf_session *s);
// Of a measured corpus.
bool vf_vet_corpus(vf_corpus *corpus, const vf_session *s, vf_error *error);
// A part of that, for clips that turn out broken later.
bool vf_vet_skips(const vf_corpus *corpus, const vf_session *s, vf_error *error);

#endif
