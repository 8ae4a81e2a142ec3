#include "text/multilingual.h"

#include "base/numbers.h"
#include "text/abbreviations.h"
#include "text/characters.h"
#include "text/multilingual_numbers.h"

// The original reads only ASCII's digits, and not those of Arabic, Persian or Devanagari.
static int plain_digit(int letter) {
    static const int zeros[] = {0x0660, 0x06F0, 0x0966, 0xFF10};
    for (int i = 0; i < VF_COUNT(zeros); i++)
        if (letter >= zeros[i] && letter <= zeros[i] + 9)
            return '0' + letter - zeros[i];
    return letter == u'٫' ? '.' : letter;
}

static void write_plain(vf_string_builder out, const char *text, const vf_language *language,
                        bool keeps_mistakes) {
    enum { DOT_ABOVE = 0x307 };
    for (int letter = 0; (letter = vf_utf8_next(&text));) {
        if (letter == VF_INVALID_UTF8)
            vf_put_char(out, VF_REPLACEMENT_CHARACTER);
        else if (letter != '"')
            vf_put_char(out, keeps_mistakes ? letter : plain_digit(letter));
        if (letter == u'İ' && language != &vf_turkish) // as Unicode makes it small
            vf_put_char(out, DOT_ABOVE);
    }
}

// Null if it is none of the signs.
static const char *word_for(int sign, const vf_language *language, bool keeps_mistakes) {
    const char *signs = VF_SIGNS;
    for (int i = 0; i < VF_SIGN_COUNT - keeps_mistakes; i++)
        if (vf_utf8_next(&signs) == sign)
            return language->signs[i];
    return NULL;
}

static void write_signs(vf_string_builder out, const char *text, const vf_language *language,
                        bool keeps_mistakes) {
    for (int letter = 0; (letter = vf_utf8_next(&text));) {
        const char *word = word_for(letter, language, keeps_mistakes);
        if (word)
            vf_buffer_format(out.text, out.error, " %s ", word);
        else
            vf_put_char(out, letter);
    }
}

static void write_trimmed(vf_string_builder out, const char *text) {
    while (vf_is_white_space(vf_utf8_at(text)))
        vf_utf8_next(&text);
    vf_write_single_spaced(out, text);
    vf_remove_suffix(out, " ");
}

static void clean(vf_buffer *into, vf_buffer *spare, const vf_language *language, const char *text,
                  bool keeps_mistakes, vf_error *error) {
    vf_string_builder out = vf_build_into(into, error);
    write_plain(out, text, language, keeps_mistakes);
    // The vocabulary has accented letters whole. In these two scripts NFC would move or split
    // marks.
    if (!keeps_mistakes && language != &vf_arabic && language != &vf_hindi) {
        text = vf_set_aside(into, spare);
        vf_write_composed(out, text, strchr(text, 0));
    }
    vf_write_lower(out, vf_set_aside(into, spare), false);
    vf_expand_multilingual_numbers(language, keeps_mistakes, into, spare, error);
    if (!keeps_mistakes) // German's number words have capitals, which have no tokens
        vf_write_lower(out, vf_set_aside(into, spare), false);
    vf_expand_abbreviations(language, into, spare, error);
    write_signs(out, vf_set_aside(into, spare), language, keeps_mistakes);
    write_trimmed(out, vf_set_aside(into, spare));
}

bool vf_clean_multilingual(vf_cleaning *c, const vf_language *language, const char *text,
                           vf_error *error) {
    bool keeps_mistakes = c->keeps_mistakes;
    vf_buffer corrected = {0};
    clean(&c->text, &c->spare, language, text, keeps_mistakes, error);
    if (keeps_mistakes) // the original's mistakes are found by correcting them
        clean(&corrected, &c->spare, language, text, false, error);
    bool differs =
        keeps_mistakes && strcmp(vf_buffer_text(&corrected), vf_buffer_text(&c->text)) != 0;
    c->mistake = differs ? "a misread number, sign or accent" : NULL;
    vf_free(corrected.items);
    return error->status == VF_OK;
}
