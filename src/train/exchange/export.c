// `export`: a voice for other programs.
#include "train/exchange/export.h"

#include "formats/checksum.h"
#include "models/text_config.h"
#include "train/exchange/foreign.h"
#include "train/exchange/merge.h"
#include "train/outputs.h"
#include "train/session/adapt.h"
#include "train/session/weights.h"

static bool is_exported(const vf_session *s, const vf_slot *slot) {
    return vf_is_in_state_dict(slot) && vf_has_network_of(&s->voice.weights, slot->name);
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
    if (ok && vf_tensor_file_has_prefix(&s->voice.weights, VF_LORA_PREFIX)) {
        vf_say(s->log, "merging the LoRA adapters into the weights.");
        ok = vf_config_rewrite(&s->config, s->kind->schema.lora_key, json_integer(0));
    }
    return ok && vf_transfer_open(&s->transfer, &s->store, NULL, s->error);
}

static bool export_safetensors(vf_session *s, const char *out) {
    vf_tensor_file file = {0};
    vf_position position = {s->voice.position.step, .epoch = s->voice.position.epoch,
                            .had_extras = s->voice.position.had_extras};
    bool ok = vf_may_write(s, "--out", out, VF_FORMAT_SAFETENSORS) &&
              vf_voice_label(&file, s->kind, &s->config, position, s->error);
    for (int i = 0; ok && i < s->store.slots.count; i++) {
        const vf_slot *slot = &s->store.slots.items[i];
        ok = !is_exported(s, slot) || vf_safetensors_declare(&file, "", slot->name, slot->axes.rank,
                                                             slot->axes.sizes, s->error);
    }
    ok = ok && vf_safetensors_create(&file, out, s->error);
    for (int i = 0; ok && i < file.tensors.count; i++)
        ok = vf_write_merged(s, &file, &file.tensors.items[i]);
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
        if (vf_text_setting(&s->config, keys[i]))
            vf_say(
                s->log, "the voice also needs %s. Where that lies elsewhere, give --set %s=FILE.",
                vf_text_setting(&s->config, keys[i]), vf_text_key_name(&s->config, keys[i]).text);
}

void vf_export(voicefit_job *job, const char *voice, const char *out) {
    vf_session s = vf_session_for(job, VF_NO_DEVICE);
    if (vf_session_configure(&s, NULL, voice) && open_model(&s) &&
        (vf_ends_with(out, ".safetensors") ? export_safetensors : vf_export_for_original)(&s, out))
        name_dictionaries(&s);
    vf_session_close(&s);
}
