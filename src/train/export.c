// `export`: a voice without its optimizer state, copied file to file.
#include "base/words.h"
#include "formats/checksum.h"
#include "models/text_config.h"
#include "train/weights.h"

static bool is_exported(const vf_file_tensor *tensor) {
    return !vf_starts_with(tensor->name, VF_MOMENT_PREFIX);
}

static bool copy_tensor(vf_session *s, const vf_file_tensor *from, vf_tensor_file *file,
                        const vf_file_tensor *to) {
    const vf_transfer *t = &s->transfer;
    for (int64_t done = 0; done < from->elements; done += t->floats) {
        int64_t count = vf_min(t->floats, from->elements - done);
        if (!vf_tensor_file_read(&s->voice.weights, from, done, count, t->in_file, s->error) ||
            !vf_safetensors_write(file, to, done, count, t->in_file, s->error))
            return false;
    }
    return true;
}

static bool write_export(vf_session *s, vf_tensor_file *file, const char *out) {
    const vf_tensor_file *source = &s->voice.weights;
    bool ok = vf_voice_label(file, s->kind, &s->config, s->voice.step, 0, s->error);
    for (int i = 0; ok && i < source->tensors.count; i++) {
        const vf_file_tensor *tensor = &source->tensors.items[i];
        ok = !is_exported(tensor) ||
             vf_safetensors_declare(file, "", tensor->name, tensor->rank, tensor->sizes, s->error);
    }
    ok = ok && vf_safetensors_create(file, out, s->error);
    for (int i = 0, written = 0; ok && i < source->tensors.count; i++)
        ok = !is_exported(&source->tensors.items[i]) ||
             copy_tensor(s, &source->tensors.items[i], file, &file->tensors.items[written++]);
    return ok && vf_checksum_commit(file, s->error);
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
    if (!vf_ends_with(out, ".safetensors")) {
        vf_error_set(&job->error, VF_BAD_INPUT,
                     "--out %s: this version of voicefit exports only safetensors. End the name "
                     "with .safetensors.",
                     out);
        return;
    }
    vf_session s = vf_session_for(job, VF_NO_DEVICE);
    vf_tensor_file file = {0};
    if (vf_session_configure(&s, NULL, voice) && vf_session_may_write(&s, out, NULL) &&
        vf_session_open_model(&s, VF_FOR_SYNTHESIS) && vf_weights_match(&s, false) &&
        vf_transfer_open(&s.transfer, &s.store, NULL, s.error) && write_export(&s, &file, out)) {
        vf_say(s.log, "wrote %s: %d tensors, %s.", out, file.tensors.count,
               vf_size_text(file.data_bytes).text);
        name_dictionaries(&s);
    }
    vf_tensor_file_close(&file);
    vf_session_close(&s);
}
