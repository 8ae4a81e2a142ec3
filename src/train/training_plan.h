// A session with data to train on: the part that `plan`, `check` and `train` share, so that they
// agree.
#pragma once

#include "data/loader.h"
#include "session/fit.h"
#include "train/report.h"
#include "train/samples.h"

// Reading a large dataset's headers takes long, so a budget that was given and cannot work is
// refused from the list of its files alone, where that tells. `run` may have an index of them, or
// be null.
bool vf_corpus_open(vf_corpus *corpus, vf_session *s, const char *data, const char *run,
                    bool refuses_early);

// How a recurrence is checkpointed. Zeroed for the default.
typedef struct {
    int segment_frames;
    bool keeps_gates;
} vf_scan_choice;

// Begins as vf_training_plan_for gives it. vf_training_plan_close is due even after a failure.
typedef struct {
    vf_session session;
    vf_corpus *corpus;
    vf_workload workload;
    vf_lengths *heaviest; // the heaviest batch

    vf_loader_settings loading;
    vf_loader *loader;
    bool has_planner;         // a thread that plans each step during the one before
    vf_evaluator evaluator;   // closed if there is no validation
    vf_sample_writer samples; // likewise, or if the budget has no room for them
    vf_costly_clips costliest;

    vf_scan_choice scans;
    bool keeps_default_scans;
    bool has_optional_samples;
    int64_t samples_minimum; // if those are left out, the budget that they need
} vf_training_plan;

vf_training_plan vf_training_plan_for(voicefit_job *job, vf_device_use device_use);
// Plans all that a run does with the session's open model, within a budget. It may be called again,
// for another.
bool vf_training_plan_fit(vf_training_plan *plan, vf_corpus *corpus, int64_t request);
// After each rank has fitted its own budget: gives them one graph, and one minimum budget to name.
bool vf_agree_on_plans(vf_training_plan *plan);
void vf_training_plan_close(vf_training_plan *plan);

// The step that the run would stop after.
int64_t vf_last_step(const vf_session *s, const vf_corpus *corpus);

// Zero or null for what stays as it is.
typedef struct {
    const char *assignments[2]; // to the config
    int threads;
    vf_scan_choice scans;
    bool never_spills, has_optional_samples;
    int64_t ceiling; // see vf_workload
} vf_change;

// The minimum budget of the same run with a change; 0 if that cannot be planned, or is above the
// ceiling.
int64_t vf_minimum_with(const vf_session *s, vf_corpus *corpus, vf_change change);
