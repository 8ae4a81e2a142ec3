#include "train/weights.h"

#include "base/words.h"
#include "formats/checksum.h"
#include "train/adapt.h"

#include <inttypes.h>
#include <string.h>

// PyTorch's batch norm keeps one, and nothing reads it.
#define BATCH_COUNTER ".num_batches_tracked"

static bool is_in_files(const vf_slot *slot, bool moments) {
    return slot->role != VF_CONSTANT && (moments || slot->role != VF_MOMENT);
}

// A tensor's network is the start of its name, up to the first dot.
static int network_length(const char *name) {
    return (int)strcspn(name, ".");
}

static bool same_network(const char *a, const char *b) {
    return strncmp(a, b, (size_t)network_length(a) + 1) == 0;
}

static bool voice_has_network(const vf_tensor_file *file, const char *name) {
    for (int i = 0; i < file->tensors.count; i++)
        if (same_network(name, file->tensors.items[i].name))
            return true;
    return false;
}

static bool mismatch(const vf_session *s, const char *name, const char *in_file,
                     const char *in_model) {
    return VF_FAIL(
        s->error, VF_BAD_INPUT,
        "%s does not match the config: %s is %s there, but %s in the model. Give the config "
        "that it was trained with (--config).",
        vf_voice_path(&s->voice), name, in_file, in_model);
}

static bool match_slot(const vf_session *s, const vf_slot *slot) {
    const vf_file_tensor *tensor = vf_tensor_file_find(&s->voice.weights, slot->name);
    vf_axes axes = slot->axes;
    if (tensor && tensor->rank && slot->grows)
        axes.sizes[0] = vf_min(axes.sizes[0], tensor->sizes[0]);
    return (tensor && vf_has_sizes(tensor, axes.rank, axes.sizes)) ||
           mismatch(s, slot->name,
                    tensor ? vf_sizes_text(tensor->rank, tensor->sizes).text : "absent",
                    vf_sizes_text(slot->axes.rank, slot->axes.sizes).text);
}

// Layers that the config leaves out would otherwise be dropped in silence.
static bool has_no_surplus(const vf_session *s) {
    const vf_tensor_file *file = &s->voice.weights;
    for (int t = 0; t < file->tensors.count; t++) {
        const vf_file_tensor *tensor = &file->tensors.items[t];
        bool related = false, known = false;
        for (int i = 0; i < s->store.slots.count && !known; i++) {
            const vf_slot *slot = &s->store.slots.items[i];
            related =
                related || (slot->role == VF_WEIGHT && same_network(slot->name, tensor->name));
            known = strcmp(slot->name, tensor->name) == 0;
        }
        if (related && !known && !vf_starts_fresh(s, tensor->name) &&
            !vf_ends_with(tensor->name, BATCH_COUNTER))
            return mismatch(s, tensor->name, vf_sizes_text(tensor->rank, tensor->sizes).text,
                            "absent");
    }
    return true;
}

static bool knows_fresh_tensors(const vf_session *s) {
    const json_t *names = vf_fresh_tensors(s);
    for (size_t n = 0; n < json_array_size(names); n++) {
        const char *name = json_string_value(json_array_get(names, n));
        if (!vf_store_has(&s->store, name) && !vf_tensor_file_find(&s->voice.weights, name) &&
            !vf_ends_with(name, BATCH_COUNTER))
            return VF_FAIL(
                s->error, VF_BAD_INPUT,
                "%s names \"%s\", but there is no such tensor. Give whole names, such as %s.",
                s->kind->schema.fresh_key, name, s->kind->schema.embedding);
    }
    return true;
}

// As in the original, a list also excuses what the voice lacks.
static bool is_left_fresh(const vf_session *s, const vf_slot *slot) {
    bool is_listed = vf_starts_fresh(s, slot->name);
    if (!is_listed && (!json_array_size(vf_fresh_tensors(s)) ||
                       vf_tensor_file_find(&s->voice.weights, slot->name)))
        return false;
    vf_say(s->log, "%s starts fresh, since %s %s it.", slot->name,
           is_listed ? s->kind->schema.fresh_key : vf_voice_path(&s->voice),
           is_listed ? "names" : "lacks");
    return true;
}

bool vf_weights_match(const vf_session *s, bool resuming) {
    const char *path = vf_voice_path(&s->voice), *fresh = "";
    if (!path || !knows_fresh_tensors(s))
        return !path;
    if (vf_adapts(s))
        return vf_say_adaptation(s);
    int64_t loaded = 0;
    bool trains = false;
    for (int i = 0; i < s->store.slots.count; i++) {
        const vf_slot *slot = &s->store.slots.items[i];
        trains = trains || slot->role == VF_MOMENT;
        if (!is_in_files(slot, resuming) || same_network(slot->name, fresh) ||
            is_left_fresh(s, slot))
            continue;
        // What speaks is never made up: a vocoder's first network, or any of another model.
        if (loaded && !resuming && !s->kind->text &&
            !voice_has_network(&s->voice.weights, slot->name)) {
            fresh = slot->name;
            vf_say(s->log,
                   "%s has no weights for %.*s, which starts fresh; the voice will get worse "
                   "before it gets better.",
                   path, network_length(fresh), fresh);
        } else if (!match_slot(s, slot)) {
            return false;
        } else {
            loaded += vf_elements(slot->shape);
        }
    }
    if (!has_no_surplus(s))
        return false;
    if (trains && !resuming)
        vf_say(s->log, "starting from %" PRId64 " weights in %s, with a fresh optimizer.", loaded,
               path);
    return true;
}

bool vf_weights_take_arena(vf_session *s, int64_t space_bytes) {
    if (s->device.family)
        s->device_bytes = vf_peak_bytes(&s->arena, s->needs, &(vf_plan){.bytes = space_bytes});
    return vf_arena_take(&s->arena, space_bytes, s->error);
}

bool vf_weights_load(vf_session *s, const vf_voice *voice, vf_slot_range slots, bool resuming) {
    const vf_tensor_file *file = &voice->weights;
    for (int i = slots.first; i < slots.end; i++) {
        const vf_slot *slot = &s->store.slots.items[i];
        const vf_file_tensor *tensor =
            is_in_files(slot, resuming) && !vf_starts_fresh(s, slot->name)
                ? vf_tensor_file_find(file, slot->name)
                : NULL;
        tensor = tensor && vf_adapts(s) ? vf_adapted_tensor(file, slot) : tensor;
        if (!vf_transfer_to_slot(&s->transfer, &s->arena, i, s->model->seed, file, tensor,
                                 s->error))
            return false;
    }
    return true;
}

bool vf_weights_start(vf_session *s, int64_t space_bytes, bool resuming) {
    s->skipped_steps = resuming ? s->voice.skipped_steps : 0;
    return vf_weights_take_arena(s, space_bytes) &&
           vf_weights_load(s, &s->voice, (vf_slot_range){0, s->store.slots.count}, resuming);
}

bool vf_weights_declare(const vf_session *s, vf_tensor_file *file, const char *prefix,
                        bool moments) {
    for (int i = 0; i < s->store.slots.count; i++) {
        const vf_slot *slot = &s->store.slots.items[i];
        if (is_in_files(slot, moments) &&
            !vf_safetensors_declare(file, prefix, slot->name, slot->axes.rank, slot->axes.sizes,
                                    s->error))
            return false;
    }
    return true;
}

bool vf_weights_write(vf_session *s, vf_tensor_file *file, int first_tensor, bool moments) {
    const vf_file_tensor *tensor = file->tensors.items + first_tensor;
    for (int i = 0; i < s->store.slots.count; i++) {
        const vf_slot *slot = &s->store.slots.items[i];
        if (is_in_files(slot, moments) &&
            !vf_transfer_from_slot(&s->transfer, &s->arena, i, file, tensor++, s->error))
            return false;
    }
    return true;
}

bool vf_checkpoint_save(vf_session *s, const char *run, int64_t step, int64_t skipped_steps) {
    vf_tensor_file file = {0};
    char *path = vf_checkpoint_path(run, step, s->error);
    bool ok = path && vf_voice_label(&file, s->kind, &s->config, step, skipped_steps, s->error) &&
              vf_weights_declare(s, &file, "", true) &&
              vf_safetensors_create(&file, path, s->error) && vf_weights_write(s, &file, 0, true) &&
              vf_checksum_commit(&file, s->error);
    if (ok)
        vf_say(s->log, "saved %s", path);
    vf_tensor_file_close(&file);
    vf_free(path);
    return ok;
}
