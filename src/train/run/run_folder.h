// A run's folder: config.json, run.json, metrics.jsonl, clip indexes and checkpoints/.
// docs/files.md describes them. One process at a time may have it open.
#ifndef VF_TRAIN_RUN_RUN_FOLDER_H
#define VF_TRAIN_RUN_RUN_FOLDER_H

#include "base/file.h"
#include "base/memory.h"
#include "formats/json.h"

enum { VF_RUN_FORMAT_VERSION = 1 };

// A zeroed one is closed. vf_run_close is due even after a failure.
typedef struct {
    const char *path;
    int64_t newest;    // the step of the newest checkpoint; 0 for a new run
    int64_t step;      // that it goes on from: the same, unless that checkpoint is damaged
    int64_t best_step; // of the checkpoint with the least validation error; 0 if none
    double best_error;
    VF_LIST(int64_t) default_budgets; // by rank, as an earlier start chose them; 0 if none did
    int64_t data;                     // the dataset's fingerprint; 0 if none was kept
    int64_t mels;                     // that of its mels; 0 if it had none
    bool validated; // after vf_run_begin: whether the metrics end with a validation
    vf_file metrics;
} vf_run_folder;

// Looks at the folder, which need not exist, and changes nothing. Refuses one that holds someone
// else's files under a run's names.
bool vf_run_inspect(vf_run_folder *run, const char *path, vf_error *error);

// Makes the folder ready for the step after `run->step`: metrics of later steps, and checkpoints
// that were never finished, are removed, and damaged ones set aside. The budgets must be set.
bool vf_run_begin(vf_run_folder *run, const json_t *config, const vf_log *log, vf_error *error);
// Of the checkpoint that has just been saved.
bool vf_run_note_error(vf_run_folder *run, int64_t step, double validation, vf_error *error);
bool vf_run_record(vf_run_folder *run, const char *line, vf_error *error);
// The path FOLDER/step-N with an ending, in the run, once that folder exists. For vf_free.
char *vf_run_file(const vf_run_folder *run, const char *folder, int64_t step, const char *ending,
                  vf_error *error);
void vf_run_close(vf_run_folder *run);

bool vf_is_file_of_run(const char *path);

#endif
