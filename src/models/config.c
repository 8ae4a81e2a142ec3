#include "models/config.h"

#include "base/file.h"
#include "base/numbers.h"
#include "base/unicode.h"
#include "base/words.h"
#include "formats/pairs.h"
#include "formats/yaml.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { KEY_BYTES = 256 };

static bool is_sound(const vf_config *config) {
    return config->error->status == VF_OK;
}

static json_t *parse_preset(const vf_preset *preset, vf_error *error) {
    json_t *values = json_loads(preset->json, 0, NULL);
    if (!values)
        vf_error_set(error, VF_FAILED, "cannot load the preset %s", preset->name);
    return values;
}

bool vf_config_begin(vf_config *config, const vf_config_schema *schema, const vf_log *log,
                     vf_error *error) {
    *config =
        (vf_config){schema, parse_preset(&schema->presets[0], error), json_object(), log, error};
    return is_sound(config) && vf_config_reset_numerics(config);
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

static bool is_ignored(const vf_config *config, const char *key) {
    for (const char *const *ignored = config->schema->ignored_keys; *ignored; ignored++)
        if (matches(key, *ignored))
            return true;
    return false;
}

// False if the key is no alias.
static bool put_by_alias(vf_config *config, const char *key, json_t *value, const char *origin) {
    bool is_alias = false;
    for (const vf_alias *alias = config->schema->aliases; alias && alias->name; alias++)
        if (strcmp(key, alias->name) == 0) {
            vf_config_put(config, alias->key, json_incref(value), origin);
            is_alias = true;
        }
    return is_alias;
}

// The originals' paths begin where they are run, which is often above their configs. For vf_free.
static char *find_file(const char *path, const char *origin, vf_error *error) {
    static const char *const ways[] = {"", "/", "/../", "/../../"};
    char *folder = vf_path_kind_of(origin) == VF_PATH_FILE ? vf_path_parent(origin, error) : NULL;
    char *whole = NULL;
    for (int i = 0; i < (folder && *path != '/' ? VF_COUNT(ways) : 1) && !whole; i++) {
        char *guess = vf_format(error, "%s%s%s", i ? folder : "", ways[i], path);
        if (guess && vf_path_kind_of(guess) == VF_PATH_FILE)
            whole = vf_path_resolved(guess, error);
        vf_free(guess);
    }
    vf_free(folder);
    return whole;
}

static json_t *parse_file(const vf_config *config, const vf_buffer *text, const char *path) {
    bool is_yaml = config->schema->takes_yaml && !vf_ends_with(path, ".json");
    return (is_yaml ? vf_yaml_parse : vf_json_parse)(text, path, config->error);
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
        vf_say(config->log, "warning: %s names %s, which is not there. Going on without it.",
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
    const char *included = config->schema->included_key;
    scope section = {old, prefix};
    if (json_is_object(value))
        merge(config, section, value, origin, is_file);
    else if (json_is_string(value) && included && strcmp(key, included) == 0)
        include(config, section, json_string_value(value), origin, is_file);
    else if (!json_is_null(value) || !is_file || !config->schema->takes_yaml)
        vf_error_set(config->error, VF_BAD_INPUT,
                     "%s: \"%s\" is a section. Give keys within it, as in %sKEY=VALUE.", origin,
                     key, prefix);
}

static bool merge(vf_config *config, scope into, json_t *values, const char *origin, bool is_file) {
    const char *key = NULL, *lenient = config->schema->lenient_section;
    json_t *value = NULL;
    json_object_foreach(values, key, value) {
        char path[KEY_BYTES];
        json_t *old = json_object_get(into.values, key);
        snprintf(path, sizeof path, "%s%s", into.prefix, key);
        if (!old && (is_ignored(config, path) || put_by_alias(config, path, value, origin)))
            continue;
        if (!old && is_file && lenient && strcmp(into.prefix, lenient) == 0)
            vf_say(config->log, "%s: ignoring the unknown key \"%s\", as the original does.",
                   origin, path);
        else if (!old)
            unknown_key(config, into, key, origin);
        else if (json_is_object(old))
            merge_section(config, old, path, value, origin, is_file);
        else if (vf_json_put(into.values, key, json_deep_copy(value), config->error))
            vf_json_put(config->origins, path, json_string_nocheck(origin), config->error);
        if (!is_sound(config))
            return false;
    }
    return is_sound(config);
}

bool vf_config_overlay(vf_config *config, json_t *values, const char *origin) {
    return is_sound(config) && merge(config, (scope){config->values, ""}, values, origin, false);
}

static bool overlay_preset(vf_config *config, const vf_preset *preset) {
    json_t *values = parse_preset(preset, config->error);
    bool ok = vf_config_overlay(config, values, preset->name);
    json_decref(values);
    return ok;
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

static bool overlay_text(vf_config *config, const vf_buffer *text, const char *path) {
    const vf_config_schema *schema = config->schema;
    json_t *values = parse_file(config, text, path);
    if (schema->absent_values &&
        (!schema->whole_key || vf_config_lookup(values, schema->whole_key)))
        overlay_preset(config, &(vf_preset){path, schema->absent_values});
    bool ok = is_sound(config) && merge(config, (scope){config->values, ""}, values, path, true);
    json_decref(values);
    return ok;
}

static bool overlay_file(vf_config *config, const char *path) {
    vf_buffer text = {0};
    bool ok = vf_settings_text(path, &text, config->error);
    const char *start = vf_buffer_text(&text) + strspn(vf_buffer_text(&text), " \t\n");
    if (ok && config->schema->takes_pairs && !strchr("{[", *start))
        ok = overlay_pairs(config, start, path);
    else if (ok)
        ok = overlay_text(config, &text, path);
    vf_free(text.items);
    return ok;
}

bool vf_config_overlay_named(vf_config *config, const char *name) {
    char presets[256] = "";
    const vf_preset *preset = config->schema->presets;
    for (; preset->name && strcmp(preset->name, name) != 0; preset++)
        append_word(presets, sizeof presets, preset->name);
    bool is_absent = !preset->name && vf_path_kind_of(name) == VF_PATH_ABSENT;
    if (is_absent && config->schema->takes_pairs && strchr(name, '='))
        return overlay_pairs(config, name, name);
    if (is_absent)
        return VF_FAIL(
            config->error, VF_BAD_INPUT,
            "--config %s: there is no such file or preset. Give a %s file, or one of: %s.", name,
            config->schema->takes_yaml ? "YAML" : "JSON", presets);
    if (!preset->name)
        return overlay_file(config, name);
    // The first is where every config begins, and must not undo what a voice has set since.
    return preset == config->schema->presets ? is_sound(config) : overlay_preset(config, preset);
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
                       assignment, config->schema->batch_size_key);
    if (config->schema->takes_pairs)
        return overlay_pairs(config, assignment, origin);
    const char *text = equals + 1;
    char *key = vf_format(config->error, "%.*s", (int)(equals - assignment), assignment);
    if (!key)
        return false;
    bool is_bare =
        json_is_string(vf_config_value(config, key)) && *text != '"' && strcmp(text, "null") != 0;
    json_t *value = is_bare ? NULL : json_loads(text, JSON_DECODE_ANY, NULL);
    if (!value && !is_bare && config->schema->takes_yaml)
        value = vf_yaml_value(text);
    bool ok = vf_config_put(config, key, value ? value : json_string(text), origin);
    vf_free(key);
    return ok;
}

bool vf_config_require(vf_config *config, const char *key, bool holds, const char *rule, ...) {
    if (holds || !is_sound(config))
        return is_sound(config);
    char words[VF_MESSAGE_BYTES / 2];
    va_list arguments;
    va_start(arguments, rule);
    vsnprintf(words, sizeof words, rule, arguments);
    va_end(arguments);
    char *value = vf_json_text(vf_config_value(config, key), 0, config->error);
    if (value)
        vf_error_set(config->error, VF_BAD_INPUT,
                     "%s: %s is %.200s, but must %s. Change it there, or with --set %s=VALUE.",
                     vf_config_origin(config, key), key, value, words, key);
    vf_free(value);
    return false;
}

static bool read_integer(const json_t *value, int64_t low, int64_t high, int64_t *result) {
    double number = json_number_value(value);
    bool whole = json_is_integer(value) ||
                 (json_is_real(value) && number == floor(number) && fabs(number) < 0x1p53);
    if (!whole)
        return false;
    *result = json_is_integer(value) ? json_integer_value(value) : (int64_t)number;
    return *result >= low && *result <= high;
}

int64_t vf_config_integer(vf_config *config, const char *key, int64_t low, int64_t high) {
    int64_t result = 0;
    bool valid = read_integer(vf_config_value(config, key), low, high, &result);
    bool ok = vf_config_require(config, key, valid,
                                "be a whole number from %" PRId64 " to %" PRId64, low, high) &&
              vf_config_rewrite(config, key, json_integer(result));
    return ok ? result : low;
}

double vf_config_number(vf_config *config, const char *key, double low, double high) {
    const json_t *value = vf_config_value(config, key);
    double result = json_number_value(value);
    bool ok =
        vf_config_require(config, key, json_is_number(value) && result >= low && result <= high,
                          "be a number from %g to %g", low, high) &&
        vf_config_rewrite(config, key,
                          result == floor(result) ? json_integer((json_int_t)result)
                                                  : json_real(result));
    return ok ? result : low;
}

bool vf_config_flag(vf_config *config, const char *key) {
    const json_t *value = vf_config_value(config, key);
    return vf_config_require(config, key, json_is_boolean(value), "be true or false") &&
           json_is_true(value);
}

const char *vf_config_text(vf_config *config, const char *key) {
    const json_t *value = vf_config_value(config, key);
    vf_config_require(config, key, json_is_string(value) || json_is_null(value), "be text or null");
    return json_string_length(value) ? json_string_value(value) : NULL;
}

const char *vf_config_path(vf_config *config, const char *key) {
    const char *path = vf_config_text(config, key);
    char *whole = path ? find_file(path, vf_config_origin(config, key), config->error) : NULL;
    if (whole && vf_is_utf8(whole))
        vf_config_rewrite(config, key, json_string(whole));
    vf_free(whole);
    return vf_config_text(config, key);
}

int vf_config_integers(vf_config *config, const char *key, int row, int high, int *values,
                       int capacity) {
    json_t *list = vf_config_value(config, key);
    if (row >= 0)
        list = json_array_get(list, (size_t)row);
    size_t count = json_array_size(list);
    bool valid = count >= 1 && count <= (size_t)capacity;
    for (size_t i = 0; valid && i < count; i++) {
        int64_t value = 0;
        valid = read_integer(json_array_get(list, i), 1, high, &value) &&
                json_array_set_new(list, i, json_integer(value)) == 0;
        values[i] = (int)value;
    }
    return vf_config_require(config, key, valid, "%s of 1 to %d whole numbers, each from 1 to %d",
                             row < 0 ? "be a list" : "hold, for each kernel size, a list", capacity,
                             high)
               ? (int)count
               : 0;
}

bool vf_config_reset_numerics(vf_config *config) {
    return vf_json_put(config->values, VF_NUMERICS_SECTION,
                       json_pack("{s:s, s:i}", "precision", "fp32", "optimizer_bits", 32),
                       config->error);
}

vf_numerics vf_config_numerics(vf_config *config) {
    const char *precision = json_string_value(vf_config_value(config, VF_PRECISION_KEY));
    int64_t bits = vf_config_integer(config, VF_OPTIMIZER_BITS_KEY, 8, 32);
    vf_numerics numerics = {precision && strcmp(precision, "bf16") == 0, bits == 8};
    vf_config_require(config, VF_PRECISION_KEY,
                      numerics.bf16 || (precision && strcmp(precision, "fp32") == 0),
                      "be fp32 or bf16");
    vf_config_require(config, VF_OPTIMIZER_BITS_KEY, bits == 8 || bits == 32, "be 32 or 8");
    return numerics;
}
