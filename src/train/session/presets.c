#include "train/session/presets.h"

#include <string.h>

// The original's length and rates suited the voice's own data. A new run has other data, so it gets
// the preset's null wherever nobody has chosen anything else.
static void choose_anew(vf_session *s, const vf_config *preset, const char *key,
                        const json_t *original) {
    const json_t *value = vf_config_value(&s->config, key);
    bool is_originals = json_number_value(value) == json_number_value(original);
    bool is_users = strcmp(vf_config_origin(&s->config, key), VF_SET_FLAG) == 0;
    if (is_originals && !is_users && vf_config_is_null(preset, key))
        vf_config_rewrite(&s->config, key, json_null());
}

// A run goes on as it began, whatever the preset that is named again would now say.
static void keep_as_begun(vf_session *s, const vf_config *begun, const char *key) {
    if (!json_object_get(s->config.origins, key))
        vf_config_put(&s->config, key, json_incref(vf_config_value(begun, key)),
                      vf_voice_path(&s->voice));
}

bool vf_reconcile_preset(vf_session *s) {
    const char *voice = vf_voice_path(&s->voice), *given = s->job->options.config, *key = NULL;
    if (!voice)
        return true;
    s->config.is_settled = !s->fine_tunes && !s->voice.is_continued;

    vf_config other; // the first preset for a new run, and otherwise the voice's own
    if (vf_config_begin(&other, &s->kind->schema, &(vf_log){0}, s->error) && !s->fine_tunes) {
        if (s->voice.has_own_config)
            vf_voice_overlay_config(&s->voice, &other);
        else
            vf_config_overlay_original(&other, voice);
    }
    json_t *originals = vf_config_original_values(&s->config), *original = NULL;
    json_object_foreach(originals, key, original) {
        if (!s->fine_tunes)
            keep_as_begun(s, &other, key);
        else if (!given)
            choose_anew(s, &other, key, original);
    }
    json_decref(originals);
    vf_config_free(&other);
    return s->error->status == VF_OK;
}
