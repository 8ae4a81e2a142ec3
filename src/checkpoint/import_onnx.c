#include "checkpoint/import_onnx.h"

#include "base/strings.h"
#include "checkpoint/import.h"
#include "models/onnx_form.h"
#include "models/registry.h"
#include "models/upstream.h"

bool vf_is_onnx_name(const char *path) {
    return vf_ends_with(path, VF_ONNX_ENDING);
}

static const vf_onnx_form *form_of(const vf_onnx_graph *graph, const char *path, vf_error *error) {
    vf_buffer titles = {0};
    const vf_onnx_form *found = NULL;
    for (const vf_model_class *const *type = vf_models; *type && !found; type++) {
        const vf_onnx_form *form = (*type)->upstream ? (*type)->upstream->onnx : NULL;
        if (form && form->recognises(graph))
            found = form;
        else if (form)
            vf_buffer_format(&titles, error, "%s%s", titles.count ? " or " : "", form->title);
    }
    if (!found)
        vf_error_set(error, VF_BAD_INPUT,
                     "%s is an ONNX model of an architecture that voicefit does not read. Give %s.",
                     path, vf_buffer_text(&titles));
    vf_free(titles.items);
    return found;
}

bool vf_import_onnx(vf_tensor_file *weights, vf_error *error) {
    vf_onnx_graph graph = {0};
    const vf_onnx_form *form = vf_onnx_read(&graph, &weights->file, error)
                                   ? form_of(&graph, weights->file.path, error)
                                   : NULL;
    json_t *config = form ? form->import(&graph, weights, error) : NULL;
    bool ok = config && vf_note_imported_config(weights, config, error);
    json_decref(config);
    vf_onnx_graph_free(&graph);
    return ok;
}
