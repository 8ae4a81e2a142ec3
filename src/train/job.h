// A job's options and callbacks, and the commands that the public functions call.
#ifndef VF_TRAIN_JOB_H
#define VF_TRAIN_JOB_H

#include "base/caller.h"
#include "data/prepare/prepare.h"
#include "formats/json.h"
#include "plan/profile.h"
#include "train/risks.h"
#include "voicefit.h"

enum { VF_DEFAULT_BUDGET = 0, VF_LEAST_BUDGET = -1 };

enum { VF_KEEP_ALL = INT32_MAX };

// Zero or null means not given.
typedef struct {
    json_t *flags;          // as they were given, in the form of train/run/run_flags.h
    json_t *config_changes; // by key: what a resumed run has changed since its checkpoint
    int64_t memory, host_memory;
    int64_t threads, steps, batch_size, validate_every, save_every, keep;
    int64_t seed;
    bool seeded;
    double minutes;
    char *config, *init, *validation, *device;
    char *continued; // an original's checkpoint
    char *precision;
    int64_t optimizer_bits, lora_rank;
    char *out; // the run folder that a plan is for
    VF_LIST(char *) assignments;
    vf_risks allowed;
    bool force; // replaces files that voicefit did not write
    bool no_spill;
    char *spill_dir;
    bool no_dropout, profiles;
    bool no_length_groups;
    bool alone;  // though started as one of several ranks
    char *model; // that a check is for
    char *html;  // and the page that it writes
    char *lexicon, *reading;
    char *vocoder, *speaker;
    double speed, variation;
    bool has_variation;
    char *mels;
    double mel_scale, mel_offset;
    vf_hints hints;
    vf_recipe recipe;
} vf_options;

struct voicefit_job {
    vf_options options;
    vf_error error;
    vf_log log;
    voicefit_report_callback *on_report;
    voicefit_progress_callback *on_progress;
    voicefit_device_callback *on_device;
    voicefit_clip_callback *on_clip;
    voicefit_audit_callback *on_audit;
    voicefit_text_callback *on_text;
    voicefit_profile_callback *on_profile;
    voicefit_stream_callback *on_stream;
    void *report_context, *progress_context, *device_context, *clip_context, *audit_context,
        *text_context, *profile_context, *stream_context;
    vf_profile *profile; // of the call in progress, if it is asked for
    int calls;           // in progress; more than one only if a callback has made one
    vf_caller caller;
    int rank;
};

bool vf_options_set(vf_options *options, const char *name, const char *value, vf_error *error);
void vf_options_free(vf_options *options);

// When some work was first seen, and how far it was then. A zeroed one has not begun.
typedef struct {
    double seconds;
    int64_t done;
} vf_stopwatch;

// The progress of work that has no budget. False if the caller wants to stop.
bool vf_announce(const voicefit_job *job, vf_stopwatch *began, voicefit_event event, int64_t done,
                 int64_t total);

// Each sets the job's error when it fails.
void vf_check(voicefit_job *job, const char *data);
void vf_prepare(voicefit_job *job, const char *data, const char *out);
void vf_forecast(voicefit_job *job, const char *model, const char *data);
void vf_train(voicefit_job *job, const char *model, const char *data, const char *folder);
void vf_replay(voicefit_job *job, const char *model, const char *batch, const char *out);
void vf_vocode(voicefit_job *job, const char *voice, const char *input, const char *out);
void vf_speak(voicefit_job *job, const char *voice, voicefit_text_source *read, void *context,
              const char *out);
void vf_show_text(voicefit_job *job, const char *model, const char *text);
void vf_write_mels(voicefit_job *job, const char *voice, const char *data, const char *out);
void vf_export(voicefit_job *job, const char *voice, const char *out);
void vf_list_devices(voicefit_job *job, bool test);

#endif
