// Any bytes as a file of weights: PyTorch's in either form, safetensors or npy.
#include "checkpoint/import_state.h"
#include "formats/npy.h"
#include "fuzzing.h"
#include "models/registry.h"

// As each trainer's checkpoint, for a model whose parameters are the file's own tensors.
static void read_saved_state(vf_checkpoint *voice, const vf_upstream_format *x) {
    vf_error error = {0};
    vf_params store = {.error = &error};
    vf_upstream_format plain = *x;
    plain.group_of = NULL; // which would need a model
    for (int i = 0; i < voice->weights.tensors.count; i++)
        vf_params_add(&store, (vf_param){.role = VF_WEIGHT}, "%.80s",
                      voice->weights.tensors.items[i].name);
    vf_saved_run run;
    vf_file_close(&voice->weights.state);
    bool ok = vf_file_open(&voice->weights.state, "weights", &error) &&
              vf_read_saved_run(voice, &(vf_config){.error = &error}, x, &run, &(vf_log){0}) &&
              vf_list_saved_moments(&voice->weights, &plain, NULL, &store, &error);
    MUST(error.status == (ok ? VF_OK : VF_BAD_INPUT));
    vf_params_free(&store);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    vf_error error = {0};
    vf_checkpoint voice;
    float values[64];
    put_file("weights", data, size);
    bool ok = vf_checkpoint_open(&voice, "weights", &(vf_log){0}, &error);
    MUST(error.status == (ok ? VF_OK : VF_BAD_INPUT));
    for (const vf_model_class *const *type = vf_models; ok && *type; type++)
        if ((*type)->upstream && (*type)->upstream->items->kind)
            read_saved_state(&voice, (*type)->upstream);
    for (int i = 0; ok && i < voice.weights.tensors.count; i++) {
        const vf_file_tensor *tensor = &voice.weights.tensors.items[i];
        int64_t count = vf_min(tensor->elements, VF_COUNT(values));
        // Whatever was listed lies within the file.
        MUST(tensor->type == VF_FILE_OTHER ||
             vf_tensor_file_read(&voice.weights, tensor, tensor->elements - count, count, values,
                                 &error));
    }
    vf_checkpoint_close(&voice);

    vf_npy npy = {0};
    error = (vf_error){0};
    ok = vf_npy_open(&npy, "weights", &error);
    MUST(error.status == (ok ? VF_OK : VF_BAD_INPUT));
    vf_file_close(&npy.file);
    return 0;
}
