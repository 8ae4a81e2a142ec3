// As it is spoken in Portugal, which is what the original reads for Brazil too.
#include "text/languages/language.h"

#include "base/numbers.h"
#include "base/strings.h"

static bool are_hundreds_with_more(const char *words) {
    const char *end = strchr(words, ' ');
    const char *ento = end ? vf_memmem(words, (size_t)(end - words), "ento", 4) : NULL;
    return ento && strchr(end, 'e');
}

// "Mil e duzentos", but "mil duzentos e um". Once a scale loses its "e", it does so throughout.
static void drop_needless_ands(vf_string_builder out, int start) {
    static const char *const scales[] = {"mil e ", "milhão e ", "milhões e ", "bilião e ",
                                         "biliões e "};
    for (int i = 0; i < VF_COUNT(scales) && start < out.text->count; i++) {
        char *number = out.text->items + start;
        bool is_needless = false;
        for (const char *at = number; (at = strstr(at, scales[i]));)
            is_needless |= are_hundreds_with_more(at += strlen(scales[i]));
        for (char *at = number; is_needless && (at = strstr(at, scales[i])); out.text->count -= 2) {
            at += strlen(scales[i]) - 2;
            memmove(at, at + 2, strlen(at + 2) + 1);
        }
    }
}

static const vf_rule_set sets[] = {
    {"cardinal", "{=number}{@}"},
    {"number", "zero; um; dois; três; quatro; cinco; seis; sete; oito; nove; dez; onze; doze; "
               "treze; catorze; quinze; dezasseis; dezassete; dezoito; dezanove; "
               "20: {<tens}[ e {>}]; 100: cem; 101: {<hundreds}[ e {>}]; "
               "1000: (|{<} )mil[ e {>}]; 1e6/1e6: {<} {^scale}(ão|ões)[ e {>}]; 1e30: {#}"},
    {"tens", "2: vinte; trinta; quarenta; cinquenta; sessenta; setenta; oitenta; noventa"},
    {"hundreds", "1: cento; duzentos; trezentos; quatrocentos; quinhentos; seiscentos; "
                 "setecentos; oitocentos; novecentos"},
    {"scale", "1: milh; bili; trili; quatrili"},
    {"ordinal", "!(zero|); {=nth}; 1000: (|{<nth} ){^nth_scale}[ {>nth}]; 1e18: {=cardinal}"},
    {"nth", "1: primeiro; segundo; terceiro; quarto; quinto; sexto; sétimo; oitavo; nono; "
            "{<nth_tens}[ {>}]; 100: {<nth_hundreds}[ {>}]; 1000: {<} {^nth_scale}[ {>}]"},
    {"nth_tens", "1: décimo; vigésimo; trigésimo; quadragésimo; quinquagésimo; sexagésimo; "
                 "septuagésimo; octogésimo; nonagésimo"},
    {"nth_hundreds", "1: centésimo; ducentésimo; tricentésimo; quadrigentésimo; quingentésimo; "
                     "seiscentésimo; septigentésimo; octigentésimo; nongentésimo"},
    {"nth_scale", "1: milésimo; milionésimo; milésimo milionésimo; bilionésimo; "
                  "milésimo bilionésimo"},
    {"whole", "{=cardinal} vírgula"},
    {"de", "ão=ão de; ões=ões de"},
    {"pounds", "{=cardinal}{~de} libra(|s)"},
    {"pence", "{=cardinal} (péni|pence)"},
    {"dollars", "{=cardinal}{~de} dólar(|es)"},
    {"cents", "0:; {=cardinal} cêntimo(|s)"},
    {"euros", "{=cardinal}{~de} euro(|s)"},
    {"euro_cents", "{=cents}"},
    {0}};

static const vf_abbreviation abbreviations[] = {
    {"sra", "senhora"}, {"sr", "senhor"},    {"dr", "doutor"},
    {"dra", "doutora"}, {"st", "santo"},     {"co", "companhia"},
    {"jr", "júnior"},   {"ltd", "limitada"}, {0}};

const vf_language vf_portuguese = {
    .code = "pt",
    .character_limit = 203,
    .abbreviations = abbreviations,
    .signs = {"e", "arroba", "por cento", "cardinal", "dólar", "libra", "graus", "euros"},
    .numbers = {sets, .respell = drop_needless_ands},
    .separators = ".",
    .ordinal_endings = "º ª o a",
    .before_cents = " e ",
};
