#include "models/vits/onnx_voice.h"

static json_t *import_voice(const vf_onnx_graph *graph, vf_tensor_file *weights, vf_error *error) {
    json_t *config = json_object();
    if (vf_piper_import_network(graph, weights, config, error) &&
        vf_piper_import_sidecar(weights->file.path, config, error))
        return config;
    json_decref(config);
    return NULL;
}

static void export_voice(const vf_model *model, const vf_config *config, const vf_params *params,
                         vf_onnx_writer *w, vf_onnx_sidecars *sidecars) {
    vf_piper_build_graph(&((const vits *)model)->config, params, w);
    vf_piper_describe(model, config, w, sidecars);
}

const vf_onnx_form vf_vits_onnx_form = {.title = "a Piper voice, which is a VITS",
                                        .prefix = VITS_G,
                                        .recognises = vf_piper_recognises,
                                        .import = import_voice,
                                        .export = export_voice};
