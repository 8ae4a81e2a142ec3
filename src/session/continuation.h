// `--continue`: a run that goes on where another stopped, with its optimizer, step and epoch.
#pragma once

#include "session/session.h"

// Opens a checkpoint as the session's checkpoint. The file of its weights or of its optimizer will
// do.
bool vf_continuation_open(vf_session *s, const char *given);

// For a voice that is continued or resumed, once the config has the user's settings: sets the
// voice's origin, and the settings that a checkpoint decides unless --set does.
bool vf_continuation_resolve(vf_session *s);

// Once the model is open and matches: lists the optimizer's state among the voice's tensors.
bool vf_continuation_add_optimizer_state(vf_session *s);
void vf_continuation_announce(const vf_session *s);

// Fails if the run that is continued has reached the last step already.
bool vf_continuation_has_steps_left(const vf_session *s, int64_t last_step);

// Steps count from 1, and epochs from 0. A continued run begins its first epoch anew.
static inline int64_t vf_epoch_at(const vf_session *s, int64_t step, int64_t steps_an_epoch) {
    return s->checkpoint.origin.epoch + (step - s->checkpoint.origin.step - 1) / steps_an_epoch;
}

// A step that was skipped moves neither Adam's count nor the schedule.
void vf_hyperparams_of_step(const vf_session *s, int64_t step, int64_t epoch,
                            float rates[VF_HYPER_COUNT]);
