#include "formats/python_json.h"

#include "base/strings.h"

static char *end_of_string(char *quote) {
    char *at = quote + 1;
    while (*at && *at != '"')
        at += *at == '\\' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

static bool is_unbounded(const char *word, size_t length) {
    enum { MAX_DIGITS = 19 }; // of an int64_t
    return (length == strlen("Infinity") && vf_starts_with(word, "Infinity")) ||
           (length > MAX_DIGITS && strspn(word, "0123456789") == length);
}

json_t *vf_python_json_parse(vf_buffer *text, const char *path, vf_error *error) {
    static const char null[] = {'n', 'u', 'l', 'l'};
    for (char *at = text->count ? text->items : NULL; at && *at;) {
        size_t length = strcspn(at, "\"{}[]:, \t\r\n");
        if (is_unbounded(at, length))
            memcpy(memset(at, ' ', length), null, sizeof null);
        at = *at == '"' ? end_of_string(at) : at + (length ? length : 1);
    }
    return vf_json_parse(text, path, error);
}
