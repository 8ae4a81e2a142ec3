#include "train/run/resume.h"

#include "models/text_config.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// A run may be made longer, and its dictionaries may move.
static bool may_change(const vf_session *s, const char *key, const json_t *was, const json_t *is) {
    const char *epochs = s->kind->schema.epochs_key;
    bool is_path = s->kind->text && json_is_string(was) && json_is_string(is) &&
                   (strcmp(key, vf_text_key_name(&s->config, VF_CMUDICT_KEY).text) == 0 ||
                    strcmp(key, vf_text_key_name(&s->config, VF_LEXICON_KEY).text) == 0);
    for (const char *const *start = s->kind->schema.changeable_keys; start && *start; start++)
        if (vf_starts_with(key, *start))
            return true;
    return is_path || (epochs && strcmp(key, epochs) == 0);
}

static bool same_value(const vf_session *s, const char *key, const json_t *saved) {
    const json_t *given = vf_config_value(&s->config, key);
    char *was = vf_json_text(saved, 0, s->error), *is = vf_json_text(given, 0, s->error);
    bool same =
        was && is &&
        (strcmp(was, is) == 0 || may_change(s, key, saved, given) ||
         VF_FAIL(
             s->error, VF_BAD_INPUT,
             "%s was trained with %s %.300s, but this command gives %.300s. Resume with the same "
             "config, or start a new --out from these weights with --init.",
             vf_voice_path(&s->voice), key, was, is));
    vf_free(was);
    vf_free(is);
    return same;
}

static bool same_values(const vf_session *s, const char *section, json_t *saved) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(saved, name, value) {
        char key[256];
        snprintf(key, sizeof key, "%s%s%s", section, *section ? "." : "", name);
        if (!(json_is_object(value) ? same_values(s, key, value) : same_value(s, key, value)))
            return false;
    }
    return true;
}

bool vf_may_resume(const vf_session *s, int64_t step) {
    vf_config saved;
    bool ok =
        vf_config_begin(&saved, &s->kind->schema, s->log, s->error) &&
        (s->voice.position.step == step ||
         VF_FAIL(s->error, VF_BAD_INPUT,
                 "%s is not voicefit's checkpoint of step %" PRId64 ". Move it out of the folder.",
                 vf_voice_path(&s->voice), step)) &&
        vf_voice_overlay_config(&s->voice, &saved) && same_values(s, "", saved.values);
    vf_config_free(&saved);
    return ok;
}
