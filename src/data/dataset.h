// The index of a dataset's clips, made from their headers alone.
#ifndef VF_DATA_DATASET_H
#define VF_DATA_DATASET_H

#include "audio/recording.h"
#include "base/memory.h"

typedef enum { VF_CLIP_UNREAD, VF_CLIP_SOUND, VF_CLIP_BROKEN } vf_clip_state;

typedef struct {
    int path; // into the dataset's `paths`
    float seconds;
    float peak; // once VF_CLIP_SOUND
    vf_clip_state state;
} vf_clip;

// The clips first to end - 1.
typedef struct {
    int first, end;
} vf_clip_range;

// Zeroed but for `rate`, it is empty. Only one thread may use it at a time.
typedef struct {
    int rate;          // that clips are read at
    bool unopened;     // list the clips without reading their headers, taking all for usable
    int64_t tag_bytes; // the most of any clip; see vf_audio_facts
    VF_LIST(vf_clip) clips;
    VF_LIST(char) paths;
} vf_dataset;

// Appends the usable clips of a folder or a list, and reports what was read and what was skipped.
// Fails if none is usable.
bool vf_dataset_add(vf_dataset *dataset, const char *path, const vf_log *log, vf_error *error);
void vf_dataset_free(vf_dataset *dataset);
int64_t vf_dataset_host_bytes(const vf_dataset *dataset);

// Changes when clips are added, removed, reordered or cut, but not when they are moved elsewhere.
uint32_t vf_dataset_fingerprint(const vf_dataset *dataset);

// Moves `count` clips to the end. The choice depends only on how many clips there are.
void vf_dataset_set_aside(vf_dataset *dataset, int count);

// Opens a clip scaled to a peak of `level`; silence stays as it is. The first time, this decodes
// the whole clip to find its peak.
vf_recording *vf_dataset_open_clip(vf_dataset *dataset, int clip, float level, vf_error *error);

// After a failure with a clip: marks it VF_CLIP_BROKEN if its file is at fault, so that the run can
// go on without it. Any other failure is passed on to `error`.
bool vf_dataset_blame(vf_dataset *dataset, int clip, const vf_error *fault, vf_error *error);

#endif
