#include "formats/pairs.h"

#include "base/strings.h"

#include <ctype.h>

#define BLANKS " \t"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

typedef struct {
    const char *text;
    size_t length;
} piece;

static piece trimmed(piece p, const char *margins) {
    while (p.length && strchr(margins, p.text[0]))
        p = (piece){p.text + 1, p.length - 1};
    while (p.length && strchr(margins, p.text[p.length - 1]))
        p.length--;
    return p;
}

static bool is_between(piece p, char open, char close) {
    return p.length >= 2 && p.text[0] == open && p.text[p.length - 1] == close;
}

static bool is_word(piece p, const char *word) {
    return p.length == strlen(word) && vf_strncasecmp(p.text, word, p.length) == 0;
}

// Python needs no digit on one side of a point, as in .5 and 1.e-3. Null if it is still no number.
static json_t *loose_number(piece p) {
    const char *point = memchr(p.text, '.', p.length);
    if (!point || p.length < 2)
        return NULL;
    int before = (int)(point - p.text), after = (int)p.length - before - 1;
    json_t *text = json_sprintf(
        "%.*s%s.%s%.*s", before, p.text, before && isdigit((unsigned char)point[-1]) ? "" : "0",
        after && isdigit((unsigned char)point[1]) ? "" : "0", after, point + 1);
    json_t *number = text ? json_loads(json_string_value(text), JSON_DECODE_ANY, NULL) : NULL;
    json_decref(text);
    return number;
}

static json_t *scalar_of(piece p) {
    p = trimmed(p, BLANKS);
    json_t *value = json_loadb(p.text, p.length, JSON_DECODE_ANY, NULL);
    if (value)
        return value;
    if (is_word(p, "true") || is_word(p, "false"))
        return json_boolean(is_word(p, "true"));
    if (is_between(p, '\'', '\''))
        return json_stringn(p.text + 1, p.length - 2);
    value = loose_number(p);
    return value ? value : json_stringn(p.text, p.length);
}

static json_t *value_of(piece p) {
    p = trimmed(p, BLANKS ",");
    json_t *value = scalar_of(p);
    if (!is_between(p, '[', ']') || json_is_array(value))
        return value;
    json_decref(value);
    value = json_array();
    for (const char *at = p.text + 1, *end = p.text + p.length - 1; value && at < end;) {
        const char *comma = memchr(at, ',', (size_t)(end - at));
        piece item = {at, (size_t)((comma ? comma : end) - at)};
        at += item.length + 1;
        if (trimmed(item, BLANKS).length && json_array_append_new(value, scalar_of(item)) != 0) {
            json_decref(value);
            value = NULL;
        }
    }
    return value;
}

// The name that `text` starts with, if an equals sign follows it; otherwise nothing.
static piece name_at(const char *text) {
    piece name = {text + strspn(text, BLANKS)};
    name.length = strspn(name.text, NAME_LETTERS);
    const char *after = name.text + name.length;
    return after[strspn(after, BLANKS)] == '=' ? name : (piece){text};
}

// A comma belongs to the value, unless another pair follows it.
static const char *end_of_value(const char *at) {
    while (*at && *at != '\n' && !(*at == ',' && name_at(at + 1).length))
        at++;
    return at;
}

static const char *skip_to_pair(const char *at) {
    for (at += strspn(at, BLANKS ",\n"); *at == '#'; at += strspn(at, BLANKS ",\n"))
        at += strcspn(at, "\n");
    return at;
}

static bool add_pair(json_t *pairs, piece name, piece value, const char *origin, vf_error *error) {
    if (json_object_getn(pairs, name.text, name.length))
        return VF_FAIL(error, VF_BAD_INPUT, "%s sets %.*s twice. Keep one of the two.", origin,
                       (int)name.length, name.text);
    return json_object_setn_new(pairs, name.text, name.length, value_of(value)) == 0 ||
           VF_FAIL(error, VF_BAD_INPUT, "%s: the value of %.*s is not valid UTF-8. Type it again.",
                   origin, (int)name.length, name.text);
}

json_t *vf_pairs_parse(const char *text, const char *origin, vf_error *error) {
    json_t *pairs = json_object();
    bool ok = true;
    for (const char *at = skip_to_pair(text); ok && *at; at = skip_to_pair(at)) {
        piece name = name_at(at);
        if (name.length) {
            const char *value = strchr(at, '=') + 1;
            at = end_of_value(value);
            ok = add_pair(pairs, name, (piece){value, (size_t)(at - value)}, origin, error);
        } else {
            ok = VF_FAIL(error, VF_BAD_INPUT,
                         "%s: \"%.*s\" is no setting. Write NAME=VALUE, with commas between "
                         "several, such as batch_size=8,epochs=100.",
                         origin, (int)strcspn(at, "\n"), at);
        }
    }
    if (ok)
        return pairs;
    json_decref(pairs);
    return NULL;
}
