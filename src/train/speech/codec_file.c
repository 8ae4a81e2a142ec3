#include "train/speech/codec_file.h"

#include <string.h>

const vf_file_tensor *vf_codec_tensor(const vf_voice *file, const vf_slot *slot) {
    const vf_file_tensor *tensor = vf_tensor_file_find(&file->weights, slot->name);
    return tensor ? tensor
                  : vf_tensor_file_find(&file->weights, slot->name + strlen(VF_CODEC_PREFIX));
}

bool vf_codec_file_open(vf_voice *file, vf_session *s, const vf_store *store, vf_slot_range slots,
                        vf_error *error) {
    *file = (vf_voice){0};
    const char *path = vf_codec_of(s->kind)->prepare(s->model, &s->config, error);
    if (!path || !vf_voice_open(file, path, s->log, error))
        return false;
    for (int i = slots.first; i < slots.end; i++) {
        const vf_slot *slot = &store->slots.items[i];
        const vf_file_tensor *tensor = vf_codec_tensor(file, slot);
        if (!tensor || !vf_has_sizes(tensor, slot->axes.rank, slot->axes.sizes))
            return VF_FAIL(error, VF_BAD_INPUT,
                           "%s is not the DVAE of this config: %s is %s there, but should be %s. "
                           "Give another with --set dvae=FILE, or its sizes with --set "
                           "dvae_config=FILE.",
                           path, slot->name + strlen(VF_CODEC_PREFIX),
                           tensor ? vf_sizes_text(tensor->rank, tensor->sizes).text : "absent",
                           vf_sizes_text(slot->axes.rank, slot->axes.sizes).text);
    }
    return true;
}

bool vf_codec_file_load(const vf_voice *file, vf_transfer *transfer, const vf_arena *arena,
                        vf_slot_range slots, vf_error *error) {
    for (int i = slots.first; i < slots.end; i++)
        if (!vf_transfer_to_slot(transfer, arena, i, 0, &file->weights,
                                 vf_codec_tensor(file, &arena->store->slots.items[i]), error))
            return false;
    return true;
}
