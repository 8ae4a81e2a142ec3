// Makes batches on threads of its own, one step ahead, in two buffers that never grow. A batch is
// the same whatever their number.
#pragma once

#include "data/example.h"
#include "data/sampler.h"
#include "graph/shape.h"

typedef struct {
    vf_dataset *dataset;
    vf_sampler_settings sampling; // of the dataset's first clips
    vf_example_spec spec;
    vf_lengths room; // at least the total of any batch of different clips
    vf_shard shard;  // unless zeroed, the other examples are left blank
    int threads;     // that make examples; 0 for one
} vf_loader_settings;

typedef struct vf_loader vf_loader;

// What each thread but the first adds, besides the scratch of the model's examples.
int64_t vf_loader_thread_bytes(const vf_dataset *dataset);

// Reserves all that it will hold with one thread. Null on failure.
vf_loader *vf_loader_open(vf_loader_settings settings, vf_error *error);
void vf_loader_close(vf_loader *loader); // accepts null
// Starts it, or starts it anew, with settings of the same sizes.
bool vf_loader_start(vf_loader *loader, vf_loader_settings settings, int64_t first_step,
                     vf_error *error);

// The next step's batch, valid until the next call. A clip that turns out broken is reported to
// `log` and replaced by another, drawn at random.
const vf_batch *vf_loader_next(vf_loader *loader, const vf_log *log, vf_error *error);

// The lengths that the next batch will have unless a clip turns out broken, which are known long
// before its examples. Valid until that batch is taken, and null on failure.
const vf_lengths *vf_loader_expected_lengths(vf_loader *loader);

// Makes the next batch that of another step, perhaps an earlier one. A `whole` one has no blanks.
void vf_loader_seek(vf_loader *loader, int64_t step, bool whole);

// Waits until it is idle. The dataset is then the caller's, up to vf_loader_next.
void vf_loader_pause(vf_loader *loader);
