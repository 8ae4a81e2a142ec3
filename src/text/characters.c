#include "text/characters.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "base/unicode.h"

#include <utf8proc.h>

int vf_utf8_at(const char *text) {
    return vf_utf8_next(&text);
}

int vf_utf8_before(const char *start, const char *at) {
    if (at == start)
        return 0;
    const char *from = at - 1;
    while (from > start && at - from < 4 && (*from & 0xC0) == 0x80)
        from--;
    return vf_utf8_at(from);
}

bool vf_is_among(int letter, const char *letters) {
    if (letter < 0x80)
        return letter > 0 && strchr(letters, letter);
    char bytes[5] = {0};
    return vf_utf8_encode(bytes, letter) && strstr(letters, bytes);
}

bool vf_is_among_words(const char *from, const char *to, const char *words) {
    while (*words) {
        size_t bytes = strcspn(words, " ");
        if (bytes == (size_t)(to - from) && vf_strncasecmp(words, from, bytes) == 0)
            return true;
        words += bytes + (words[bytes] == ' ');
    }
    return false;
}

bool vf_is_among_languages(const char *language, const char *names) {
    return vf_is_among_words(language, language + strcspn(language, "-"), names);
}

int vf_small_letter(int letter, bool has_dotless_i) {
    return letter == 'I' && has_dotless_i ? u'ı' : utf8proc_tolower(letter);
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

bool vf_joins_word(int letter) {
    return letter == '_' || vf_is_letter_or_digit(letter);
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

const char *vf_ascii_punctuation(int letter) {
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
        vf_utf8_next(&text);
    while (vf_is_combining(vf_utf8_at(text)));
    return text;
}

#define CHINESE "cmn yue hak zh"

static const struct {
    int first, last;
    const char *languages; // null for all
} blocks[] = {
    {0x0000, 0x03FF, NULL}, // Latin, IPA, accents and Greek
    {0x0400, 0x052F, "ba be bg cv kk ky mk mn nog ru sr bs hr hbs tt uk uz"},
    {0x0530, 0x058F, "hy hyw"},
    {0x0590, 0x05FF, "he"},
    {0x0600, 0x077F, "ar fa ps sd ug ur"},
    {0x0900, 0x097F, "hi kok mr ne"},
    {0x0980, 0x09FF, "as bn bpy"},
    {0x0A00, 0x0A7F, "pa"},
    {0x0A80, 0x0AFF, "gu"},
    {0x0B00, 0x0B7F, "or"},
    {0x0B80, 0x0BFF, "ta"},
    {0x0C00, 0x0C7F, "te"},
    {0x0C80, 0x0CFF, "kn"},
    {0x0D00, 0x0D7F, "ml"},
    {0x0D80, 0x0DFF, "si"},
    {0x0E00, 0x0E7F, "th"},
    {0x1000, 0x109F, "my shn"},
    {0x10A0, 0x10FF, "ka"},
    {0x1100, 0x11FF, "ko"},
    {0x1200, 0x139F, "am ti"},
    {0x1E00, 0x27FF, NULL}, // more Latin and Greek, punctuation, and signs up to Braille
    {0x3000, 0x303F, CHINESE " ja ko"},
    {0x3040, 0x30FF, "ja"},
    {0x3100, 0x312F, CHINESE},
    {0x3130, 0x318F, "ko"},
    {0x3400, 0x9FFF, CHINESE},
    {0xAC00, 0xD7A3, "ko"},
    {0xFB00, 0xFB06, NULL}, // Latin ligatures
    {0xFB50, 0xFDFF, "ar fa ps sd ug ur"},
    {0xFE00, 0xFE0F, NULL}, // choices of glyph
    {0xFE70, 0xFEFC, "ar fa ps sd ug ur"},
    {0xFF00, 0xFF5E, NULL},   // wide ASCII
    {0x1F000, 0x1FAFF, NULL}, // emoji
    {0x20000, 0x3FFFF, CHINESE},
};

bool vf_is_foreign_to(const char *language, int letter) {
    for (int i = 0; i < VF_COUNT(blocks) && letter >= blocks[i].first; i++)
        if (letter <= blocks[i].last)
            return blocks[i].languages && !vf_is_among_languages(language, blocks[i].languages);
    return true;
}
