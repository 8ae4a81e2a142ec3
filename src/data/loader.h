// Makes batches on a thread of its own, one step ahead, in two buffers that never grow.
#ifndef VF_DATA_LOADER_H
#define VF_DATA_LOADER_H

#include "data/sampler.h"

enum { VF_MAX_FIELDS = 8 };

// Turns a clip into one example: an array for each field. Randomness comes from `key` alone.
typedef bool vf_example_maker(void *context, vf_recording *clip, uint64_t key, float *const *fields,
                              vf_error *error);

typedef struct {
    vf_dataset *dataset;
    vf_sampling sampling; // of the dataset's first clips
    float level;
    int field_count;
    int64_t field_floats[VF_MAX_FIELDS]; // of one example
    vf_example_maker *make_example;
    void *context;
} vf_loader_settings;

typedef struct {
    float *fields[VF_MAX_FIELDS]; // the examples one after another
    double longest_seconds;
} vf_batch;

typedef struct vf_loader vf_loader;

int64_t vf_loader_host_bytes(const vf_loader_settings *settings);

vf_loader *vf_loader_start(vf_loader_settings settings, int64_t first_step, vf_error *error);
void vf_loader_stop(vf_loader *loader); // accepts null

// The next step's batch, valid until the next call. A clip that turns out broken is reported to
// `log` and replaced by another, drawn at random.
const vf_batch *vf_loader_next(vf_loader *loader, const vf_log *log, vf_error *error);

// Waits until the thread is idle. The dataset is then the caller's, up to vf_loader_next.
void vf_loader_pause(vf_loader *loader);

#endif
