// A stored synthesis, for comparing with the original: `replay --steps 0`. Its batch holds the
// inputs and every random draw, and the model records what it computes on the way.
#pragma once

#include "formats/tensor_file.h"
#include "graph/params.h"

typedef struct {
    const vf_tensor_file *batch;
    vf_tensor_file outputs; // in a scratch file, since their sizes are not known beforehand
} vf_replay;

// As a size in `axes`: any from 1 to `most`.
#define VF_UP_TO(most) (-(int64_t)(most))

// A tensor of the batch. Null, with the error set, unless it has such sizes.
const vf_file_tensor *vf_replay_input(const vf_tensor_file *batch, const char *name, vf_axes axes,
                                      vf_error *error);

// These refuse numbers that are not finite, and the second any but whole ones below `choices`.
bool vf_replay_read(const vf_replay *replay, const vf_file_tensor *tensor, int64_t first,
                    int64_t count, float *values, vf_error *error);
bool vf_replay_read_ids(const vf_replay *replay, const vf_file_tensor *tensor, int64_t first,
                        int64_t count, int choices, float *ids, vf_error *error);
// Matrix number `index` of a tensor [..., channels, frames], as [frames][channels].
bool vf_replay_read_frames(const vf_replay *replay, const vf_file_tensor *tensor, int64_t index,
                           float *frames, vf_error *error);

// These record the result's out/NAME, and do nothing if `replay` is null.
bool vf_replay_record(vf_replay *replay, const char *name, vf_axes axes, const float *values,
                      vf_error *error);
// Matrix number `index` of a tensor [..., channels, frames], from [frames][channels].
bool vf_replay_record_frames(vf_replay *replay, const char *name, vf_axes axes, int64_t index,
                             const float *frames, vf_error *error);
