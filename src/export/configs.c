#include "export/configs.h"

#include "base/strings.h"
#include "config/text_keys.h"
#include "models/upstream.h"
#include "os/folder.h"
#include "session/outputs.h"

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

static json_t *original_config(const vf_session *s, const vf_upstream_format *x) {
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

// Whether `values` say all that the file does, so that nothing is lost with it. Release 1.0 signed
// no config, and this lets its exports be made again.
static bool covers(const json_t *values, const char *path) {
    json_t *there = vf_json_read(path, &(vf_error){0}), *both = json_deep_copy(values);
    bool does = json_object_size(there) && json_object_update_recursive(both, there) == 0 &&
                json_equal(both, values);
    json_decref(there);
    json_decref(both);
    return does;
}

static bool may_write(const vf_session *s, const char *path, const json_t *values) {
    return path && (covers(values, path) || vf_may_write(s, "--out", path, VF_FORMAT_JSON));
}

static bool count_export(void *count, vf_entry entry, vf_error *error) {
    (void)error;
    *(int *)count += vf_ends_with(entry.name, VF_OWN_CONFIG_ENDING);
    return true;
}

// Whether we wrote `path` for the export that is being replaced, and no other export may need it.
static bool is_outdated(const vf_export_configs *c, const char *path, vf_error *error) {
    if (vf_path_kind_of(c->own_path) != VF_PATH_FILE ||
        vf_provenance_of(path, VF_FORMAT_JSON) != VF_OURS)
        return false;
    int exports = 0;
    char *folder = vf_path_parent(path, error);
    bool ok = folder && vf_folder_visit(folder, count_export, &exports, error);
    vf_free(folder);
    return ok && exports == 1;
}

// Any other config.json that is there belongs to something else, unless it says the same.
static bool place_original(vf_export_configs *c, const vf_session *s, const char *main) {
    char *usual = vf_format(s->error, "%.*sconfig.json", (int)(vf_path_name(main) - main), main);
    char *displaced = vf_format(s->error, "%s.config.json", main);
    bool was_displaced = displaced && vf_path_kind_of(displaced) == VF_PATH_FILE;
    vf_free(displaced);
    if (!usual || vf_path_kind_of(usual) == VF_PATH_ABSENT ||
        (!was_displaced && is_outdated(c, usual, s->error))) {
        c->original_path = usual;
        return may_write(s, usual, c->original);
    }
    c->is_displaced = !holds(usual, c->original);
    vf_free(usual);
    if (!c->is_displaced)
        return true;
    c->original_path = vf_format(s->error, "%s.config.json", main);
    return may_write(s, c->original_path, c->original);
}

bool vf_export_configs_place(vf_export_configs *c, const vf_session *s, const char *main) {
    const vf_upstream_format *x = vf_upstream_for(s->type, main);
    c->original = x->make_config ? x->make_config(s->model, &s->config)
                  : x->own_keys  ? original_config(s, x)
                                 : NULL;
    c->own_path = vf_format(s->error, "%s" VF_OWN_CONFIG_ENDING, main);
    return s->error->status == VF_OK && may_write(s, c->own_path, s->config.values) &&
           (!c->original || place_original(c, s, main));
}

static bool warn_of_reading(const vf_session *s, const char *own) {
    const vf_config *config = &s->config;
    if (!vf_has_symbol_table(s->type))
        return true;
    if (vf_text_setting(config, VF_LANGUAGE_KEY) || vf_text_setting(config, VF_LEXICON_KEY))
        vf_logf(s->log,
                "warning: the original cannot read text as this voice does. Give it the ids "
                "that `voicefit text` prints.");
    if (!vf_has_original_symbols(config) && s->error->status == VF_OK)
        vf_logf(
            s->log,
            "warning: the voice has its own symbols. Put those of %s in place of the original's.",
            own);
    return s->error->status == VF_OK;
}

bool vf_export_configs_write(const vf_export_configs *c, const vf_session *s) {
    if (c->original_path && !vf_json_write_signed(c->original_path, c->original, s->error))
        return false;
    if (c->is_displaced)
        vf_logf(s->log, "keeping another config.json, so the original's is in %s.",
                c->original_path);
    else if (c->original_path)
        vf_logf(s->log, "wrote %s.", c->original_path);
    return vf_json_write_signed(c->own_path, s->config.values, s->error) &&
           warn_of_reading(s, c->own_path);
}

void vf_export_configs_free(vf_export_configs *c) {
    json_decref(c->original);
    vf_free(c->original_path);
    vf_free(c->own_path);
    *c = (vf_export_configs){0};
}
