// The two configs of an export for the original: one with only its keys, and voicefit's own.
#include "models/text_config.h"
#include "train/exchange/export.h"

#include <string.h>

static void remove_key(json_t *values, const char *key) {
    const char *dot = strchr(key, '.');
    json_object_del(dot ? json_object_getn(values, key, (size_t)(dot - key)) : values,
                    dot ? dot + 1 : key);
}

// The original needs a number where a preset leaves the choice to voicefit.
static bool fill_in_choices(const vf_config *config, json_t *values) {
    json_t *original = vf_config_original_values(config), *value = NULL;
    vf_config filled = {.values = values, .error = config->error};
    const char *key = NULL;
    json_object_foreach(original, key, value) {
        if (vf_config_is_null(&filled, key))
            vf_config_rewrite(&filled, key, json_incref(value));
    }
    json_decref(original);
    return vf_config_is_sound(config);
}

static json_t *original_config(const vf_session *s, const vf_exchange *x) {
    json_t *values = json_deep_copy(s->config.values);
    json_t *needed = json_loads(x->needed_keys ? x->needed_keys : "{}", 0, NULL);
    remove_key(values, VF_NUMERICS_SECTION);
    for (const char *const *key = x->own_keys; *key; key++)
        remove_key(values, *key);
    bool ok =
        fill_in_choices(&s->config, values) &&
        (json_object_update_recursive(values, needed) == 0 || vf_json_out_of_memory(s->error)) &&
        (!x->adjust_config || x->adjust_config(s->model, values, s->log, s->error));
    json_decref(needed);
    if (ok)
        return values;
    json_decref(values);
    return NULL;
}

static bool holds(const char *path, const json_t *values) {
    json_t *there = vf_json_read(path, &(vf_error){0});
    bool same = json_equal(there, values);
    json_decref(there);
    return same;
}

// A config.json that is there already belongs to something else, unless it says the same.
static bool write_original(const vf_session *s, const json_t *values, const char *main) {
    char *path = vf_format(s->error, "%.*sconfig.json", (int)(vf_path_name(main) - main), main);
    bool is_taken = path && vf_path_kind_of(path) != VF_PATH_ABSENT;
    bool conflicts = path && (is_taken ? !holds(path, values) : strcmp(path, main) == 0);
    char *other = conflicts ? vf_format(s->error, "%s.config.json", main) : NULL;
    if (other && vf_session_may_write(s, other, NULL) && vf_json_write(other, values, s->error))
        vf_say(s->log, "warning: %s is another config, so the original's is in %s.", path, other);
    else if (path && !conflicts && !is_taken && vf_json_write(path, values, s->error))
        vf_say(s->log, "wrote %s.", path);
    vf_free(path);
    vf_free(other);
    return s->error->status == VF_OK;
}

static bool warn_of_reading(const vf_session *s, const char *own) {
    const vf_config *config = &s->config;
    if (!vf_has_symbol_table(s->kind))
        return true;
    if (vf_text_setting(config, VF_LANGUAGE_KEY) || vf_text_setting(config, VF_LEXICON_KEY))
        vf_say(s->log, "warning: the original cannot read text as this voice does. Give it the ids "
                       "that `voicefit text` prints.");
    if (!vf_has_original_symbols(config) && s->error->status == VF_OK)
        vf_say(
            s->log,
            "warning: the voice has its own symbols. Put those of %s in place of the original's.",
            own);
    return s->error->status == VF_OK;
}

bool vf_export_configs(vf_session *s, const vf_exchange *x, const char *main) {
    json_t *values = x->own_keys ? original_config(s, x) : NULL;
    char *own = vf_format(s->error, "%s" VF_OWN_CONFIG_ENDING, main);
    bool ok = s->error->status == VF_OK && vf_session_may_write(s, own, NULL) &&
              (!values || write_original(s, values, main)) &&
              vf_json_write(own, s->config.values, s->error) && warn_of_reading(s, own);
    json_decref(values);
    vf_free(own);
    return ok;
}
