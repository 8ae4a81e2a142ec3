// Runs a vocoder over any number of frames in constant memory. Chunks overlap by the model's
// context, so each sample that is kept is the one that a single pass would give.
#pragma once

#include "models/model.h"

// The graph that does one chunk, from the input "frames" to the output "audio".
#define VF_VOCODER_GRAPH "vocode"

const vf_graph_def *vf_vocoder_graph_of(const vf_model_class *type); // null if it has none

// Plans the shortest chunks, with buffers for the longest.
bool vf_plan_chunks(const vf_model *model, vf_runner *runner, vf_error *error);
// Moves to the longest chunks, which waste the least, whose plan takes at most `bytes` of the
// arena's space. Returns how much of that they can use; 0 on failure.
int64_t vf_lengthen_chunks(const vf_model *model, vf_runner *runner, int64_t bytes,
                           vf_error *error);
// Of running so many frames, in the planner's units.
double vf_chunked_cost(const vf_model *model, vf_runner *runner, double frames);

vf_generate_function vf_generate_in_chunks;
// For frames that are still being made: goes on from `sink->frames` with those that the request has
// so far. Until they are complete, it waits for a chunk's worth. The first chunks are short, so
// that sound starts early.
bool vf_vocode_so_far(const vf_model *model, vf_runner *runner, const vf_request *request,
                      bool is_complete, vf_sink *sink, vf_error *error);

typedef struct {
    const float *values;
    int64_t count, channels;
} vf_frames;

// The same, for frames that are in memory.
bool vf_vocode_frames(const vf_model *model, vf_runner *runner, vf_frames frames, vf_sink *sink,
                      vf_error *error);
