// Decodes every clip of a dataset, to find what headers cannot show.
#pragma once

#include "data/dataset.h"

// What makes a clip suspect, though it can be used.
typedef enum { VF_MISFIT, VF_CLIPPED, VF_SILENT_ENDS, VF_CUT_OFF, VF_WARNING_COUNT } vf_warning;

typedef struct {
    int rate, clips;
} vf_rate_count;

// vf_free(rates.items) ends it.
typedef struct {
    int speakers;
    double seconds, untrimmed_seconds; // the second: of silence at the ends
    VF_LIST(vf_rate_count) rates;
    int warnings[VF_WARNING_COUNT];
} vf_audit;

// Its callbacks run on the calling thread.
typedef struct {
    int threads;
    bool (*on_progress)(void *context, int64_t done, int64_t total, vf_error *error);
    bool (*on_warning)(void *context, vf_warning kind, const vf_row *row, const char *reason,
                       vf_error *error);
    void *context;
} vf_audit_options;

// Drops the clips that are damaged or silent, as skips.
bool vf_audit_dataset(vf_dataset *dataset, vf_audit_options options, vf_audit *audit,
                      vf_error *error);

// Counts the clips that would get the warning VF_MISFIT, but only as far as to tell whether they
// are more than `max`. It decodes as few as it can.
bool vf_count_misfits(const vf_dataset *dataset, vf_clip_range clips, int max, int *count,
                      vf_error *error);
