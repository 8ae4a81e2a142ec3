// `text`: what a model would read.
#include "session/text.h"
#include "api/commands.h"
#include "hub/hub.h"
#include "models/registry.h"
#include "session/resolve_config.h"

static bool give(const vf_session *s, const vf_encoded_text *encoded) {
    int64_t count = vf_symbols_for(s->model, encoded->ids.items, encoded->ids.count, NULL);
    float *symbols = vf_alloc(count, sizeof *symbols, s->error);
    int *ids = vf_alloc(count, sizeof *ids, s->error);
    if (symbols && ids && s->job->on_text) {
        vf_symbols_for(s->model, encoded->ids.items, encoded->ids.count, symbols);
        for (int64_t i = 0; i < count; i++)
            ids[i] = (int)symbols[i];
        s->job->on_text(s->job->text_context,
                        &(voicefit_spelling){vf_buffer_text(&encoded->shown), ids, (int)count});
    }
    vf_free(symbols);
    vf_free(ids);
    return s->error->status == VF_OK;
}

// Without a voice, the text stands for the data that a new one would take its table from.
static bool spell(vf_session *s, const char *text, vf_encoded_text *encoded) {
    vf_front_end *front_end = vf_open_front_end(s, !vf_checkpoint_path(&s->checkpoint));
    int before = front_end ? vf_symbol_count(front_end) : 0;
    bool ok = front_end && vf_encode_text(front_end, text, encoded, s->error);
    if (ok && vf_symbol_count(front_end) > before)
        vf_logf(s->log,
                "ids from %d up depend on the data. Give a voice in place of %s to see its own.",
                before, s->type->name);
    if (ok && !vf_checkpoint_path(&s->checkpoint) && !s->type->text->open_tokenizer)
        ok = vf_store_symbols(&s->config, front_end) && vf_session_reopen_model(s, VF_GENERATE);
    vf_front_end_close(front_end);
    if (ok)
        vf_warn_of_lost_text(s, encoded);
    return ok && (encoded->ids.count || vf_fail_as_unspeakable(s->error));
}

void vf_show_text(voicefit_job *job, const char *model, const char *text) {
    vf_session s = vf_session_for(job, VF_NO_DEVICE);
    vf_encoded_text encoded = {0};
    bool is_voice = !vf_model_class_named(model, &(vf_error){0}) &&
                    (vf_is_hub_name(model) || vf_path_kind_of(model) != VF_PATH_ABSENT);
    if (vf_resolve_config(&s, is_voice ? NULL : model, is_voice ? model : NULL) &&
        vf_require_text(&s) && vf_session_open_model(&s, VF_GENERATE) && spell(&s, text, &encoded))
        give(&s, &encoded);
    vf_encoded_text_free(&encoded);
    vf_session_close(&s);
}
