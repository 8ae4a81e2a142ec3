// `text`: what a model would read.
#include "models/text_config.h"
#include "train/session/session_text.h"

static bool give(const vf_session *s, const vf_spelling *spelling) {
    const vf_text_model *text = s->kind->text;
    int64_t count = text->symbols_for(s->model, spelling->ids.items, spelling->ids.count, NULL);
    float *symbols = vf_alloc(count, sizeof *symbols, s->error);
    int *ids = vf_alloc(count, sizeof *ids, s->error);
    if (symbols && ids && s->job->on_text) {
        text->symbols_for(s->model, spelling->ids.items, spelling->ids.count, symbols);
        for (int64_t i = 0; i < count; i++)
            ids[i] = (int)symbols[i];
        s->job->on_text(s->job->text_context,
                        &(voicefit_spelling){vf_buffer_text(&spelling->shown), ids, (int)count});
    }
    vf_free(symbols);
    vf_free(ids);
    return s->error->status == VF_OK;
}

// Without a voice, the text stands for the data that a new one would take its table from.
static bool spell(vf_session *s, const char *text, vf_spelling *spelling) {
    vf_front_end *front_end = vf_open_front_end(s, !vf_voice_path(&s->voice));
    int before = front_end ? vf_symbol_count(front_end) : 0;
    bool ok = front_end && vf_spell(front_end, text, spelling, s->error);
    if (ok && vf_symbol_count(front_end) > before)
        vf_say(s->log,
               "ids from %d up depend on the data. Give a voice in place of %s to see its own.",
               before, s->kind->name);
    if (ok && !vf_voice_path(&s->voice))
        ok =
            vf_store_symbols(&s->config, front_end) && vf_session_reopen_model(s, VF_FOR_SYNTHESIS);
    vf_front_end_close(front_end);
    if (ok)
        vf_warn_of_spelling(spelling, s->log);
    return ok && (spelling->ids.count || vf_fail_as_unspeakable(s->error));
}

void vf_show_text(voicefit_job *job, const char *model, const char *text) {
    vf_session s = vf_session_for(job, VF_NO_DEVICE);
    vf_spelling spelling = {0};
    bool is_voice = !vf_is_model_name(model) && vf_path_kind_of(model) != VF_PATH_ABSENT;
    if (vf_session_configure(&s, is_voice ? NULL : model, is_voice ? model : NULL) &&
        vf_require_text(&s) && vf_session_open_model(&s, VF_FOR_SYNTHESIS) &&
        spell(&s, text, &spelling))
        give(&s, &spelling);
    vf_spelling_free(&spelling);
    vf_session_close(&s);
}
