#include "text/cleaner.h"

#include "base/numbers.h"
#include "text/ascii.h"
#include "text/characters.h"
#include "text/corrected.h"
#include "text/english.h"

#include <utf8proc.h>

// Ordering a character's marks takes quadratic time, so a longer run is cut.
enum { MOST_CLUSTER_BYTES = 96 };

static bool joins_previous(int letter) {
    bool is_hangul_vowel_or_final = letter >= 0x1160 && letter < 0x1200;
    return is_hangul_vowel_or_final || vf_is_combining(letter);
}

static void write_cluster(vf_pen pen, const char *from, const char *to) {
    utf8proc_option_t form = UTF8PROC_STABLE | UTF8PROC_COMPOSE;
    utf8proc_int32_t letters[4 * MOST_CLUSTER_BYTES];
    int64_t count = utf8proc_decompose((const utf8proc_uint8_t *)from, to - from, letters,
                                       VF_COUNT(letters), form);
    count = utf8proc_normalize_utf32(letters, vf_clamp(count, 0, VF_COUNT(letters)), form);
    for (int i = 0; i < count; i++)
        vf_pen_put(pen, letters[i]);
}

void vf_write_composed(vf_pen pen, const char *from, const char *to) {
    for (const char *end = from; from < to; from = end) {
        if (vf_next_letter(&end) == VF_INVALID_LETTER) {
            vf_pen_put(pen, VF_REPLACEMENT_CHARACTER);
            continue;
        }
        while (end < to && end - from < MOST_CLUSTER_BYTES && (*end & 0x80) &&
               joins_previous(vf_letter_at(end)))
            vf_next_letter(&end);
        if (end - from == 1)
            vf_pen_copy(pen, from, end);
        else
            write_cluster(pen, from, end);
    }
}

static void write_lower(vf_pen pen, const char *text) {
    enum { CAPITAL_SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2 };
    for (int last = 0, letter = 0; (letter = vf_next_letter(&text)); last = letter) {
        bool is_final_sigma = letter == CAPITAL_SIGMA && vf_is_alphanumeric(last) &&
                              !vf_is_alphanumeric(vf_letter_at(text));
        vf_pen_put(pen, is_final_sigma ? FINAL_SIGMA : utf8proc_tolower(letter));
    }
}

static void write_single_spaced(vf_pen pen, const char *text) {
    for (int letter = 0; (letter = vf_next_letter(&text));)
        if (!vf_is_white_space(letter))
            vf_pen_put(pen, letter);
        else if (vf_pen_last(pen) != ' ')
            vf_pen_put(pen, ' ');
}

static void write_plain_apostrophes(vf_pen pen, const char *text) {
    for (int letter = 0; (letter = vf_next_letter(&text));)
        vf_pen_put(pen, vf_is_among(letter, "‘’ʼ") ? '\'' : letter);
}

// Sets the text aside and returns it, so that the next step can write it anew.
static const char *turn_over(vf_cleaning *c) {
    vf_buffer written = c->text;
    c->text = c->spare;
    c->text.count = 0;
    c->spare = written;
    return vf_buffer_text(&c->spare);
}

static vf_pen begin(vf_cleaning *c, const char *from, const char *to, vf_error *error) {
    vf_pen pen = vf_pen_afresh(&c->text, error);
    c->dropped.count = 0;
    vf_write_composed(pen, from, to);
    return pen;
}

// Marks alone are no sentence, though the original takes them for one.
static bool lacks_stop(vf_pen pen, bool as_original) {
    bool is_sentence = as_original && pen.text->count;
    for (const char *at = vf_buffer_text(pen.text); *at && !is_sentence;)
        is_sentence = vf_is_ascii_alphanumeric(vf_next_letter(&at));
    return is_sentence && !strchr("!,.:;?", vf_pen_last(pen));
}

// Returns what the originals would get wrong.
static const char *clean(vf_cleaning *c, vf_pen pen, bool as_original, bool is_continued) {
    const char *mistake = NULL;
    bool is_english = c->cleaner == VF_ENGLISH_CLEANER;
    if (c->cleaner >= VF_TRANSLITERATION_CLEANER)
        c->is_romanised = vf_write_ascii(pen, turn_over(c), !as_original, &c->dropped);
    if (is_english && c->adds_stop && lacks_stop(pen, as_original))
        vf_pen_put(pen, '.');
    if (is_english && !as_original) {
        write_single_spaced(pen, turn_over(c));
        mistake = vf_write_corrected(pen, turn_over(c), is_continued);
    }
    if (c->cleaner >= VF_BASIC_CLEANER) {
        write_lower(pen, turn_over(c));
        if (is_english && as_original)
            vf_expand_as_original(&c->text, &c->spare, pen.error);
        write_single_spaced(pen, turn_over(c));
    }
    return mistake;
}

bool vf_clean(vf_cleaning *c, const char *from, const char *to, bool is_continued,
              vf_error *error) {
    // The originals' mistakes are found by correcting them.
    if (c->keeps_mistakes && c->cleaner == VF_ENGLISH_CLEANER)
        c->mistake = clean(c, begin(c, from, to, error), false, is_continued);
    if (c->mistake && c->mends_mistakes)
        c->mistake = NULL;
    else
        clean(c, begin(c, from, to, error), c->keeps_mistakes, is_continued);
    return error->status == VF_OK;
}

const char *vf_clean_key(vf_cleaning *c, const char *from, const char *to, vf_error *error) {
    vf_pen pen = begin(c, from, to, error);
    if (c->cleaner >= VF_TRANSLITERATION_CLEANER)
        vf_write_ascii(pen, turn_over(c), !c->keeps_mistakes, NULL);
    write_lower(pen, turn_over(c));
    write_plain_apostrophes(pen, turn_over(c));
    return error->status == VF_OK ? vf_fold(&c->text, turn_over(c), error) : NULL;
}

void vf_cleaning_free(vf_cleaning *c) {
    vf_free(c->text.items);
    vf_free(c->dropped.items);
    vf_free(c->spare.items);
    *c = (vf_cleaning){0};
}
