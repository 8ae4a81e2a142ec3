// A job's options and callbacks.
#pragma once

#include "job/options.h"
#include "os/caller.h"
#include "runtime/profile.h"
#include "voicefit.h"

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

// When some work was first seen, and how far it was then. A zeroed one has not begun.
typedef struct {
    double seconds;
    int64_t done;
} vf_stopwatch;

// The progress of work that has no budget. False if the caller wants to stop.
bool vf_report_progress(const voicefit_job *job, vf_stopwatch *began, voicefit_event event,
                        int64_t done, int64_t total);
