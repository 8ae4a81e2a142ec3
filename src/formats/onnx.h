// Reads an ONNX model for its weights: where each lies in the file, and which nodes use it. The
// weights themselves stay in the file.
#pragma once

#include "formats/tensor_file.h"

enum { VF_ONNX_NODE_INPUTS = 3 };

typedef struct {
    char *op_type;
    char *inputs[VF_ONNX_NODE_INPUTS]; // the first so many; "" for those that it lacks
    int64_t stride, dilation;          // along its first axis; 1 where it does not say
} vf_onnx_node;

// A zeroed one is empty, and vf_onnx_graph_free is due even after a failure.
typedef struct {
    // The initializers of floating-point types. An Identity or Cast of one is listed too, with the
    // same offset, since that is how exporters share equal tensors.
    vf_tensor_file initializers;
    VF_LIST(vf_onnx_node) nodes; // only those that read one of them
} vf_onnx_graph;

bool vf_onnx_read(vf_onnx_graph *graph, const vf_file *file, vf_error *error);
void vf_onnx_graph_free(vf_onnx_graph *graph);
