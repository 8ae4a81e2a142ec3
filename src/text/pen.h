// Writes a text piece by piece. A failure sticks in `error`, so it is checked once, at the end.
#ifndef VF_TEXT_PEN_H
#define VF_TEXT_PEN_H

#include "base/unicode.h"

#include <string.h>

#define VF_DIGITS "0123456789"

typedef struct {
    vf_buffer *text;
    vf_error *error;
} vf_pen;

static inline vf_pen vf_pen_afresh(vf_buffer *text, vf_error *error) {
    text->count = 0;
    return (vf_pen){text, error};
}

static inline void vf_pen_copy(vf_pen pen, const char *from, const char *to) {
    if (pen.error->status == VF_OK)
        vf_buffer_add(pen.text, from, to - from, pen.error);
}

static inline void vf_pen_write(vf_pen pen, const char *text) {
    vf_pen_copy(pen, text, text + strlen(text));
}

static inline void vf_pen_put(vf_pen pen, int letter) {
    char bytes[4];
    vf_pen_copy(pen, bytes, bytes + vf_put_letter(bytes, letter));
}

// Removes `ending` if the text has it, and says whether it had.
static inline bool vf_pen_take_back(vf_pen pen, const char *ending) {
    int kept = pen.text->count - (int)strlen(ending);
    bool has = !*ending || (kept >= 0 && strcmp(pen.text->items + kept, ending) == 0);
    return has && vf_buffer_resize(pen.text, kept, pen.error);
}

static inline char vf_pen_last(vf_pen pen) {
    return pen.text->count ? pen.text->items[pen.text->count - 1] : 0;
}

#endif
