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

enum { MAX_PARTS = 18 };

static bool write_listed(vf_string_builder out, int letter, bool is_capital) {
    char bytes[5] = {0};
    int length = vf_utf8_encode(bytes, letter);
    const char *entry = letter < 0x80 ? NULL : strstr(spellings, bytes);
    if (!entry)
        return false;
    for (const char *c = entry + length; *c && !(*c & 0x80); c++, is_capital = false)
        vf_put_char(out, is_capital ? utf8proc_toupper(*c) : *c);
    return true;
}

static bool write_whole(vf_string_builder out, int letter) {
    bool is_accent = letter >= 0x300 && letter < 0x370;
    if (letter < 0x80)
        vf_put_char(out, letter);
    return letter < 0x80 || is_accent || write_listed(out, letter, false) ||
           write_listed(out, utf8proc_tolower(letter), true);
}

// Writes nothing unless each part has a spelling.
static bool write_parts(vf_string_builder out, int letter) {
    utf8proc_int32_t parts[MAX_PARTS];
    int64_t count = utf8proc_decompose_char(letter, parts, MAX_PARTS,
                                            UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT, NULL);
    int start = out.text->count;
    for (int i = 0; i < vf_min(count, MAX_PARTS); i++)
        if (!write_whole(out, parts[i])) {
            vf_buffer_resize(out.text, start, out.error);
            return false;
        }
    return true;
}

static bool is_greek_or_cyrillic(int letter) {
    return (letter >= 0x370 && letter < 0x530) || (letter >= 0x1F00 && letter < 0x2000);
}

// Spaces keep 2½ from becoming 21/2. Unidecode has them even where nothing needs keeping apart.
static void write_fraction(vf_string_builder out, int letter, int next, bool is_sparing) {
    if (!is_sparing || vf_is_ascii_alphanumeric(vf_last_char(out)))
        vf_put_char(out, ' ');
    write_parts(out, letter);
    if (is_sparing ? vf_is_digit(next) : !vf_is_among(letter, "¼½¾"))
        vf_put_char(out, ' ');
}

// False if it has no ASCII form.
static bool write_in_ascii(vf_string_builder out, int letter, int next, bool is_sparing) {
    if (!vf_is_among(letter, "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"))
        return write_whole(out, letter) || write_parts(out, letter);
    write_fraction(out, letter, next, is_sparing);
    return true;
}

bool vf_write_ascii(vf_string_builder out, const char *text, bool keeps_signs, vf_buffer *dropped) {
    enum { WIDE_FORMS = 0xFF00 };
    bool is_romanised = false;
    for (int letter = 0; (letter = vf_utf8_next(&text));) {
        bool stays = letter < 0x80 || letter == VF_REPLACEMENT_CHARACTER ||
                     (keeps_signs && vf_is_spoken_sign(letter) && letter < WIDE_FORMS);
        if (!stays && write_in_ascii(out, letter, *text, keeps_signs))
            is_romanised |= is_greek_or_cyrillic(letter);
        else if (stays || vf_is_word_character(letter) || vf_is_white_space(letter))
            vf_put_char(out, letter);
        else if (dropped)
            vf_put_char((vf_string_builder){dropped, out.error}, letter);
    }
    return is_romanised;
}
