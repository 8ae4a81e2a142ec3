#include "prepare/transcribe/spoken.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "base/unicode.h"

#include <utf8proc.h>

// The length of the mark that `text` begins with, or 0. A mark ends within its line.
static size_t mark_bytes(const char *text, bool begins_word) {
    static const struct {
        const char *open, *close;
    } marks[] = {{"[", "]"}, {"(", ")"}, {"（", "）"}, {"【", "】"}, {"*", "*"}, {">>", ""}};
    if (*text == '*' && !begins_word)
        return 0;
    for (int i = 0; i < VF_COUNT(marks); i++) {
        if (!vf_starts_with(text, marks[i].open))
            continue;
        const char *close = strstr(text + strlen(marks[i].open), marks[i].close);
        if (close && close <= text + strcspn(text, "\n"))
            return (size_t)(close - text) + strlen(marks[i].close);
    }
    return 0;
}

static bool is_blank(int32_t character) {
    utf8proc_category_t kind = utf8proc_category(character);
    bool is_musical =
        (character >= u'♩' && character <= u'♬') || character == U'🎵' || character == U'🎶';
    return is_musical || kind == UTF8PROC_CATEGORY_CC ||
           (kind >= UTF8PROC_CATEGORY_ZS && kind <= UTF8PROC_CATEGORY_ZP);
}

void vf_keep_spoken_words(char *text, size_t bytes) {
    char *kept = text;
    bool after_gap = true, has_words = false;
    for (const char *next = text, *end = text + bytes; next < end;) {
        size_t mark = mark_bytes(next, after_gap);
        int32_t character = 0;
        ptrdiff_t length = utf8proc_iterate((const uint8_t *)next, end - next, &character);
        if (length < 0) { // a token may end halfway through a character
            next++;
        } else if (mark || is_blank(character)) {
            next += mark ? mark : (size_t)length;
            after_gap = true;
        } else {
            if (after_gap && kept > text)
                *kept++ = ' ';
            while (length--)
                *kept++ = *next++;
            after_gap = false;
            has_words |= vf_is_letter_or_digit(character);
        }
    }
    *(has_words ? kept : text) = 0;
}
