// A job's options and callbacks, and the commands that the public functions call.
#ifndef VF_TRAIN_JOB_H
#define VF_TRAIN_JOB_H

#include "base/memory.h"
#include "voicefit.h"

enum { VF_DEFAULT_BUDGET = 0, VF_LEAST_BUDGET = -1 };

// Zero or null means not given.
typedef struct {
    int64_t memory, host_memory;
    int64_t threads, steps, batch_size, validate_every, save_every;
    int64_t seed;
    bool seeded;
    double minutes;
    char *config, *init, *validation, *device;
    char *out; // the run folder that a plan is for
    VF_LIST(char *) assignments;
} vf_options;

struct voicefit_job {
    vf_options options;
    vf_error error;
    vf_log log;
    voicefit_report_callback *on_report;
    voicefit_progress_callback *on_progress;
    voicefit_device_callback *on_device;
    void *report_context, *progress_context, *device_context;
};

bool vf_options_set(vf_options *options, const char *name, const char *value, vf_error *error);
void vf_options_free(vf_options *options);

// Each sets the job's error when it fails.
void vf_forecast(voicefit_job *job, const char *model, const char *data);
void vf_train(voicefit_job *job, const char *model, const char *data, const char *folder);
void vf_replay(voicefit_job *job, const char *model, const char *batch, const char *out);
void vf_vocode(voicefit_job *job, const char *voice, const char *input, const char *out);
void vf_export(voicefit_job *job, const char *voice, const char *out);
void vf_list_devices(voicefit_job *job, bool test);

#endif
