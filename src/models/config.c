#include "models/config.h"

#include "base/file.h"
#include "base/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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
    return is_sound(config);
}

void vf_config_free(vf_config *config) {
    json_decref(config->values);
    json_decref(config->origins);
    *config = (vf_config){0};
}

static void append_word(char *list, size_t capacity, const char *word) {
    size_t length = strlen(list);
    snprintf(list + length, capacity - length, "%s%s", length ? ", " : "", word);
}

static bool unknown_key(vf_config *config, json_t *known, const char *key, const char *origin) {
    char keys[VF_MESSAGE_BYTES / 2] = "";
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(known, name, value) {
        if (vf_is_typo_of(key, name))
            return VF_FAIL(config->error, VF_BAD_INPUT,
                           "%s: unknown key \"%s\". Did you mean \"%s\"?", origin, key, name);
        append_word(keys, sizeof keys, name);
    }
    return VF_FAIL(config->error, VF_BAD_INPUT,
                   "%s: unknown key \"%.200s\". Remove it, or use one of: %s.", origin, key, keys);
}

static bool is_ignored(const vf_config *config, const char *key) {
    for (const char *const *ignored = config->schema->ignored_keys; *ignored; ignored++)
        if (strcmp(key, *ignored) == 0)
            return true;
    return false;
}

static bool merge(vf_config *config, json_t *into, json_t *values, const char *origin) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(values, key, value) {
        json_t *old = json_object_get(into, key);
        if (is_ignored(config, key))
            continue;
        if (!old)
            return unknown_key(config, into, key, origin);
        bool ok =
            json_is_object(old) && json_is_object(value)
                ? merge(config, old, value, origin)
                : vf_json_put(into, key, json_deep_copy(value), config->error) &&
                      vf_json_put(config->origins, key, json_string_nocheck(origin), config->error);
        if (!ok)
            return false;
    }
    return true;
}

bool vf_config_overlay(vf_config *config, json_t *values, const char *origin) {
    return is_sound(config) && merge(config, config->values, values, origin);
}

bool vf_config_overlay_named(vf_config *config, const char *name) {
    char presets[256] = "";
    const vf_preset *preset = config->schema->presets;
    for (; preset->name && strcmp(preset->name, name) != 0; preset++)
        append_word(presets, sizeof presets, preset->name);
    if (!preset->name && vf_path_kind_of(name) == VF_PATH_ABSENT)
        return VF_FAIL(
            config->error, VF_BAD_INPUT,
            "--config %s: there is no such file or preset. Give a JSON file, or one of: %s.", name,
            presets);
    json_t *values =
        preset->name ? parse_preset(preset, config->error) : vf_json_read(name, config->error);
    bool ok = vf_config_overlay(config, values, name);
    json_decref(values);
    return ok;
}

// Wraps the value in an object for each part of `path`, which it cuts up.
static json_t *nest(json_t *known, char *path, const char *text) {
    char *dot = strchr(path, '.');
    if (dot)
        *dot = 0;
    json_t *old = json_object_get(known, path), *value = NULL;
    if (dot)
        value = nest(old, dot + 1, text);
    else if (!json_is_string(old) || *text == '"')
        value = json_loads(text, JSON_DECODE_ANY, NULL);
    return json_pack("{s:o}", path, value || dot ? value : json_string(text));
}

bool vf_config_assign(vf_config *config, const char *assignment, const char *origin) {
    const char *equals = strchr(assignment, '=');
    char *path =
        equals ? vf_format(config->error, "%.*s", (int)(equals - assignment), assignment) : NULL;
    json_t *values = path ? nest(config->values, path, equals + 1) : NULL;
    bool ok = values ? vf_config_overlay(config, values, origin)
                     : VF_FAIL(config->error, VF_BAD_INPUT,
                               "%s %s: write KEY=VALUE, such as batch_size=8.", origin, assignment);
    json_decref(values);
    vf_free(path);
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
    const char *origin = json_string_value(json_object_get(config->origins, key));
    char *value = vf_json_text(json_object_get(config->values, key), 0, config->error);
    if (value)
        vf_error_set(config->error, VF_BAD_INPUT,
                     "%s: %s is %.200s, but must %s. Change it there, or with --set %s=VALUE.",
                     origin ? origin : "the default config", key, value, words, key);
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
    bool valid = read_integer(json_object_get(config->values, key), low, high, &result);
    bool ok = vf_config_require(config, key, valid,
                                "be a whole number from %" PRId64 " to %" PRId64, low, high) &&
              vf_json_put(config->values, key, json_integer(result), config->error);
    return ok ? result : low;
}

double vf_config_number(vf_config *config, const char *key, double low, double high) {
    const json_t *value = json_object_get(config->values, key);
    double result = json_number_value(value);
    bool ok =
        vf_config_require(config, key, json_is_number(value) && result >= low && result <= high,
                          "be a number from %g to %g", low, high) &&
        vf_json_put(config->values, key,
                    result == floor(result) ? json_integer((json_int_t)result) : json_real(result),
                    config->error);
    return ok ? result : low;
}

int vf_config_integers(vf_config *config, const char *key, int row, int high, int *values,
                       int capacity) {
    json_t *list = json_object_get(config->values, key);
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
