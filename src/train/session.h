// What every command that computes sets up: a config, its model, and an arena within a budget.
//
// The order is: configure, open the model, build a graph, fit it, start. Nothing large is held
// before the last.
#ifndef VF_TRAIN_SESSION_H
#define VF_TRAIN_SESSION_H

#include "train/budget.h"
#include "train/job.h"
#include "train/transfer.h"
#include "train/voice.h"

// Begins as vf_session_for gives it, and must not move afterwards.
// vf_session_close is due even after a failure.
typedef struct {
    const voicefit_job *job;
    vf_error *error;
    const vf_log *log;
    vf_room room;
    int threads;

    const vf_model_kind *kind;
    vf_voice voice; // the weights to start from, if open
    vf_config config;
    vf_store store;
    vf_model *model;
    vf_arena arena;

    vf_graph graph; // a training step
    vf_transfer transfer;
    vf_needs needs;
    vf_plan plan;
    vf_budget budget;
} vf_session;

vf_session vf_session_for(voicefit_job *job);
void vf_session_close(vf_session *s);

// Settles the model's kind and its config from the job's options and a voice. Either `model` or
// `voice` may be null.
bool vf_session_configure(vf_session *s, const char *model, const char *voice);
bool vf_session_open_model(vf_session *s, vf_purpose purpose);
bool vf_session_build_step(vf_session *s, int clips, bool traced);

// Plans the step for a budget, adding the session's own needs to `s->needs`. It succeeds, with the
// least plan, also when the budget is too small: vf_budget_fits tells.
bool vf_session_fit(vf_session *s, int64_t request);
// Plans again for another budget.
bool vf_session_refit(vf_session *s, int64_t request);

// Refuses an output path that is one of the files the command reads. `input` may be null.
bool vf_session_may_write(const vf_session *s, const char *out, const char *input);

#endif
