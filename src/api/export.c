// `export`: a voice for other programs.
#include "api/commands.h"
#include "checkpoint/import.h"
#include "checkpoint/import_onnx.h"
#include "config/text_keys.h"
#include "export/onnx.h"
#include "export/upstream.h"
#include "formats/checksum.h"
#include "session/companions.h"
#include "session/lora_merge.h"
#include "session/outputs.h"
#include "session/resolve_config.h"
#include "session/state_dict.h"
#include "session/weights.h"

static bool is_exported(const vf_session *s, const vf_param *param) {
    return vf_is_in_state_dict(param) && vf_has_network_of(&s->checkpoint.weights, param->name);
}

static bool holds_only_declared(const vf_session *s) {
    const vf_tensor_file *voice = &s->checkpoint.weights;
    for (int i = 0; i < voice->tensors.count; i++)
        if (!vf_params_has(&s->runner.params, voice->tensors.items[i].name))
            return false;
    return true;
}

// A voice from an ONNX file lacks parts of the very network that speaks. A published folder holds
// nothing else.
static bool takes_only_speech(const vf_session *s, const char *out) {
    return vf_is_onnx_name(out) || vf_has_companions(s->type) ||
           (vf_ends_with(out, ".safetensors") && holds_only_declared(s));
}

static bool has_training_parts(const vf_session *s, const char *out) {
    const char *const *parts = s->type->training_only;
    if (s->model->adapts && !vf_ends_with(out, ".safetensors"))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--out %s: %s was adapted, without the networks that another trainer needs. "
                       "End --out in .onnx or .safetensors.",
                       out, vf_checkpoint_path(&s->checkpoint));
    return !parts || vf_tensor_file_has_prefix(&s->checkpoint.weights, parts[0]) ||
           VF_FAIL(s->error, VF_BAD_INPUT,
                   "--out %s: %s holds only what speaks, and a trainer needs %s* too. End --out in "
                   ".onnx or .safetensors, or train with --init from it first.",
                   out, vf_checkpoint_path(&s->checkpoint), parts[0]);
}

// What speaks must be whole. A network that only training needs may be absent.
static bool open_model(vf_session *s, const char *out) {
    bool ok = vf_session_open_model(s, VF_GENERATE | VF_EXPORT) && vf_weights_match(s, false) &&
              (takes_only_speech(s, out) ||
               (has_training_parts(s, out) && vf_session_reopen_model(s, VF_TRAIN))) &&
              (vf_checkpoint_is_ours(&s->checkpoint) ||
               vf_import_complete(&s->checkpoint.weights, &s->runner.params, s->log, s->error));
    for (int i = 0; ok && i < s->runner.params.count; i++) {
        const vf_param *param = &s->runner.params.items[i];
        const vf_file_tensor *tensor = NULL;
        ok = !is_exported(s, param) ||
             vf_match_param(s, &s->checkpoint, param, &tensor) == VF_EXACT ||
             vf_fail_as_mismatch(s, param);
    }
    if (ok && vf_tensor_file_has_prefix(&s->checkpoint.weights, VF_LORA_PREFIX)) {
        vf_logf(s->log, "merging the LoRA adapters into the weights.");
        ok = vf_config_rewrite(&s->config, vf_key_for(s->type->config, VF_KEY_LORA_RANK),
                               json_integer(0));
    }
    return ok && vf_transfer_open(&s->runner.transfer, &s->runner.params, NULL, s->error);
}

static bool export_safetensors(vf_session *s, const char *out) {
    vf_tensor_file file = {0};
    vf_train_state state = {s->checkpoint.train_state.step,
                            .epoch = s->checkpoint.train_state.epoch,
                            .had_extras = s->checkpoint.train_state.had_extras};
    bool ok = vf_may_write(s, "--out", out, VF_FORMAT_SAFETENSORS) &&
              vf_checkpoint_add_metadata(&file, s->type, &s->config, state, s->error);
    for (int i = 0; ok && i < s->runner.params.count; i++) {
        const vf_param *param = &s->runner.params.items[i];
        ok = !is_exported(s, param) ||
             vf_safetensors_declare(&file, "", param->name, param->axes.rank, param->axes.sizes,
                                    s->error);
    }
    ok = ok && vf_safetensors_create(&file, out, s->error);
    for (int i = 0; ok && i < file.tensors.count; i++)
        ok = vf_write_merged(s, &file, &file.tensors.items[i]);
    ok = ok && vf_checksum_commit(&file, s->error);
    if (ok)
        vf_logf(s->log, "wrote %s: %d tensors, %s.", out, file.tensors.count,
                vf_size_text(file.data_bytes).text);
    vf_tensor_file_close(&file);
    return ok;
}

static void name_dictionaries(const vf_session *s) {
    const vf_text_key keys[] = {VF_CMUDICT_KEY, VF_LEXICON_KEY};
    for (int i = 0; s->type->text && i < VF_COUNT(keys); i++)
        if (vf_text_setting(&s->config, keys[i]))
            vf_logf(
                s->log, "the voice also needs %s. Where that lies elsewhere, give --set %s=FILE.",
                vf_text_setting(&s->config, keys[i]), vf_text_key_name(&s->config, keys[i]).text);
}

static void name_companions(const vf_session *s) {
    for (const vf_companion *c = s->type->upstream->companions; c->name; c++)
        if (c->key && !c->is_for_training)
            vf_logf(s->log,
                    "the voice also needs its %s. Keep that beside it, or give --set %s=FILE.",
                    c->name, c->key);
}

static bool write_voice(vf_session *s, const char *out) {
    if (vf_is_onnx_name(out))
        return vf_has_onnx_form(s, out) && open_model(s, out) && vf_export_onnx(s, out);
    if (vf_ends_with(out, ".safetensors"))
        return open_model(s, out) && export_safetensors(s, out);
    return open_model(s, out) && vf_export_for_original(s, out);
}

void vf_export(voicefit_job *job, const char *voice, const char *out) {
    vf_session s = vf_session_for(job, VF_NO_DEVICE);
    bool ok = vf_resolve_config(&s, NULL, voice) && write_voice(&s, out);
    if (ok)
        name_dictionaries(&s);
    if (ok && vf_has_companions(s.type) && vf_path_kind_of(out) != VF_PATH_FOLDER)
        name_companions(&s);
    vf_session_close(&s);
}
