// Keeps a run's page, samples and TensorBoard events current. docs/watching.md describes them.
//
// None of it is worth a run, so nothing here fails: it warns, and tries again at the next occasion.
// A watcher that is not open does nothing.
#ifndef VF_WATCH_WATCHER_H
#define VF_WATCH_WATCHER_H

#include "base/numbers.h"
#include "watch/run_page.h"

// A bound on what it holds, a picture in the making and its compressor included.
#define VF_WATCHER_BYTES (5 * VF_MIB / 4)

typedef struct vf_scalars vf_scalars;

// A zeroed one is closed. It must not move once it overhears.
typedef struct {
    const vf_log *log;
    vf_log tap;
    vf_run_view view;
    vf_scalars *scalars;
    double opened, next_refresh; // by vf_seconds_now
    bool has_warned;             // since the last refresh that went well
} vf_watcher;

// Before it is opened. Returns a log that passes all on to `log`, and keeps skipped clips and
// warnings for the page.
const vf_log *vf_watcher_overhear(vf_watcher *watcher, const vf_log *log);

// Reads the run's metrics so far, and keeps its samples up to `sampled_step`.
void vf_watcher_open(vf_watcher *watcher, vf_run_facts facts, int64_t sampled_step, bool keeps_all);
// `outcome` tells whether the run has failed. With null, nothing more is written.
void vf_watcher_close(vf_watcher *watcher, const vf_error *outcome);

static inline bool vf_watcher_is_open(const vf_watcher *watcher) {
    return watcher->scalars != NULL;
}

// Of a step or a validation, once its line is in the metrics.
void vf_watcher_note(vf_watcher *watcher, const voicefit_progress *progress);
void vf_watcher_show(vf_watcher *watcher, const vf_exhibit *exhibit);

#endif
