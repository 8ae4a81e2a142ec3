// Makes batches on a thread of its own, one step ahead, in two buffers that never grow.
#ifndef VF_DATA_LOADER_H
#define VF_DATA_LOADER_H

#include "data/example.h"
#include "data/sampler.h"
#include "graph/shape.h"

typedef struct {
    vf_dataset *dataset;
    vf_sampling sampling; // of the dataset's first clips
    vf_example_recipe recipe;
    vf_extent room; // at least the total of any batch of different clips
    vf_share share; // unless zeroed, the other examples are left blank
} vf_loader_settings;

typedef struct vf_loader vf_loader;

int64_t vf_loader_host_bytes(const vf_loader_settings *settings);

vf_loader *vf_loader_start(vf_loader_settings settings, int64_t first_step, vf_error *error);
void vf_loader_stop(vf_loader *loader); // accepts null

// The next step's batch, valid until the next call. A clip that turns out broken is reported to
// `log` and replaced by another, drawn at random.
const vf_batch *vf_loader_next(vf_loader *loader, const vf_log *log, vf_error *error);

// Makes the next batch that of another step, perhaps an earlier one. A `whole` one has no blanks.
void vf_loader_seek(vf_loader *loader, int64_t step, bool whole);

// Waits until the thread is idle. The dataset is then the caller's, up to vf_loader_next.
void vf_loader_pause(vf_loader *loader);

#endif
