// Moves tensors between the arena and files through one small buffer, changing the order of their
// axes on the way (see vf_axes).
#ifndef VF_TRAIN_TRANSFER_H
#define VF_TRAIN_TRANSFER_H

#include "formats/safetensors.h"
#include "plan/arena.h"

// A tensor moves in units, within each of which its axes change places: a row of a shared tensor,
// or a clip of a batched one.
static inline int64_t vf_unit_floats(vf_shape shape) {
    return shape.clips ? vf_clip_rows(shape, 0) * shape.channels : shape.channels;
}

typedef struct {
    int64_t floats;
    float *in_memory, *in_file; // the same numbers, in each side's order
} vf_transfer;

// Large enough for all of the store's tensors, and the graph's ports if it is not null.
// vf_transfer_close is due even after a failure.
bool vf_transfer_open(vf_transfer *t, const vf_store *store, const vf_graph *graph,
                      vf_error *error);
void vf_transfer_close(vf_transfer *t);
int64_t vf_transfer_host_bytes(const vf_transfer *t);

// Gives a slot the value of `tensor` in `file`, or its starting value if `tensor` is null.
bool vf_transfer_to_slot(vf_transfer *t, const vf_arena *arena, int slot, uint64_t seed,
                         const vf_safetensors *file, const vf_file_tensor *tensor, vf_error *error);

// Reads a whole tensor of the given shape into host memory.
bool vf_transfer_to_host(vf_transfer *t, float *to, vf_shape shape, int taps,
                         const vf_safetensors *file, const vf_file_tensor *tensor, vf_error *error);

// Writes what lies at `offset` in the arena into `tensor`, from its unit `first_unit` on. Refuses
// numbers that are not finite, so that they never replace a good checkpoint.
bool vf_transfer_to_file(vf_transfer *t, const vf_arena *arena, int64_t offset, vf_shape shape,
                         int taps, vf_safetensors *file, const vf_file_tensor *tensor,
                         int64_t first_unit, vf_error *error);

#endif
