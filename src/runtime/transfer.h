// Moves tensors between the arena and files through one small buffer, changing the order of their
// axes on the way (see vf_axes). Files hold float32, whatever type a parameter has.
#pragma once

#include "formats/tensor_file.h"
#include "runtime/arena.h"

typedef struct {
    int64_t floats;
    float *in_memory, *in_file; // the same numbers, in each side's order
    int threads;                // that draw starting values
} vf_transfer;

// Large enough for all of the parameters, and the graph's outputs if it is not null.
// vf_transfer_close is due even after a failure.
bool vf_transfer_open(vf_transfer *t, const vf_params *params, const vf_graph *graph,
                      vf_error *error);
// For a discrete device. Each copy waits for it, so they are larger, and the host's cores are idle.
bool vf_transfer_open_discrete(vf_transfer *t, const vf_params *params, const vf_graph *graph,
                               int threads, vf_error *error);
void vf_transfer_close(vf_transfer *t);

// Gives a parameter the value of `tensor` in `file`, and its starting value wherever there is none.
// A moving average starts as its weight, which must therefore have been given a value.
bool vf_transfer_to_param(vf_transfer *t, const vf_arena *arena, int param, uint64_t seed,
                          const vf_tensor_file *file, const vf_file_tensor *tensor,
                          vf_error *error);

// The same for whole rows from the element `first` on, which the caller has put in `in_file`.
bool vf_transfer_rows_to_param(vf_transfer *t, const vf_arena *arena, int param, int64_t first,
                               int64_t floats, const vf_tensor_file *file, vf_error *error);

// Refuses numbers that are not finite, so that they never replace a good checkpoint.
bool vf_transfer_from_param(vf_transfer *t, const vf_arena *arena, int param, vf_tensor_file *file,
                            const vf_file_tensor *tensor, vf_error *error);

// Writes an output to its place in `tensor`, where zeros pad each clip.
bool vf_transfer_output(vf_transfer *t, const vf_arena *arena, const vf_output_rows *output,
                        int taps, vf_tensor_file *file, const vf_file_tensor *tensor,
                        vf_error *error);
