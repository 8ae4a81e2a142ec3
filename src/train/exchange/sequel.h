// `--continue`: a run that goes on where another stopped, with its optimizer, step and epoch.
#ifndef VF_TRAIN_EXCHANGE_SEQUEL_H
#define VF_TRAIN_EXCHANGE_SEQUEL_H

#include "train/session/session.h"

// Opens a checkpoint as the session's voice. The file of its weights or of its optimizer will do.
bool vf_sequel_open(vf_session *s, const char *given);

// For a voice that is continued or resumed, once the config has the user's settings: sets the
// voice's origin, and the settings that a checkpoint decides unless --set does.
bool vf_sequel_settle(vf_session *s);

// Once the model is open and matches: lists the optimizer's state among the voice's tensors.
bool vf_sequel_add_moments(vf_session *s);
void vf_sequel_announce(const vf_session *s);

// Fails if the run that is continued has reached the last step already.
bool vf_sequel_has_steps_left(const vf_session *s, int64_t last_step);

// Steps count from 1, and epochs from 0. A continued run begins its first epoch anew.
static inline int64_t vf_epoch_at(const vf_session *s, int64_t step, int64_t steps_an_epoch) {
    return s->voice.origin.epoch + (step - s->voice.origin.step - 1) / steps_an_epoch;
}

// A step that was skipped moves neither Adam's count nor the schedule.
void vf_rates_of_step(const vf_session *s, int64_t step, int64_t epoch, float rates[VF_RATE_COUNT]);

#endif
