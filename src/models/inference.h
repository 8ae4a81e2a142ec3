// What the graphs for speaking share.
#ifndef VF_MODELS_INFERENCE_H
#define VF_MODELS_INFERENCE_H

#include "graph/ops.h"

// An input with the same number of rows for each clip.
static inline vf_tensor vf_even_input(vf_graph *graph, const char *name, int64_t rows,
                                      int channels) {
    return vf_input(graph, name, vf_even_shape(graph, rows, channels), (vf_axes){0});
}

#endif
