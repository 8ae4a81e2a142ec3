#include "text/cleaner.h"

#include "base/numbers.h"
#include "text/abbreviations.h"
#include "text/ascii.h"
#include "text/characters.h"
#include "text/corrected.h"
#include "text/english.h"

#include <utf8proc.h>

// Ordering a character's marks takes quadratic time, so a longer run is cut.
enum { MAX_CLUSTER_BYTES = 96 };

static bool joins_previous(int letter) {
    bool is_hangul_vowel_or_final = letter >= 0x1160 && letter < 0x1200;
    return is_hangul_vowel_or_final || vf_is_combining(letter);
}

static void write_cluster(vf_string_builder out, const char *from, const char *to,
                          utf8proc_option_t form) {
    utf8proc_int32_t letters[4 * MAX_CLUSTER_BYTES];
    int64_t count = utf8proc_decompose((const utf8proc_uint8_t *)from, to - from, letters,
                                       VF_COUNT(letters), form);
    count = utf8proc_normalize_utf32(letters, vf_clamp(count, 0, VF_COUNT(letters)), form);
    for (int i = 0; i < count; i++)
        vf_put_char(out, letters[i]);
}

static void write_in_form(vf_string_builder out, const char *from, const char *to,
                          utf8proc_option_t form) {
    for (const char *end = from; from < to; from = end) {
        if (vf_utf8_next(&end) == VF_INVALID_UTF8) {
            vf_put_char(out, VF_REPLACEMENT_CHARACTER);
            continue;
        }
        while (end < to && end - from < MAX_CLUSTER_BYTES && (*end & 0x80) &&
               joins_previous(vf_utf8_at(end)))
            vf_utf8_next(&end);
        if (end - from == 1)
            vf_put_range(out, from, end);
        else
            write_cluster(out, from, end, form);
    }
}

void vf_write_composed(vf_string_builder out, const char *from, const char *to) {
    write_in_form(out, from, to, UTF8PROC_STABLE | UTF8PROC_COMPOSE);
}

void vf_write_decomposed(vf_string_builder out, const char *from, const char *to) {
    write_in_form(out, from, to, UTF8PROC_STABLE | UTF8PROC_DECOMPOSE);
}

void vf_write_lower(vf_string_builder out, const char *text, bool has_dotless_i) {
    enum { CAPITAL_SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2 };
    for (int last = 0, letter = 0; (letter = vf_utf8_next(&text)); last = letter) {
        bool is_final_sigma = letter == CAPITAL_SIGMA && vf_is_alphanumeric(last) &&
                              !vf_is_alphanumeric(vf_utf8_at(text));
        vf_put_char(out, is_final_sigma ? FINAL_SIGMA : vf_small_letter(letter, has_dotless_i));
    }
}

void vf_write_single_spaced(vf_string_builder out, const char *text) {
    for (int letter = 0; (letter = vf_utf8_next(&text));)
        if (!vf_is_white_space(letter))
            vf_put_char(out, letter);
        else if (vf_last_char(out) != ' ')
            vf_put_char(out, ' ');
}

static void write_plain_apostrophes(vf_string_builder out, const char *text) {
    for (int letter = 0; (letter = vf_utf8_next(&text));)
        vf_put_char(out, vf_is_among(letter, "‘’ʼ") ? '\'' : letter);
}

static const char *turn_over(vf_cleaning *c) {
    return vf_set_aside(&c->text, &c->spare);
}

static vf_string_builder begin(vf_cleaning *c, const char *from, const char *to, vf_error *error) {
    vf_string_builder out = vf_build_into(&c->text, error);
    c->dropped.count = 0;
    vf_write_composed(out, from, to);
    return out;
}

// Marks alone are no sentence, though the original takes them for one.
static bool lacks_stop(vf_string_builder out, bool as_original) {
    bool is_sentence = as_original && out.text->count;
    for (const char *at = vf_buffer_text(out.text); *at && !is_sentence;)
        is_sentence = vf_is_ascii_alphanumeric(vf_utf8_next(&at));
    return is_sentence && !strchr("!,.:;?", vf_last_char(out));
}

// Returns what the originals would get wrong.
static const char *clean(vf_cleaning *c, vf_string_builder out, bool as_original,
                         bool is_continued) {
    const char *mistake = NULL;
    bool is_english = c->cleaner == VF_ENGLISH_CLEANER;
    if (c->cleaner >= VF_TRANSLITERATION_CLEANER)
        c->is_romanised = vf_write_ascii(out, turn_over(c), !as_original, &c->dropped);
    if (is_english && c->adds_stop && lacks_stop(out, as_original))
        vf_put_char(out, '.');
    if (is_english && !as_original) {
        vf_write_single_spaced(out, turn_over(c));
        mistake = vf_write_corrected(out, turn_over(c), is_continued);
    }
    if (c->cleaner >= VF_BASIC_CLEANER) {
        vf_write_lower(out, turn_over(c), c->has_dotless_i);
        if (is_english && as_original) {
            vf_expand_numbers(&c->text, &c->spare, out.error);
            vf_expand_abbreviations(&vf_english, &c->text, &c->spare, out.error);
        }
        vf_write_single_spaced(out, turn_over(c));
    }
    return mistake;
}

bool vf_clean(vf_cleaning *c, const char *from, const char *to, bool is_continued,
              vf_error *error) {
    // The originals' mistakes are found by correcting them.
    if (c->keeps_mistakes && c->cleaner == VF_ENGLISH_CLEANER)
        c->mistake = clean(c, begin(c, from, to, error), false, is_continued);
    if (c->mistake && c->repairs_mistakes)
        c->mistake = NULL;
    else
        clean(c, begin(c, from, to, error), c->keeps_mistakes, is_continued);
    return error->status == VF_OK;
}

const char *vf_clean_key(vf_cleaning *c, const char *from, const char *to, vf_error *error) {
    vf_string_builder out = begin(c, from, to, error);
    if (c->cleaner >= VF_TRANSLITERATION_CLEANER)
        vf_write_ascii(out, turn_over(c), !c->keeps_mistakes, NULL);
    vf_write_lower(out, turn_over(c), c->has_dotless_i);
    write_plain_apostrophes(out, turn_over(c));
    return error->status == VF_OK ? vf_casefold(&c->text, turn_over(c), error) : NULL;
}

void vf_cleaning_free(vf_cleaning *c) {
    VF_FREE_ALL(c->text.items, c->dropped.items, c->spare.items);
    *c = (vf_cleaning){0};
}
