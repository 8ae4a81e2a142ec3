// The checkpoints of a run: which there are, and which are kept.
#ifndef VF_TRAIN_SESSION_SHELF_H
#define VF_TRAIN_SESSION_SHELF_H

#include "base/file.h"

char *vf_checkpoint_path(const char *run, int64_t step, vf_error *error);

// These set `step` to 0 if there is none.
bool vf_checkpoint_before(const char *run, int64_t limit, int64_t *step, vf_error *error);
bool vf_newest_checkpoint(const char *run, int64_t *step, vf_error *error);

// Renames those after `step`, which were found damaged, so that they count no longer.
bool vf_shelf_set_aside(const char *run, int64_t step, vf_error *error);

// Removes all but the newest `count`, that of the step `best`, and any from which a saved batch can
// be replayed.
bool vf_shelf_thin(const char *run, int64_t count, int64_t best, vf_error *error);

// Fails unless the disk holds what so many more saves need, and a file of spilled tensors. The run
// need not exist yet.
bool vf_shelf_has_room(const char *run, int64_t saves, int64_t kept, int64_t checkpoint_bytes,
                       int64_t spilled_bytes, vf_error *error);

#endif
