// A model's form as an ONNX graph, with a JSON file beside it that says how the voice reads text.
#pragma once

#include "formats/onnx.h"
#include "formats/onnx_writer.h"
#include "models/model.h"

#define VF_ONNX_ENDING ".onnx"
#define VF_SIDECAR_ENDING ".json" // after the other

// What goes beside an export. The caller sets the first, and frees the others even after a failure.
typedef struct {
    char name[VF_MAX_NAME_BYTES + 1]; // of the voice
    json_t *sidecar;
    vf_buffer tokens; // of tokens.txt
} vf_onnx_sidecars;

typedef struct vf_onnx_form {
    const char *title;  // for messages
    const char *prefix; // of the parameters' names, which the graph's lack

    bool (*recognises)(const vf_onnx_graph *graph);
    // Lists the graph's weights in `weights`, which has its file open, under the model's names.
    // Returns the keys of the config that they and the sidecar decide, or null.
    json_t *(*import)(const vf_onnx_graph *graph, vf_tensor_file *weights, vf_error *error);
    // Builds the graph of a model that is open for generation. It declares a normalised weight as
    // one tensor, NAME.weight. Failures go to the writer's error.
    void (*export)(const vf_model *model, const vf_config *config, const vf_params *params,
                   vf_onnx_writer *w, vf_onnx_sidecars *sidecars);
} vf_onnx_form;
