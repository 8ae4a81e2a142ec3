#include "train/session/weights.h"

#include "formats/checksum.h"
#include "train/exchange/merge.h"
#include "train/exchange/sequel.h"
#include "train/session/adapt.h"

#include <string.h>

static bool is_in_files(const vf_slot *slot, bool moments) {
    return slot->role != VF_CONSTANT && (moments || slot->role != VF_MOMENT);
}

bool vf_weights_match(vf_session *s, bool resuming) {
    if (!vf_voice_path(&s->voice))
        return true;
    if (!s->voice.is_continued)
        return vf_adapt_voice(s, resuming);
    bool has_all_moments = vf_voice_is_ours(&s->voice) &&
                           vf_tensor_file_has_prefix(&s->voice.weights, VF_MOMENT_PREFIX);
    if (!vf_adapt_voice(s, has_all_moments) || !vf_sequel_add_moments(s))
        return false;
    vf_sequel_announce(s);
    return true;
}

bool vf_weights_take_arena(vf_session *s, int64_t space_bytes) {
    if (s->device.family)
        s->device_bytes = vf_peak_bytes(&s->arena, s->needs, &(vf_plan){.bytes = space_bytes});
    return vf_arena_take(&s->arena, space_bytes, s->error);
}

// A blank's row comes after the symbols', however many those have become.
static bool load_embedding(vf_session *s, const vf_voice *voice, int index,
                           const vf_file_tensor *tensor) {
    const vf_slot *slot = &s->store.slots.items[index];
    vf_file_tensor symbols = *tensor;
    symbols.elements = voice->symbol_rows * slot->shape.channels;
    int64_t blank_floats = tensor->elements - symbols.elements, size = sizeof(float);
    int64_t place = s->arena.slot_offsets[index] + (vf_elements(slot->shape) - blank_floats) * size;
    return vf_transfer_to_slot(&s->transfer, &s->arena, index, s->model->seed, &voice->weights,
                               &symbols, s->error) &&
           (!blank_floats ||
            (vf_tensor_file_read(&voice->weights, tensor, symbols.elements, blank_floats,
                                 s->transfer.in_file, s->error) &&
             vf_arena_write(&s->arena, place, s->transfer.in_file, blank_floats * size, s->error)));
}

// In a file a kernel's row is [input][tap], so the voice's is the start of the model's.
static bool load_widened(vf_session *s, const vf_voice *voice, int index,
                         const vf_file_tensor *tensor) {
    vf_shape shape = s->store.slots.items[index].shape;
    int64_t given = tensor->elements / shape.rows;
    for (int64_t row = 0; row < shape.rows; row++) {
        float *values = memset(s->transfer.in_file, 0, (size_t)shape.channels * sizeof(float));
        if (!vf_tensor_file_read(&voice->weights, tensor, row * given, given, values, s->error) ||
            !vf_transfer_rows_to_slot(&s->transfer, &s->arena, index, row * shape.channels,
                                      shape.channels, &voice->weights, s->error))
            return false;
    }
    return true;
}

static bool load_slot(vf_session *s, const vf_voice *voice, int index, bool resuming) {
    const vf_slot *slot = &s->store.slots.items[index];
    const vf_file_tensor *tensor = NULL;
    bool moments = resuming || voice->is_continued || vf_has_average(voice, slot);
    vf_fate fate = is_in_files(slot, moments) ? vf_fate_of(s, voice, slot, &tensor) : VF_ABSENT;
    if (fate == VF_GROWN && vf_is_embedding(s, slot))
        return load_embedding(s, voice, index, tensor);
    if (fate == VF_WIDENED)
        return load_widened(s, voice, index, tensor);
    if (fate == VF_TAKEN && voice->merges_adapters && vf_has_adapter(voice, tensor))
        return vf_load_merged(s, index, tensor);
    return vf_transfer_to_slot(&s->transfer, &s->arena, index, s->model->seed, &voice->weights,
                               tensor, s->error);
}

bool vf_weights_load(vf_session *s, const vf_voice *voice, vf_slot_range slots, bool resuming) {
    for (int i = slots.first; i < slots.end; i++)
        if (!load_slot(s, voice, i, resuming))
            return false;
    return true;
}

bool vf_weights_start(vf_session *s, int64_t space_bytes, bool resuming) {
    s->skipped_steps = resuming || s->voice.is_continued ? s->voice.position.skipped_steps : 0;
    return vf_weights_take_arena(s, space_bytes) &&
           vf_weights_load(s, &s->voice, (vf_slot_range){0, s->store.slots.count}, resuming);
}

bool vf_weights_declare(const vf_session *s, vf_tensor_file *file, const char *prefix, bool moments,
                        vf_error *error) {
    for (int i = 0; i < s->store.slots.count; i++) {
        const vf_slot *slot = &s->store.slots.items[i];
        if (is_in_files(slot, moments) &&
            !vf_safetensors_declare(file, prefix, slot->name, slot->axes.rank, slot->axes.sizes,
                                    error))
            return false;
    }
    return true;
}

bool vf_weights_write(vf_session *s, vf_tensor_file *file, int first_tensor, bool moments,
                      vf_error *error) {
    const vf_file_tensor *tensor = file->tensors.items + first_tensor;
    for (int i = 0; i < s->store.slots.count; i++) {
        const vf_slot *slot = &s->store.slots.items[i];
        if (is_in_files(slot, moments) &&
            !vf_transfer_from_slot(&s->transfer, &s->arena, i, file, tensor++, error))
            return false;
    }
    return true;
}

int64_t vf_checkpoint_bytes(const vf_session *s) {
    int64_t bytes = 256 * VF_KIB; // of its header
    for (int i = 0; i < s->store.slots.count; i++)
        if (is_in_files(&s->store.slots.items[i], true))
            bytes += vf_elements(s->store.slots.items[i].shape) * (int64_t)sizeof(float);
    return bytes;
}

bool vf_checkpoint_save(vf_session *s, const char *run, vf_position position, vf_error *error) {
    vf_tensor_file file = {0};
    char *path = vf_checkpoint_path(run, position.step, error);
    bool ok = path && vf_voice_label(&file, s->kind, &s->config, position, error) &&
              vf_weights_declare(s, &file, "", true, error) &&
              vf_safetensors_create(&file, path, error) &&
              vf_weights_write(s, &file, 0, true, error) && vf_checksum_commit(&file, error);
    vf_tensor_file_close(&file);
    vf_free(path);
    return ok;
}
