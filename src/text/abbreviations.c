#include "text/abbreviations.h"

#include "base/strings.h"
#include "text/characters.h"

static void expand(vf_abbreviation entry, bool has_stop, const char *text, vf_string_builder out) {
    const char *copied = text;
    for (const char *at = text; (at = vf_strcasestr(at, entry.written));) {
        const char *end = at + strlen(entry.written);
        bool ends = has_stop ? *end == '.' : !vf_joins_word(vf_utf8_at(end));
        if (!ends || vf_joins_word(vf_utf8_before(text, at))) {
            at++;
            continue;
        }
        vf_put_range(out, copied, at);
        vf_put_string(out, entry.spoken);
        copied = at = end + has_stop;
    }
    vf_put_string(out, copied);
}

void vf_expand_abbreviations(const vf_language *language, vf_buffer *text, vf_buffer *spare,
                             vf_error *error) {
    for (const vf_abbreviation *entry = language->abbreviations; entry->written; entry++)
        expand(*entry, !language->abbreviates_without_stop, vf_set_aside(text, spare),
               (vf_string_builder){text, error});
}

const char *vf_abbreviated_word(const char *from, const char *to) {
    const vf_abbreviation *entry = vf_english.abbreviations;
    while (entry->written && !vf_is_among_words(from, to, entry->written))
        entry++;
    return entry->spoken;
}
