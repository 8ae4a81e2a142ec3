// The conditioning encoder of Tortoise and XTTS: blocks of attention over the mel of a window of
// speech, which end up describing its voice.
#pragma once

#include "nn/attention_block.h"

enum { VF_CONDITIONING_BLOCKS = 6 };

typedef struct {
    int bands, width;
    vf_linear_layer entry;
    vf_attention_block blocks[VF_CONDITIONING_BLOCKS];
} vf_conditioning_encoder;

void vf_conditioning_declare(vf_conditioning_encoder *encoder, int bands, int width, int heads,
                             const vf_scope *scope);

// From some windows' mels, side by side, to their first frames, side by side in one row. The
// trainers add each block's branch to its normalised input, but Tortoise's inference to the input.
vf_tensor vf_conditioning_vectors(vf_graph *graph, const vf_conditioning_encoder *encoder,
                                  vf_tensor mels, bool has_inference_skip);
// From one window's mel to all of its frames, with the trainers' skip.
vf_tensor vf_conditioning_frames(vf_graph *graph, const vf_conditioning_encoder *encoder,
                                 vf_tensor mel);
