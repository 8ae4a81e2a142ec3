// A session with data to train on: the part that `plan` and `train` share, so that they agree.
#ifndef VF_TRAIN_RUN_COURSE_H
#define VF_TRAIN_RUN_COURSE_H

#include "data/loader.h"
#include "train/run/audition.h"
#include "train/run/corpus.h"
#include "train/run/report.h"

// Reading a large dataset's headers takes long, so a budget that was given and cannot work is
// refused from the list of its files alone, where that tells. `run` may have an index of them, or
// be null.
bool vf_corpus_open(vf_corpus *corpus, vf_session *s, const char *data, const char *run,
                    bool refuses_early);

// Begins with only its session set. vf_course_close is due even after a failure.
typedef struct {
    vf_session session;
    vf_loader_settings loading;
    vf_validator validator; // a vocoder's; closed if there is no validation
    vf_audition audition;   // any model's; likewise
    bool affords_codec;     // a model with one has no audition otherwise

    // For a model with text, whose steps differ.
    vf_routine step, start;
    vf_appraiser appraiser; // closed if there is no validation
    vf_costly_clips costliest;
    bool keeps_usual_scans;
} vf_course;

// Builds the step of the session's open model, counts what the data needs, and fits both. It may
// be called again, for another budget.
bool vf_course_fit(vf_course *course, vf_corpus *corpus, int64_t request);
// Fits the same budget again, if that chose other scans than the usual.
bool vf_course_keep_usual_scans(vf_course *course, vf_corpus *corpus);
// The step that the run would stop after.
int64_t vf_last_step(const vf_session *s, const vf_corpus *corpus);

// Zero or null for what stays as it is.
typedef struct {
    const char *assignments[2]; // to the config
    int threads, segment_frames;
    bool never_spills, scans_keep;
} vf_change;

// The least budget of the same run with a change; 0 if that cannot be planned.
int64_t vf_minimum_with(const vf_session *s, vf_corpus *corpus, vf_change change);
void vf_course_close(vf_course *course);

// The routine that sets a new model's weights from its first batch. It stays closed for a model
// that has none, and then running it does nothing.
bool vf_open_start(vf_routine *start, const vf_session *s, int clips, vf_extent largest);
bool vf_run_start(vf_routine *start, const vf_batch *batch, vf_error *error);

#endif
