// A run's folder, which docs/files.md describes. One process at a time may have it open, and it
// writes only into the folder that it has locked, whatever becomes of the name.
#pragma once

#include "checkpoint/run_record.h"
#include "os/folder.h"

enum { VF_LINE_BYTES = 2048 }; // of the metrics, at most

// A zeroed one is closed. vf_run_close is due even after a failure.
typedef struct {
    const char *path; // as the user gave it
    int64_t newest;   // the step of the newest checkpoint; 0 for a new run
    int64_t step;     // that it goes on from: the same, unless that checkpoint is damaged
    vf_run_record record;

    // Once it is locked.
    vf_folder_handle handle;
    vf_file metrics;         // which holds the lock
    uint64_t record_version; // of run.json, as this process last wrote it
} vf_run_folder;

// The path to write through.
static inline const char *vf_run_place(const vf_run_folder *run) {
    return *run->handle.path ? run->handle.path : run->path;
}

// These change nothing. The first looks at the folder, which need not exist. Without `force`, it
// refuses one that holds someone else's files under a run's names.
bool vf_run_inspect(vf_run_folder *run, const char *path, bool force, vf_error *error);
// Whether the metrics of `run->step` end with a validation.
bool vf_run_is_validated(const vf_run_folder *run);
bool vf_run_has_config_at(const vf_run_folder *run, const char *path);
// Fails if the user has edited config.json, unless it is `source`, the file that gave `config`.
bool vf_run_may_replace_config(const vf_run_folder *run, const json_t *config, const char *source,
                               vf_error *error);

// Makes the folder if need be, and holds it against other processes.
bool vf_run_lock(vf_run_folder *run, vf_error *error);
// Makes it ready for the step after `run->step`: metrics of later steps, and checkpoints that were
// never finished, are removed, and damaged ones set aside.
bool vf_run_rewind(vf_run_folder *run, const vf_log *log, vf_error *error);

// Fails if the folder was removed or emptied, so that another process may have it now.
bool vf_run_check_lock(vf_run_folder *run, vf_error *error);
// Fails if it was renamed. It can still be written to then.
bool vf_run_check_name(const vf_run_folder *run, vf_error *error);

bool vf_run_write_record(vf_run_folder *run, vf_error *error);
bool vf_run_write_config(vf_run_folder *run, const json_t *config, vf_error *error); // record too
bool vf_run_add_metrics(vf_run_folder *run, const char *line, vf_error *error);
// The path FOLDER/step-N with an ending, in the run, once that folder exists. For vf_free.
char *vf_run_file(const vf_run_folder *run, const char *folder, int64_t step, const char *ending,
                  vf_error *error);
void vf_run_close(vf_run_folder *run);

bool vf_is_file_of_run(const char *path);
