// A Piper voice: NAME.onnx, which holds the part of the generator that speaks, and NAME.onnx.json.
#pragma once

#include "models/onnx_form.h"
#include "models/vits/vits.h"

extern const vf_onnx_form vf_vits_onnx_form;

// ---- onnx_import.c

bool vf_piper_recognises(const vf_onnx_graph *graph);
// Lists the weights under piper1's names, and sets the keys of the network that they imply.
bool vf_piper_import_network(const vf_onnx_graph *graph, vf_tensor_file *weights, json_t *config,
                             vf_error *error);

// ---- onnx_graph.c

void vf_piper_build_graph(const vits_config *config, const vf_params *params, vf_onnx_writer *w);

// ---- onnx_sidecar.c

// Sets the keys of the audio, the text and the speakers, from the JSON file beside `voice`.
bool vf_piper_import_sidecar(const char *voice, json_t *config, vf_error *error);
// The same from that file's values. `config` must have num_speakers.
bool vf_piper_take_sidecar(const json_t *sidecar, const char *path, json_t *config,
                           vf_error *error);
json_t *vf_piper_sidecar(const vf_model *model, const vf_config *config, const char *name,
                         vf_error *error);
// Says the same for Piper in the sidecar, and for sherpa-onnx in the tokens and the metadata.
void vf_piper_describe(const vf_model *model, const vf_config *config, vf_onnx_writer *w,
                       vf_onnx_sidecars *sidecars);
