// Messages, plans and progress, as a person or a log file sees them.
#pragma once

#include "voicefit.h"

#include "base/common.h"

typedef struct {
    bool on_terminal; // standard error is one, so progress redraws one line
    bool bar_showing;
    double last_shown, download_shown; // by vf_seconds_now
    int64_t planned_peak, budget, host_peak;
    bool on_cpu;
} display;

display display_open(void);
void display_message(void *display, const char *message);

// In full, to standard output.
void display_plan(const voicefit_report *report);
// In a line, to standard error, before a run.
void display_plan_briefly(void *display, const voicefit_report *report);

void display_profile(FILE *stream, const voicefit_timing *timings, int count);
void display_spelling(void *unused, const voicefit_spelling *spelling);
void display_clip(void *display, const voicefit_clip *clip);
void display_device(void *unused, const voicefit_device *device);

void display_progress(display *d, const voicefit_progress *progress);
// After a run: what was planned, beside what the system measured.
void display_peak(display *d);
void display_close(display *d);
