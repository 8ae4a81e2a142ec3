// Any bytes as a Piper voice: an ONNX model and then, after the mark, its JSON file.
#include "base/numbers.h"
#include "base/strings.h"
#include "checkpoint/checkpoint.h"
#include "fuzzing.h"

#define MARK "\nSIDECAR\n"

static void put_voice(const uint8_t *data, size_t size) {
    const uint8_t *mark = vf_memmem(data, size, MARK, strlen(MARK));
    put_file("voice.onnx", data, mark ? (size_t)(mark - data) : size);
    remove("voice.onnx.json");
    if (mark)
        put_file("voice.onnx.json", mark + strlen(MARK),
                 size - (size_t)(mark - data) - strlen(MARK));
}

// The config that the file implies must be refused or accepted like any other.
static void read_config(const vf_checkpoint *voice) {
    vf_error error = {0};
    vf_config config;
    bool ok = vf_config_begin(&config, voice->type->config, &(vf_log){0}, &error) &&
              vf_checkpoint_overlay_config(voice, &config);
    MUST(error.status == (ok ? VF_OK : VF_BAD_INPUT));
    vf_config_free(&config);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    vf_error error = {0};
    vf_checkpoint voice;
    float values[64];
    put_voice(data, size);
    bool ok = vf_checkpoint_open(&voice, "voice.onnx", &(vf_log){0}, &error);
    MUST(error.status == (ok ? VF_OK : VF_BAD_INPUT));
    for (int i = 0; ok && i < voice.weights.tensors.count; i++) {
        const vf_file_tensor *tensor = &voice.weights.tensors.items[i];
        int64_t count = vf_min(tensor->elements, VF_COUNT(values));
        // Whatever was listed lies within the file.
        MUST(vf_tensor_file_read(&voice.weights, tensor, tensor->elements - count, count, values,
                                 &error));
    }
    if (ok) {
        MUST(voice.type);
        read_config(&voice);
    }
    vf_checkpoint_close(&voice);
    return 0;
}
