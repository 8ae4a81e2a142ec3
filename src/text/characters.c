#include "text/characters.h"

#include "base/numbers.h"
#include "base/unicode.h"

#include <string.h>
#include <strings.h>
#include <utf8proc.h>

int vf_letter_at(const char *text) {
    return vf_next_letter(&text);
}

int vf_letter_before(const char *start, const char *at) {
    if (at == start)
        return 0;
    const char *from = at - 1;
    while (from > start && at - from < 4 && (*from & 0xC0) == 0x80)
        from--;
    return vf_letter_at(from);
}

bool vf_is_among(int letter, const char *letters) {
    if (letter < 0x80)
        return letter > 0 && strchr(letters, letter);
    char bytes[5] = {0};
    return vf_put_letter(bytes, letter) && strstr(letters, bytes);
}

bool vf_is_among_words(const char *from, const char *to, const char *words) {
    while (*words) {
        size_t bytes = strcspn(words, " ");
        if (bytes == (size_t)(to - from) && strncasecmp(words, from, bytes) == 0)
            return true;
        words += bytes + (words[bytes] == ' ');
    }
    return false;
}

static bool is_within(int letter, int first, int last) {
    return letter >= first && letter <= last;
}

bool vf_is_white_space(int letter) {
    enum { FILE_SEPARATOR = 0x1C, NEXT_LINE = 0x85 };
    return is_within(letter, '\t', '\r') || is_within(letter, FILE_SEPARATOR, ' ') ||
           letter == NEXT_LINE || *utf8proc_category_string(letter) == 'Z';
}

bool vf_is_control(int letter) {
    return utf8proc_category(letter) == UTF8PROC_CATEGORY_CC;
}

bool vf_is_combining(int letter) {
    return *utf8proc_category_string(letter) == 'M';
}

bool vf_is_quote_or_bracket(int letter) {
    return is_within(utf8proc_category(letter), UTF8PROC_CATEGORY_PS, UTF8PROC_CATEGORY_PF) ||
           vf_is_among(letter, "\"'＂");
}

bool vf_is_unspaced(int letter) {
    return is_within(letter, 0x0E00, 0x0EFF) ||                                      // Thai and Lao
           is_within(letter, 0x1000, 0x109F) ||                                      // Burmese
           is_within(letter, 0x1780, 0x17FF) ||                                      // Khmer
           is_within(letter, 0x3040, 0x30FF) ||                                      // kana
           is_within(letter, 0x3400, 0x9FFF) || is_within(letter, 0x20000, 0x3FFFF); // Han
}

bool vf_is_word_character(int letter) {
    bool chooses_a_glyph = is_within(letter, 0xFE00, 0xFE0F);
    bool is_modifier = is_within(letter, 0x02B0, 0x02FF); // IPA's tones are not letters to Unicode
    return is_modifier || (vf_is_alphanumeric(letter) && !chooses_a_glyph);
}

bool vf_is_spoken_sign(int letter) {
    return utf8proc_category(letter) == UTF8PROC_CATEGORY_SC ||
           vf_is_among(letter, "%&+=@#°℃℉§±×÷−‰≈≠≤≥²³٪％＆＋＝＠＃");
}

bool vf_is_native_punctuation(int letter) {
    utf8proc_category_t category = utf8proc_category(letter);
    bool is_typographic = is_within(letter, 0x2000, 0x206F) || is_within(letter, 0xFF01, 0xFF5E) ||
                          vf_is_among(letter, "¶");
    return letter >= 0x80 && !is_typographic && !vf_is_spoken_sign(letter) &&
           (category == UTF8PROC_CATEGORY_PO || category == UTF8PROC_CATEGORY_PD);
}

const char *vf_plain_twin(int letter) {
    static const struct {
        const char *forms, *twin;
    } twins[] = {{"‘’‛′´＇", "'"}, {"‐‑‒–－", "-"}, {"—―", "--"}, {"…", "..."},
                 {"，", ","},      {"．", "."},     {"！", "!"},  {"？", "?"},
                 {"：", ":"},      {"；", ";"},     {"（", "("},  {"）", ")"}};
    for (int i = 0; letter >= 0x80 && i < VF_COUNT(twins); i++)
        if (vf_is_among(letter, twins[i].forms))
            return twins[i].twin;
    return NULL;
}

const char *vf_past_character(const char *text) {
    do
        vf_next_letter(&text);
    while (vf_is_combining(vf_letter_at(text)));
    return text;
}
