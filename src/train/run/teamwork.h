// What the ranks of a run settle with each other. For a process alone, none of this does anything.
#ifndef VF_TRAIN_RUN_TEAMWORK_H
#define VF_TRAIN_RUN_TEAMWORK_H

#include "train/run/course.h"

// Comes first, and vf_team_leave is then due. It gives the session its part of the machine, and
// silences all but the leader, since they would only say the same.
bool vf_session_join(vf_session *s, voicefit_job *job);

// Refuses ranks that would train different things. From here on the others speak for themselves.
bool vf_agree_on_run(vf_session *s, const vf_corpus *corpus, int64_t first_step, int64_t last_step);
// After each has fitted its own budget: gives them one graph, and one least budget to name.
bool vf_agree_on_plans(vf_course *course, vf_corpus *corpus);
// Once the store is filled: gives all ranks the leader's weights.
bool vf_start_together(vf_session *s);

// Whether all have the same clips in hand, which they do unless one has found some broken. False
// after a failure too.
bool vf_has_same_batch(vf_session *s, const vf_batch *batch);
// Makes those known to all. The loader must be paused. It counts them in `known`, and fails unless
// that has grown, since the batches then differ for another reason.
bool vf_share_broken_clips(vf_session *s, vf_dataset *dataset, int *known);

#endif
