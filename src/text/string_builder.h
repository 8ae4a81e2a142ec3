// Builds a string piece by piece. A failure sticks in `error`, so it is checked once, at the end.
#pragma once

#include "base/unicode.h"

#define VF_DIGITS "0123456789"

typedef struct {
    vf_buffer *text;
    vf_error *error;
} vf_string_builder;

static inline vf_string_builder vf_build_into(vf_buffer *text, vf_error *error) {
    text->count = 0;
    return (vf_string_builder){text, error};
}

// Moves a text to `spare` and returns it, so that the next step can write it anew.
static inline const char *vf_set_aside(vf_buffer *text, vf_buffer *spare) {
    vf_buffer written = *text;
    *text = *spare;
    text->count = 0;
    *spare = written;
    return vf_buffer_text(spare);
}

static inline void vf_put_range(vf_string_builder out, const char *from, const char *to) {
    if (out.error->status == VF_OK)
        vf_buffer_add(out.text, from, to - from, out.error);
}

static inline void vf_put_string(vf_string_builder out, const char *text) {
    vf_put_range(out, text, text + strlen(text));
}

static inline void vf_put_char(vf_string_builder out, int letter) {
    char bytes[4];
    vf_put_range(out, bytes, bytes + vf_utf8_encode(bytes, letter));
}

// Removes `ending` if the text has it, and says whether it had.
static inline bool vf_remove_suffix(vf_string_builder out, const char *ending) {
    int kept = out.text->count - (int)strlen(ending);
    bool has = !*ending || (kept >= 0 && strcmp(out.text->items + kept, ending) == 0);
    return has && vf_buffer_resize(out.text, kept, out.error);
}

static inline char vf_last_char(vf_string_builder out) {
    return out.text->count ? out.text->items[out.text->count - 1] : 0;
}
