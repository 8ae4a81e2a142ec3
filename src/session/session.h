// What every command that computes sets up: a config, its model, and a runner within a budget.
//
// The order is vf_resolve_config, vf_session_open_model, vf_session_fit, vf_weights_start. Nothing
// large is held before the last.
#pragma once

#include "checkpoint/checkpoint.h"
#include "job/job.h"
#include "runtime/budget.h"

typedef enum { VF_NO_DEVICE, VF_PLAN_FOR_DEVICE, VF_USE_DEVICE } vf_device_use;

// Begins as vf_session_for gives it, and must not move afterwards. vf_session_close is due even
// after a failure.
typedef struct {
    const voicefit_job *job;
    const vf_options *options; // the job's
    vf_error *error;
    const vf_log *log;

    // The machine.
    vf_device_use device_use;
    vf_device device;
    vf_resources room; // the host's, or this rank's part of that
    int threads;
    vf_comm comm;
    vf_log own_log; // for what concerns this rank alone

    // These may be set before the config is resolved.
    bool fine_tunes; // the checkpoint is that of a new run's --init
    bool resumes;    // or that of the run itself
    bool takes_ids;  // no text is read
    vf_speech_limit speech_limit;

    const vf_model_class *type;
    vf_checkpoint checkpoint; // the weights to start from, if open
    vf_config config;
    vf_model *model;
    int64_t model_bytes; // that it holds on the host
    vf_runner runner;
    vf_checkpoint weights_files[VF_MAX_COMPONENTS]; // of the components that have their own

    // These may be set before it is fitted.
    bool never_spills;      // not even to the host
    const char *run_folder; // may be null
    int64_t steps_ahead;    // 0 if that is not known

    // What fitting finds. Where steps differ, all is of the heaviest.
    vf_dynamic_graph *step; // null if nothing is trained
    vf_memory_usage usage;
    vf_plan plan; // only its figures
    vf_traffic traffic;
    double flops;
    bool has_scans, runs_fallback; // the second: no better plan was found for the budget
    bool outlines_step;            // only the formula has sized its minimum plan
    vf_budget budget;
    int64_t unspilled_minimum; // if `budget.minimum` is one that spills; otherwise 0

    // What the schedule of adaptation goes by. The second has the share of --minutes that is used,
    // for even and for odd steps, since a device may be given a step while the one before runs.
    int64_t last_step;
    double shares_of_time[2];

    int64_t skipped_steps; // so far in the run, for not being finite
    int64_t device_bytes;  // on a discrete device: as planned, or as last measured
} vf_session;

vf_session vf_session_for(voicefit_job *job, vf_device_use device_use);
// A silent one for the same job, machine and config, for a dry run. Its model is not open yet.
vf_session vf_session_like(const vf_session *s, vf_error *error);
void vf_session_close(vf_session *s);

bool vf_session_open_model(vf_session *s, unsigned phases);
// Declares the model anew, after a change to the config.
bool vf_session_reopen_model(vf_session *s, unsigned phases);
// Lays the arena out anew, without any graphs.
bool vf_session_lay_out(vf_session *s);

// For a fault that only training would meet: a dry run says so, and goes on.
bool vf_refuse_to_train(const vf_session *s, const vf_error *fault);

// Fills in the figures of memory. False if the caller wants to stop.
bool vf_session_progress(const vf_session *s, voicefit_progress progress);
// The same, for work that fails when it is stopped.
bool vf_session_may_go_on(const vf_session *s, voicefit_progress progress);
