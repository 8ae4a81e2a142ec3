#include "formats/json.h"

#include "base/numbers.h"
#include "base/unicode.h"
#include "formats/lines.h"
#include "formats/signature.h"

#define LARGEST_FILE_BYTES VF_MIB

bool vf_settings_text(const char *path, vf_buffer *text, vf_error *error) {
    vf_lines lines;
    bool ok = vf_lines_open(&lines, path, NULL, error);
    for (const char *line = NULL; ok && (line = vf_lines_next(&lines, error));)
        ok = vf_buffer_format(text, error, "%s\n", line) &&
             (text->count <= LARGEST_FILE_BYTES ||
              VF_FAIL(error, VF_BAD_INPUT,
                      "%s is over 1 MiB, too large for settings. Check the path.", path));
    vf_lines_close(&lines);
    return error->status == VF_OK;
}

json_t *vf_json_parse(const vf_buffer *text, const char *path, vf_error *error) {
    json_error_t fault;
    json_t *value =
        json_loadb(vf_buffer_text(text), (size_t)text->count, JSON_REJECT_DUPLICATES, &fault);
    if (json_is_object(value))
        return value;
    if (value)
        vf_error_set(error, VF_BAD_INPUT,
                     "%s holds a list. It must be one object: {\"key\": value, ...}.", path);
    else
        vf_error_set(error, VF_BAD_INPUT,
                     "%s, line %d, column %d: not valid JSON (%s). Fix it there; JSON has no "
                     "comments, trailing commas or single quotes.",
                     path, fault.line, fault.column, fault.text);
    json_decref(value);
    return NULL;
}

json_t *vf_json_read(const char *path, vf_error *error) {
    vf_buffer text = {0};
    json_t *value = vf_settings_text(path, &text, error) ? vf_json_parse(&text, path, error) : NULL;
    vf_free(text.items);
    return value;
}

bool vf_json_out_of_memory(vf_error *error) {
    return VF_FAIL(error, VF_NO_FIT,
                   "the system refused memory. Close other programs and try again.");
}

char *vf_json_text(const json_t *value, size_t flags, vf_error *error) {
    // Fifteen digits give back a number as it was typed.
    flags |= JSON_ENCODE_ANY | (flags & JSON_REAL_PRECISION(31) ? 0 : JSON_REAL_PRECISION(15));
    size_t bytes = json_dumpb(value, NULL, 0, flags);
    char *text = bytes ? vf_alloc((int64_t)bytes + 1, 1, error) : NULL;
    if (text && json_dumpb(value, text, bytes, flags) == bytes)
        return text;
    vf_free(text);
    vf_json_out_of_memory(error);
    return NULL;
}

json_t *vf_json_string(const char *text, vf_error *error) {
    vf_buffer escaped = {0};
    json_t *value = vf_add_escaped(&escaped, text, error) ? json_string(escaped.items) : NULL;
    vf_free(escaped.items);
    return value;
}

bool vf_json_put(json_t *object, const char *key, json_t *value, vf_error *error) {
    return json_object_set_new(object, key, value) == 0 || vf_json_out_of_memory(error);
}

static bool write_file(const char *path, const json_t *value, bool is_signed, vf_error *error) {
    char *text = vf_json_text(value, JSON_INDENT(2), error);
    vf_file file = {0};
    bool ok = text && vf_file_create(&file, path, error) && vf_file_append(&file, text, error) &&
              vf_file_append(&file, "\n", error) &&
              (!is_signed || vf_sign(&file, VF_FORMAT_JSON, error)) && vf_file_commit(&file, error);
    vf_file_close(&file);
    vf_free(text);
    return ok;
}

bool vf_json_write(const char *path, const json_t *value, vf_error *error) {
    return write_file(path, value, false, error);
}

bool vf_json_write_signed(const char *path, const json_t *value, vf_error *error) {
    return write_file(path, value, true, error);
}
