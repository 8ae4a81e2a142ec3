#include "text/ascii.h"

#include "base/numbers.h"
#include "text/characters.h"

#include <utf8proc.h>

// Each character is followed by its spelling. Those that Unicode can take apart, and capitals that
// are spelt as their small letters are, need no entry.
static const char spellings[] =
    // Latin
    "ÆAEæaeðdøoÞThþthßssẞSSđdħhıiĸkŀlłlŊNGŋngŒOEœoeŧtƀbƃbƅ6ƈcƌdƍdƎ3ƒfƕhvƙkƚlƛlƞnƣoiƥpƦYRƨ2ƪshƫtƭt"
    "ƱYƴyƶzƹzhƺzhƻ2ƽ5ƾtsƿwǀ|ǁ||ǂ|=ǃ!ǝ@ǥgƷZHǮZHǯzhȝyȡdȣouȥzȴlȵnȶtȷjȸdbȹqpȺAȼcȾTȿsɀzɇeɉjɋqɍrɏyẚa"
    // IPA, from which many alphabets borrow
    "ɐaɑaɒaɓbɔoɕcɖdɗdɘeə@ɚ@ɛeɜeɝeɞeɟjɠgɡgɢgɣgɤuɥYɦhɧhɨiɩiɪIɫlɬlɭlɮlZɯWɰWɱmɲnɳnɴnɵoɶOEɷOɸFɹrɺrɻrɼr"
    "ɽrɾrɿrʀRʁRʂsƩSHʃSʄjʅSʆSʇtʈtʉuʊUʋvʌ^ʍwʎyʏYʐzʑzʒZʓZʔ?ʕ?ʖ?ʗCʘ@ʙBʚEʛGʜHʝjʞkʟLʠqʡ?ʢ?ʣdzʤdZʥdzʦts"
    "ʧtSʨtCʩfNʪlsʫlzʹ'ʺ\"ʻ`ʼ'ʽ`ʾ`ʿ'ˀ?ˁ?ˆ^ˇVˈ'ˉ-ˊ/ˋ\\ˌ,ː:ˑ.˘V˙.˚@˛,˜~˝\"˞R"
    // Greek
    "αaβbγgδdεeζzηeθthιiκkλlμmνnΞKsξxοoπpρrςsσsτtυuφphχkhψpsωoϗ&ϛstϝwϟqϡspϲcϳj΄΅͵,᾽'᾿'῾"
    // Cyrillic
    "аaбbвvгgдdеeжzhзzиiкkлlмmнnоoпpрrсsтtуuфfхkhцtsчchшshщshchъ'ыyь'эeюiuяiaѐieёioђdjѓgjєieѕdzіi"
    "їyiјjљljњnjћtshќkjџdzhѡoѣeѥieѧeѩieѫoѭioѯksѱpsѳfѵyѹuѻoѽoѿotҁqҍ\"ҏr'ґg'ғg'ҕg'җzh'ҙz'қk'ҝk'ҟk'"
    "ҡk'ңn'ҥngҧp'ҩkhҫs'ҭt'үuұu'ҳkh'ҵttsҷch'ҹch'һhҽchҿch'Ӏ`ӄk'ӈn'ӌchӕaeӗieә@ӡdzөo"
    // Punctuation
    "¡!¿?«<<»>>¨\"¯-´'¸,·*¦|¶P‐-‒-–-—--―--‖||‗_‘'’'‚,‛'“\"”\"„,,‟\"†+‡++•*‣*>‧.′'‵`‸^‹<›>※*‽!?‾-"
    "‿_⁃--⁄/⁎*⁓~、, 。. 「[」] 『{』} ،,؛;؟?"
    // Signs
    "¢C/£PS¤$?¥Y=§SS©(c)®(r)™(tm)℠(sm)℗(p)№No. ¬!°deg±+-µu×x÷/−-∕/∗*≤<=≥>=‰%0←<→>₣FF₤L₦N₩W₪NS₫D"
    "€EUR₱P₴UAH₹Rs₺L₽R₿BTC"
    // What takes no room: a soft hyphen, joiners, marks of direction and of byte order
    "\u00AD\u200C\u200D\u200E\u200F\u2060\uFEFF\u200B ";

enum { MOST_PARTS = 18 };

static bool write_listed(vf_pen pen, int letter, bool is_capital) {
    char bytes[5] = {0};
    int length = vf_put_letter(bytes, letter);
    const char *entry = letter < 0x80 ? NULL : strstr(spellings, bytes);
    if (!entry)
        return false;
    for (const char *c = entry + length; *c && !(*c & 0x80); c++, is_capital = false)
        vf_pen_put(pen, is_capital ? utf8proc_toupper(*c) : *c);
    return true;
}

static bool write_whole(vf_pen pen, int letter) {
    bool is_accent = letter >= 0x300 && letter < 0x370;
    if (letter < 0x80)
        vf_pen_put(pen, letter);
    return letter < 0x80 || is_accent || write_listed(pen, letter, false) ||
           write_listed(pen, utf8proc_tolower(letter), true);
}

// Writes nothing unless each part has a spelling.
static bool write_parts(vf_pen pen, int letter) {
    utf8proc_int32_t parts[MOST_PARTS];
    int64_t count = utf8proc_decompose_char(letter, parts, MOST_PARTS,
                                            UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT, NULL);
    int start = pen.text->count;
    for (int i = 0; i < vf_min(count, MOST_PARTS); i++)
        if (!write_whole(pen, parts[i])) {
            vf_buffer_resize(pen.text, start, pen.error);
            return false;
        }
    return true;
}

static bool is_greek_or_cyrillic(int letter) {
    return (letter >= 0x370 && letter < 0x530) || (letter >= 0x1F00 && letter < 0x2000);
}

// Spaces keep 2½ from becoming 21/2. Unidecode has them even where nothing needs keeping apart.
static void write_fraction(vf_pen pen, int letter, int next, bool is_sparing) {
    if (!is_sparing || vf_is_ascii_alphanumeric(vf_pen_last(pen)))
        vf_pen_put(pen, ' ');
    write_parts(pen, letter);
    if (is_sparing ? vf_is_digit(next) : !vf_is_among(letter, "¼½¾"))
        vf_pen_put(pen, ' ');
}

// False if it has no ASCII form.
static bool write_in_ascii(vf_pen pen, int letter, int next, bool is_sparing) {
    if (!vf_is_among(letter, "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"))
        return write_whole(pen, letter) || write_parts(pen, letter);
    write_fraction(pen, letter, next, is_sparing);
    return true;
}

bool vf_write_ascii(vf_pen pen, const char *text, bool keeps_signs, vf_buffer *dropped) {
    enum { WIDE_FORMS = 0xFF00 };
    bool is_romanised = false;
    for (int letter = 0; (letter = vf_next_letter(&text));) {
        bool stays = letter < 0x80 || letter == VF_REPLACEMENT_CHARACTER ||
                     (keeps_signs && vf_is_spoken_sign(letter) && letter < WIDE_FORMS);
        if (!stays && write_in_ascii(pen, letter, *text, keeps_signs))
            is_romanised |= is_greek_or_cyrillic(letter);
        else if (stays || vf_is_word_character(letter) || vf_is_white_space(letter))
            vf_pen_put(pen, letter);
        else if (dropped)
            vf_pen_put((vf_pen){dropped, pen.error}, letter);
    }
    return is_romanised;
}
