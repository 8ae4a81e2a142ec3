// Whether a checkpoint is one that this command may go on from.
#ifndef VF_TRAIN_RUN_RESUME_H
#define VF_TRAIN_RUN_RESUME_H

#include "train/session/session.h"

// The session's voice must be the run's checkpoint of `step`, with the session's config.
bool vf_may_resume(const vf_session *s, int64_t step);

#endif
