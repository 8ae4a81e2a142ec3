// Lays presets, files and single keys over the defaults. values.c reads the result.
#include "config/config.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "base/unicode.h"
#include "formats/pairs.h"
#include "formats/yaml.h"

enum { KEY_BYTES = 256 };

const vf_config_key *vf_next_key(const vf_config_spec *spec, unsigned roles,
                                 const vf_config_key *last) {
    for (const vf_config_key *key = last ? last + 1 : spec->keys; key->name; key++)
        if (key->roles & roles)
            return key;
    return NULL;
}

const char *vf_key_for(const vf_config_spec *spec, vf_key_role role) {
    const vf_config_key *key = vf_next_key(spec, role, NULL);
    return key ? key->name : NULL;
}

static json_t *parse_preset(const vf_preset *preset, vf_error *error) {
    json_t *values = json_loads(preset->json, 0, NULL);
    if (!values)
        vf_error_set(error, VF_FAILED, "cannot load the preset %s", preset->name);
    return values;
}

bool vf_config_begin(vf_config *config, const vf_config_spec *spec, const vf_log *log,
                     vf_error *error) {
    *config = (vf_config){spec, parse_preset(&spec->presets[0], error), json_object(), log, error};
    return vf_config_is_sound(config) && vf_config_reset_numerics(config);
}

void vf_config_free(vf_config *config) {
    json_decref(config->values);
    json_decref(config->origins);
    *config = (vf_config){0};
}

json_t *vf_config_lookup(const json_t *values, const char *key) {
    const char *dot = strchr(key, '.');
    return dot ? vf_config_lookup(json_object_getn(values, key, (size_t)(dot - key)), dot + 1)
               : json_object_get(values, key);
}

const char *vf_config_origin(const vf_config *config, const char *key) {
    const char *origin = json_string_value(json_object_get(config->origins, key));
    return origin ? origin : "the default config";
}

static const vf_preset *preset_named(const vf_config *config, const char *name) {
    for (const vf_preset *preset = config->spec->presets; preset->name; preset++)
        if (strcmp(preset->name, name) == 0)
            return preset;
    return NULL;
}

bool vf_config_is_from_flag(const vf_config *config, const char *key) {
    return vf_starts_with(vf_config_origin(config, key), "--");
}

bool vf_config_is_from_preset(const vf_config *config, const char *key) {
    const char *origin = json_string_value(json_object_get(config->origins, key));
    return !origin || preset_named(config, origin);
}

bool vf_config_rewrite(vf_config *config, const char *key, json_t *value) {
    json_t *section = config->values;
    for (const char *dot = NULL; (dot = strchr(key, '.')); key = dot + 1)
        section = json_object_getn(section, key, (size_t)(dot - key));
    return vf_json_put(section, key, value, config->error);
}

static void append_word(char *list, size_t capacity, const char *word) {
    size_t length = strlen(list);
    snprintf(list + length, capacity - length, "%s%s", length ? ", " : "", word);
}

// A place in the config: the whole of it, or a section.
typedef struct {
    json_t *values;
    const char *prefix; // "", or the section's name and a dot
} scope;

// Adds to `path` the first section that has the key.
static bool find_section(json_t *values, const char *key, char path[KEY_BYTES]) {
    const char *name = NULL;
    json_t *section = NULL;
    size_t length = strlen(path);
    json_object_foreach(values, name, section) {
        snprintf(path + length, KEY_BYTES - length, "%s.", name);
        if (json_object_get(section, key) || find_section(section, key, path))
            return true;
    }
    return false;
}

static bool unknown_key(vf_config *config, scope in, const char *key, const char *origin) {
    char keys[VF_MESSAGE_BYTES / 2] = "", section[KEY_BYTES] = "";
    const char *name = NULL;
    json_t *value = NULL;
    if (find_section(config->values, key, section))
        return VF_FAIL(config->error, VF_BAD_INPUT,
                       "%s: unknown key \"%s%s\". Did you mean \"%s%s\"?", origin, in.prefix, key,
                       section, key);
    json_object_foreach(in.values, name, value) {
        if (vf_is_typo_of(key, name))
            return VF_FAIL(config->error, VF_BAD_INPUT,
                           "%s: unknown key \"%s%s\". Did you mean \"%s%s\"?", origin, in.prefix,
                           key, in.prefix, name);
        append_word(keys, sizeof keys, name);
    }
    return VF_FAIL(config->error, VF_BAD_INPUT,
                   "%s: unknown key \"%s%.200s\". Remove it, or use one of: %s.", origin, in.prefix,
                   key, keys);
}

static bool matches(const char *key, const char *pattern) {
    size_t length = strlen(pattern) - 1;
    return *pattern == '*'          ? vf_ends_with(key, pattern + 1)
           : pattern[length] == '*' ? strncmp(key, pattern, length) == 0
                                    : strcmp(key, pattern) == 0;
}

static void check_unread(vf_config *config, const vf_config_key *unread, const json_t *value,
                         const char *origin) {
    const char *text = json_string_value(value);
    if (unread->roles & VF_KEY_FIXED && !(text && strcmp(text, unread->detail) == 0))
        vf_error_set(
            config->error, VF_BAD_INPUT,
            "%s: %s must be %s, the only value that voicefit trains with. Change it there.", origin,
            unread->name, unread->detail);
    else if (unread->roles & VF_KEY_REPLACED && strcmp(origin, VF_SET_FLAG) == 0 &&
             !json_is_false(value))
        vf_error_set(config->error, VF_BAD_INPUT, "%s: %s would have no effect. Leave it out: %s.",
                     origin, unread->name, unread->detail);
}

// False if the key is none of the original's that voicefit does without.
static bool ignore(vf_config *config, const char *key, const json_t *value, const char *origin) {
    VF_EACH_KEY (unread, config->spec, VF_KEY_REPLACED | VF_KEY_FIXED)
        if (strcmp(key, unread->name) == 0) {
            check_unread(config, unread, value, origin);
            return true;
        }
    for (const char *const *ignored = config->spec->ignored_keys; ignored && *ignored; ignored++)
        if (matches(key, *ignored)) {
            if (strcmp(origin, VF_SET_FLAG) == 0)
                vf_logf(config->log, "%s: ignoring %s, which means nothing here.", origin, key);
            return true;
        }
    return false;
}

// False if the key is no alias.
static bool put_by_alias(vf_config *config, const char *key, json_t *value, const char *origin) {
    bool is_alias = false;
    VF_EACH_KEY (alias, config->spec, VF_KEY_ALIAS)
        if (strcmp(key, alias->name) == 0) {
            vf_config_put(config, alias->detail, json_incref(value), origin);
            is_alias = true;
        }
    return is_alias;
}

// The originals' paths begin where they are run, which is often above their configs. For vf_free.
static char *find_file(const char *path, const char *origin, vf_error *error) {
    static const char *const ways[] = {"", "/", "/../", "/../../"};
    char *folder = vf_path_kind_of(origin) == VF_PATH_FILE ? vf_path_parent(origin, error) : NULL;
    char *whole = NULL;
    for (int i = 0; i < (folder && !vf_path_is_absolute(path) ? VF_COUNT(ways) : 1) && !whole;
         i++) {
        char *guess = vf_format(error, "%s%s%s", i ? folder : "", ways[i], path);
        if (guess && vf_path_kind_of(guess) == VF_PATH_FILE)
            whole = vf_path_resolved(guess, error);
        vf_free(guess);
    }
    vf_free(folder);
    return whole;
}

static json_t *parse_file(const vf_config *config, vf_buffer *text, const char *path) {
    bool is_yaml = config->spec->syntax == VF_YAML && !vf_ends_with(path, ".json");
    return is_yaml ? vf_yaml_parse(text, path, config->error)
                   : vf_json_parse(text, path, config->error);
}

static bool merge(vf_config *config, scope into, json_t *values, const char *origin, bool is_file);

// A config may outlive the file that it names, and other keys can stand in for that.
static void include(vf_config *config, scope into, const char *name, const char *origin,
                    bool is_file) {
    vf_buffer text = {0};
    char *path = find_file(name, origin, config->error);
    json_t *values = path && vf_settings_text(path, &text, config->error)
                         ? parse_file(config, &text, path)
                         : NULL;
    if (values)
        merge(config, into, values, path, true);
    else if (!path && is_file)
        vf_logf(config->log, "warning: %s names %s, which is not there. Going on without it.",
                origin, name);
    else
        vf_error_set(config->error, VF_BAD_INPUT, "%s: there is no file %s. Check the path.",
                     origin, name);
    json_decref(values);
    vf_free(text.items);
    vf_free(path);
}

// In YAML, a section whose keys are all commented out is null.
static void merge_section(vf_config *config, json_t *old, const char *key, json_t *value,
                          const char *origin, bool is_file) {
    char prefix[KEY_BYTES + 1];
    snprintf(prefix, sizeof prefix, "%s.", key);
    const char *included = vf_key_for(config->spec, VF_KEY_INCLUDE);
    scope section = {old, prefix};
    if (json_is_object(value))
        merge(config, section, value, origin, is_file);
    else if (json_is_string(value) && included && strcmp(key, included) == 0)
        include(config, section, json_string_value(value), origin, is_file);
    else if (!json_is_null(value) || !is_file || config->spec->syntax != VF_YAML)
        vf_error_set(config->error, VF_BAD_INPUT,
                     "%s: \"%s\" is a section. Give keys within it, as in %sKEY=VALUE.", origin,
                     key, prefix);
}

static bool merge(vf_config *config, scope into, json_t *values, const char *origin, bool is_file) {
    const char *key = NULL, *lenient = vf_key_for(config->spec, VF_KEY_LENIENT);
    json_t *value = NULL;
    json_object_foreach(values, key, value) {
        char path[KEY_BYTES];
        json_t *old = json_object_get(into.values, key);
        snprintf(path, sizeof path, "%s%s", into.prefix, key);
        if (!old &&
            (ignore(config, path, value, origin) || put_by_alias(config, path, value, origin)))
            continue;
        if (!old && is_file && lenient && strcmp(into.prefix, lenient) == 0)
            vf_logf(config->log, "%s: ignoring the unknown key \"%s\", as the original does.",
                    origin, path);
        else if (!old)
            unknown_key(config, into, key, origin);
        else if (json_is_object(old) && !json_object_get(config->origins, path)) // not a value
            merge_section(config, old, path, value, origin, is_file);
        else if (vf_json_put(into.values, key, json_deep_copy(value), config->error))
            vf_json_put(config->origins, path, json_string_nocheck(origin), config->error);
        if (!vf_config_is_sound(config))
            return false;
    }
    return vf_config_is_sound(config);
}

bool vf_config_overlay(vf_config *config, json_t *values, const char *origin) {
    return vf_config_is_sound(config) &&
           merge(config, (scope){config->values, ""}, values, origin, false);
}

static bool overlay_preset(vf_config *config, const vf_preset *preset) {
    json_t *values = parse_preset(preset, config->error);
    bool ok = vf_config_overlay(config, values, preset->name);
    json_decref(values);
    return ok;
}

json_t *vf_config_original_values(const vf_config *config) {
    const char *values = config->spec->original_values;
    return parse_preset(&(vf_preset){"of the original", values ? values : "{}"}, config->error);
}

bool vf_config_overlay_original(vf_config *config, const char *origin) {
    json_t *values = vf_config_original_values(config), *value = NULL;
    const char *key = NULL;
    json_object_foreach(values, key, value) {
        vf_config_put(config, key, json_incref(value), origin);
    }
    json_decref(values);
    return vf_config_is_sound(config);
}

// In this form, 0 and 1 may stand for false and true.
static bool overlay_pairs(vf_config *config, const char *text, const char *origin) {
    json_t *values = vf_pairs_parse(text, origin, config->error), *value = NULL;
    const char *key = NULL;
    json_object_foreach(values, key, value) {
        if (json_is_boolean(vf_config_value(config, key)) && json_is_integer(value) &&
            !(json_integer_value(value) & ~1))
            vf_json_put(values, key, json_boolean(json_integer_value(value)), config->error);
    }
    bool ok =
        values ? vf_config_overlay(config, values, origin) : vf_json_out_of_memory(config->error);
    json_decref(values);
    return ok;
}

// A vocoder's may only say "gan" for its model, or have no such key.
vf_phrase vf_coqui_model(const json_t *values) {
    const char *name = json_string_value(json_object_get(values, "generator_model"));
    name = name ? name : json_string_value(json_object_get(values, "model"));
    vf_phrase model = {""};
    if (name && json_is_object(json_object_get(values, "audio"))) {
        const char *ending = strstr(name, "_generator");
        snprintf(model.text, sizeof model.text, "%.*s",
                 (int)(ending ? ending - name : VF_COUNT(model.text) - 1), name);
    }
    return model;
}

static bool check_trainer(vf_config *config, const json_t *values, const char *path) {
    vf_phrase model = vf_coqui_model(values);
    const char *readable = config->spec->coqui_model;
    return !*model.text || (readable && vf_strcasecmp(model.text, readable) == 0) ||
           VF_FAIL(config->error, VF_BAD_INPUT,
                   "%s is the config of Coqui's %s, which is not this model. " VF_COQUI_MODELS,
                   path, model.text);
}

static bool overlay_text(vf_config *config, vf_buffer *text, const char *path) {
    const vf_config_spec *spec = config->spec;
    json_t *values = parse_file(config, text, path);
    if (!values || !check_trainer(config, values, path) ||
        (spec->overlay_upstream && spec->overlay_upstream(config, values, path))) {
        json_decref(values);
        return vf_config_is_sound(config);
    }
    const char *signature = vf_key_for(spec, VF_KEY_SIGNATURE);
    bool is_originals = !signature || vf_config_lookup(values, signature);
    if (is_originals)
        vf_config_overlay_original(config, path);
    if (is_originals && spec->absent_values)
        overlay_preset(config, &(vf_preset){path, spec->absent_values});
    bool ok = vf_config_is_sound(config) &&
              merge(config, (scope){config->values, ""}, values, path, true);
    json_decref(values);
    return ok;
}

static bool overlay_file(vf_config *config, const char *path) {
    vf_buffer text = {0};
    bool ok = vf_settings_text(path, &text, config->error);
    const char *start = vf_buffer_text(&text) + strspn(vf_buffer_text(&text), " \t\n");
    if (ok && config->spec->syntax == VF_PAIRS && !strchr("{[/", *start))
        ok = vf_config_overlay_original(config, path) && overlay_pairs(config, start, path);
    else if (ok)
        ok = overlay_text(config, &text, path);
    vf_free(text.items);
    return ok;
}

bool vf_config_overlay_named(vf_config *config, const char *name) {
    const vf_preset *preset = preset_named(config, name);
    // The first is where every config begins, and must not undo what a voice has set since.
    if (preset == config->spec->presets)
        return vf_config_is_sound(config);
    if (preset)
        return overlay_preset(config, preset);
    if (vf_path_kind_of(name) != VF_PATH_ABSENT)
        return overlay_file(config, name);
    if (config->spec->syntax == VF_PAIRS && strchr(name, '='))
        return overlay_pairs(config, name, name);
    char presets[256] = "";
    for (preset = config->spec->presets; preset->name; preset++)
        append_word(presets, sizeof presets, preset->name);
    return VF_FAIL(config->error, VF_BAD_INPUT,
                   "--config %s: there is no such file or preset. Give a %s file, or one of: %s.",
                   name, config->spec->syntax == VF_YAML ? "YAML" : "JSON", presets);
}

// Takes over `value`.
static json_t *nested(const char *key, json_t *value) {
    const char *dot = strchr(key, '.');
    return dot ? json_pack("{s%:o}", key, (size_t)(dot - key), nested(dot + 1, value))
               : json_pack("{s:o}", key, value);
}

bool vf_config_put(vf_config *config, const char *key, json_t *value, const char *origin) {
    json_t *values = nested(key, value);
    bool ok = values ? vf_config_overlay(config, values, origin)
                     : VF_FAIL(config->error, VF_BAD_INPUT,
                               "%s: the key %s or its value is not valid UTF-8. Type it again.",
                               origin, key);
    json_decref(values);
    return ok;
}

bool vf_config_assign(vf_config *config, const char *assignment, const char *origin) {
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return VF_FAIL(config->error, VF_BAD_INPUT, "%s %s: write KEY=VALUE, such as %s=8.", origin,
                       assignment, vf_key_for(config->spec, VF_KEY_BATCH_SIZE));
    if (config->spec->syntax == VF_PAIRS && !vf_starts_with(assignment, VF_NUMERICS_SECTION "."))
        return overlay_pairs(config, assignment, origin);
    const char *text = equals + 1;
    char *key = vf_format(config->error, "%.*s", (int)(equals - assignment), assignment);
    if (!key)
        return false;
    const json_t *old = vf_config_value(config, key);
    bool is_bare = json_is_string(old) && *text != '"' && strcmp(text, "null") != 0;
    bool ok = vf_config_put(config, key,
                            is_bare ? json_string(text) : vf_yaml_value(text, json_is_boolean(old)),
                            origin);
    vf_free(key);
    return ok;
}

const char *vf_config_path(vf_config *config, const char *key) {
    const char *path = vf_config_text(config, key);
    char *whole = path ? find_file(path, vf_config_origin(config, key), config->error) : NULL;
    if (whole && vf_is_utf8(whole))
        vf_config_rewrite(config, key, json_string(whole));
    vf_free(whole);
    return vf_config_text(config, key);
}

bool vf_config_reset_numerics(vf_config *config) {
    return vf_json_put(config->values, VF_NUMERICS_SECTION,
                       json_pack("{s:s, s:i}", "precision", "fp32", "optimizer_bits", 32),
                       config->error);
}
