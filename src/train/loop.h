// What the loop of `train` does. api/train.c puts it in order.
#pragma once

#include "train/trainer.h"

// Takes the next batch, makes one step, and reports it.
bool vf_trainer_step(vf_trainer *t);
// Fails once too many steps in a row were skipped.
bool vf_check_divergence(const vf_trainer *t, bool is_last);
// Validates, saves if that is the best so far, and writes samples.
bool vf_trainer_validate(vf_trainer *t);

// Saves the state from before the last `skips` steps, all of which changed nothing.
bool vf_trainer_save(vf_trainer *t, int skips);
// The next chance comes after a step, and perhaps a validation.
bool vf_trainer_save_if_due(vf_trainer *t, bool validates);
void vf_save_after_failure(vf_trainer *t);
