#include "text/alphabets.h"

#include "base/numbers.h"
#include "text/characters.h"

#include <string.h>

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
    const char *end = language + strcspn(language, "-");
    for (int i = 0; i < VF_COUNT(blocks) && letter >= blocks[i].first; i++)
        if (letter <= blocks[i].last)
            return blocks[i].languages && !vf_is_among_words(language, end, blocks[i].languages);
    return true;
}
