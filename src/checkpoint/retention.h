// The checkpoints of a run: which there are, and which are kept.
#pragma once

#include "base/error.h"

enum { VF_DEFAULT_CHECKPOINTS_KEPT = 3 };

char *vf_step_checkpoint_path(const char *run, int64_t step, vf_error *error);

// These set `step` to 0 if there is none.
bool vf_checkpoint_before(const char *run, int64_t limit, int64_t *step, vf_error *error);
bool vf_newest_checkpoint(const char *run, int64_t *step, vf_error *error);

// Renames those after `step`, which were found damaged, so that they count no longer.
bool vf_set_aside_checkpoints(const char *run, int64_t step, vf_error *error);

// These three pass over any checkpoint from which a saved batch can be replayed.
int64_t vf_count_checkpoints(const char *run, vf_error *error);
bool vf_remove_checkpoint(const char *run, int64_t step, vf_error *error);

typedef struct {
    int64_t newest;    // how many
    int64_t spared[2]; // steps, besides those
} vf_retention;

bool vf_prune_checkpoints(const char *run, vf_retention retention, vf_error *error);

// Fails unless the disk holds what so many more saves need, and a file of spilled tensors. The run
// need not exist yet.
bool vf_checkpoints_fit_disk(const char *run, int64_t saves, int64_t kept, int64_t checkpoint_bytes,
                             int64_t spilled_bytes, vf_error *error);
