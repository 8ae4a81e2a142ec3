// `export`: a voice for other programs.
#include "train/export.h"

#include "formats/checksum.h"
#include "models/text_config.h"
#include "train/adapt.h"
#include "train/foreign.h"
#include "train/weights.h"

bool vf_export_tensor(vf_session *s, vf_tensor_file *file, const vf_file_tensor *tensor) {
    const vf_tensor_file *source = &s->voice.weights;
    const vf_file_tensor *from = vf_tensor_file_find(source, tensor->name);
    const vf_transfer *t = &s->transfer;
    if (!from || !vf_has_sizes(from, tensor->rank, tensor->sizes))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s has lost %s, or its shape. Use an earlier or intact copy.",
                       source->file.path, tensor->name);
    for (int64_t done = 0; done < tensor->elements; done += t->floats) {
        int64_t count = vf_min(t->floats, tensor->elements - done);
        if (!vf_tensor_file_read(source, from, done, count, t->in_file, s->error) ||
            !vf_tensor_file_write(file, tensor, done, count, t->in_file, s->error))
            return false;
    }
    return true;
}

static bool is_exported(const vf_session *s, const vf_slot *slot) {
    return (slot->role == VF_WEIGHT || slot->role == VF_BUFFER) &&
           vf_has_network_of(&s->voice.weights, slot->name);
}

// What speaks must be whole. A network that only training needs may be absent.
static bool open_model(vf_session *s) {
    bool ok = vf_session_open_model(s, VF_FOR_SYNTHESIS) && vf_weights_match(s, false) &&
              vf_session_reopen_model(s, VF_FOR_TRAINING) &&
              (vf_voice_is_ours(&s->voice) ||
               vf_foreign_complete(&s->voice.weights, &s->store, s->log, s->error));
    for (int i = 0; ok && i < s->store.slots.count; i++) {
        const vf_slot *slot = &s->store.slots.items[i];
        const vf_file_tensor *tensor = NULL;
        ok = !is_exported(s, slot) || vf_fate_of(s, &s->voice, slot, &tensor) == VF_TAKEN ||
             vf_fail_as_mismatch(s, slot);
    }
    return ok && vf_transfer_open(&s->transfer, &s->store, NULL, s->error);
}

static bool export_safetensors(vf_session *s, const char *out) {
    vf_tensor_file file = {0};
    vf_position position = {s->voice.position.step, .epoch = s->voice.position.epoch};
    bool ok = vf_session_may_write(s, out, NULL) &&
              vf_voice_label(&file, s->kind, &s->config, position, s->error);
    for (int i = 0; ok && i < s->store.slots.count; i++) {
        const vf_slot *slot = &s->store.slots.items[i];
        ok = !is_exported(s, slot) || vf_safetensors_declare(&file, "", slot->name, slot->axes.rank,
                                                             slot->axes.sizes, s->error);
    }
    ok = ok && vf_safetensors_create(&file, out, s->error);
    for (int i = 0; ok && i < file.tensors.count; i++)
        ok = vf_export_tensor(s, &file, &file.tensors.items[i]);
    ok = ok && vf_checksum_commit(&file, s->error);
    if (ok)
        vf_say(s->log, "wrote %s: %d tensors, %s.", out, file.tensors.count,
               vf_size_text(file.data_bytes).text);
    vf_tensor_file_close(&file);
    return ok;
}

static void name_dictionaries(const vf_session *s) {
    const vf_text_key keys[] = {VF_CMUDICT_KEY, VF_LEXICON_KEY};
    for (int i = 0; s->kind->text && i < VF_COUNT(keys); i++)
        if (json_string_length(vf_text_value(&s->config, keys[i])))
            vf_say(s->log,
                   "the voice also needs %s. Where that lies elsewhere, give --set %s=FILE.",
                   json_string_value(vf_text_value(&s->config, keys[i])),
                   vf_text_key_name(&s->config, keys[i]).text);
}

void vf_export(voicefit_job *job, const char *voice, const char *out) {
    vf_session s = vf_session_for(job, VF_NO_DEVICE);
    if (vf_session_configure(&s, NULL, voice) && open_model(&s) &&
        (vf_ends_with(out, ".safetensors") ? export_safetensors : vf_export_for_original)(&s, out))
        name_dictionaries(&s);
    vf_session_close(&s);
}
