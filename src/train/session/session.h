// What every command that computes sets up: a config, its model, and an arena within a budget.
//
// The order is: configure, open the model, build a graph, fit it, start. Nothing large is held
// before the last.
#ifndef VF_TRAIN_SESSION_SESSION_H
#define VF_TRAIN_SESSION_SESSION_H

#include "train/job.h"
#include "train/session/budget.h"
#include "train/session/routine.h"
#include "train/session/transfer.h"
#include "train/session/voice.h"

typedef enum { VF_NO_DEVICE, VF_PLAN_FOR_DEVICE, VF_USE_DEVICE } vf_device_use;

// Begins as vf_session_for gives it, and must not move afterwards.
// vf_session_close is due even after a failure.
typedef struct {
    const voicefit_job *job;
    vf_error *error;
    const vf_log *log;
    vf_device_use device_use;
    vf_device device;
    vf_room room; // the host's, or this rank's part of that
    int threads;
    vf_team team;
    vf_log own_log; // for what concerns this rank alone

    const vf_model_kind *kind;
    vf_voice voice;  // the weights to start from, if open
    bool fine_tunes; // set beforehand, if they are those of a new run's --init
    bool resumes;    // or those of the run itself
    bool takes_ids;  // set beforehand, if no text is read
    vf_config config;
    vf_store store;
    vf_model *model;
    vf_arena arena;

    vf_graph graph;     // a training step; where steps differ, the heaviest
    int segment_frames; // of its scans; 0 for the usual
    bool scans_keep;
    vf_transfer transfer;
    vf_needs needs;
    const vf_plan *fallback; // where steps differ, a plan that runs them all
    vf_plan plan;            // zeroed if nothing better than that was found
    vf_traffic traffic;      // of that plan
    vf_budget budget;
    int64_t unspilled_minimum; // if `budget.minimum` is one that spills; otherwise 0
    bool never_spills;         // not even to the host
    const char *run_folder;    // may be null
    int64_t steps_ahead;       // 0 if that is not known
    int64_t skipped_steps;     // so far in the run, for not being finite
    int64_t device_bytes;      // on a remote device: as planned, or as last measured
} vf_session;

vf_session vf_session_for(voicefit_job *job, vf_device_use device_use);
void vf_session_close(vf_session *s);

// Settles the model's kind and its config from the job's options and a voice. Either `model` or
// `voice` may be null.
bool vf_session_configure(vf_session *s, const char *model, const char *voice);
// The tensors that the user's own settings keep from being taken from the voice: a list, or null.
const json_t *vf_fresh_tensors(const vf_session *s);
bool vf_starts_fresh(const vf_session *s, const char *tensor);
// Whether weights that exist already give the symbols their meaning.
bool vf_keeps_symbols(const vf_session *s);

bool vf_session_open_model(vf_session *s, vf_purpose purpose);
// Declares the model anew, after a change to the config.
bool vf_session_reopen_model(vf_session *s, vf_purpose purpose);
// Lays the arena out anew, after a change to the store.
bool vf_session_lay_out(vf_session *s);

// This rank's clips of a batch. None has more than the leader, whose plan is the one shown.
vf_share vf_share_of(const vf_session *s, int clips);
vf_sketch vf_step_sketch(const vf_session *s, int clips);
bool vf_session_build_step(vf_session *s, vf_sketch sketch, const vf_extent *extents);

// The plan that the budget and the report are of.
static inline const vf_plan *vf_session_plan(const vf_session *s) {
    return s->plan.clips || !s->fallback ? &s->plan : s->fallback;
}

static inline int64_t vf_unspilled_minimum(const vf_session *s) {
    return s->unspilled_minimum ? s->unspilled_minimum : s->budget.minimum;
}

// Plans the step for a budget, adding the session's own needs to `s->needs`. It succeeds, with the
// least plan, also when the budget is too small: vf_budget_fits tells.
bool vf_session_fit(vf_session *s, int64_t request);

// What the session holds on the host besides its graph, its plan and its data.
int64_t vf_session_runtime_bytes(const vf_session *s);

// Sets the budget, given the plan that needs the least.
void vf_session_settle_budget(vf_session *s, int64_t request, const vf_plan *least);

// On a device that can tell, says what the process holds there, beside the plan.
void vf_session_measure_device(vf_session *s);

// Fills in the figures of memory. False if the caller wants to stop.
bool vf_session_progress(const vf_session *s, voicefit_progress progress);

// The same, for work that fails when it is stopped.
bool vf_session_may_go_on(const vf_session *s, voicefit_progress progress);

#endif
