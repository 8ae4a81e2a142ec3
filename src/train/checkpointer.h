// When a run saves, and which of its checkpoints it keeps.
#pragma once

#include "checkpoint/run_folder.h"
#include "session/session.h"

typedef struct {
    vf_session *session;
    vf_run_folder *run;
    int64_t saved_step;
    double saved_at, save_seconds; // when the last save ended, and how long it took
    bool has_failed;               // a save has, at every attempt
} vf_checkpointer;

// `step` is the one that the run starts after.
vf_checkpointer vf_checkpointer_for(vf_session *s, vf_run_folder *run, int64_t step);

// Before step 1. The first fails unless the disk has room for the checkpoints up to `last_step`,
// and needs no folder yet. The second fails unless the folder takes a file of a checkpoint's size.
bool vf_checkpointer_has_room(const vf_checkpointer *c, int64_t last_step, int64_t validations);
bool vf_checkpointer_try_file(const vf_checkpointer *c);

// Each of these saves the session's state, unless that of the step is saved already, and then
// prunes. A save that the system fails is tried again.
bool vf_checkpointer_save(vf_checkpointer *c, vf_train_state position);
// Only if --save-every or the clock asks for it. The next chance comes `seconds_ahead` from now.
bool vf_checkpointer_save_if_due(vf_checkpointer *c, vf_train_state position, double seconds_ahead);
// Only if this validation error is the least so far.
bool vf_checkpointer_save_if_best(vf_checkpointer *c, vf_train_state position, double error);
