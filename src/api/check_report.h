// What `check` found, written for a person and for a script.
#pragma once

#include "prepare/audit.h"
#include "train/report.h"

enum { VF_LONGEST_SHOWN = 5, VF_LENGTH_BINS = 12 };

// Remarks on clips, gathered in both forms.
typedef struct {
    vf_buffer text, json;
    int count;
} vf_remarks;

// `kind` may be null. Only the first `most_shown` go into the text.
bool vf_remark(vf_remarks *remarks, const char *kind, vf_origin origin, const char *reason,
               int max_shown, vf_error *error);

typedef struct {
    char *path;
    double start, seconds;
    double validation_steps; // with a model: the work of validating on it, in training steps
} vf_long_clip;

typedef struct {
    const vf_dataset *dataset;
    vf_audit audit;
    int bins[VF_LENGTH_BINS];
    vf_long_clip longest[VF_LONGEST_SHOWN];
    int longest_count;
    vf_remarks skips, warnings[VF_WARNING_COUNT];

    const char *model; // null if none was named
    const char *device;
    int64_t minimum;
    double example_seconds;
    const vf_costly_clips *costliest; // none for a vocoder
} vf_check_report;

extern const int vf_bin_starts[VF_LENGTH_BINS]; // in seconds
extern const char *const vf_warning_keys[VF_WARNING_COUNT],
    *const vf_warning_titles[VF_WARNING_COUNT];

vf_sentence vf_rates_text(const vf_audit *audit);

// Fills in the histogram and the longest clips.
bool vf_check_report_survey(vf_check_report *report, vf_error *error);

bool vf_check_report_text(const vf_check_report *report, vf_buffer *text, vf_error *error);
bool vf_check_report_json(const vf_check_report *report, vf_buffer *json, vf_error *error);
void vf_check_report_free(vf_check_report *report);
