#include "text/languages/language.h"

static const vf_rule_set sets[] = {
    {"cardinal", "!({=number}|{=lossy})"},
    {"number", "sıfır; bir; iki; üç; dört; beş; altı; yedi; sekiz; dokuz; {<tens}[{>}]; "
               "100: (|{<})yüz[{>}]; 1000: (|{<})bin[{>}]; 1e6: {<}{^scale}[{>}]; 1e21: {#}"},
    {"tens", "1: on; yirmi; otuz; kırk; elli; altmış; yetmiş; seksen; doksan"},
    {"scale", "2: milyon; milyar; trilyon; katrilyon; kentilyon"},
    // num2words loses the 1 of 121,500, and the 2 of 1,002,000,003.
    {"lossy", "{=number}; 1e5: [{<number}{~no_one}bin{>number}|{=number}]; "
              "1e6: {<number}{^scale}[{>lossy_rest}]; 1e21: {#}"},
    {"lossy_rest", "1: {=number}; 1e6: [{<no_units}{^scale}{>}|{=number}]"},
    {"no_one", "bir="},
    {"no_units", "1:; 10: {=number}"},
    {"ordinal", "{=cardinal}{~inci}; 1e6: {=number}{~inci}"},
    {"inci", "dört=dördüncü; üç=üçüncü; yüz=yüzüncü; uz=uzuncu; on=onuncu; ı=ıncı; i=inci; "
             "ır=ırıncı; ırk=ırkıncı; ış=ışıncı; an=anıncı; ar=arıncı; =inci"},
    {"whole", "{=cardinal} virgül"},
    {"pounds", "{=cardinal} sterlin"},
    {"pence", "{=cardinal} peni"},
    {"dollars", "{=cardinal} dolar"},
    {"cents", "{=cardinal} sent"},
    {"euros", "{=cardinal} avro"},
    {"euro_cents", "{=cents}"},
    {0}};

static const vf_abbreviation abbreviations[] = {
    {"b", "bay"}, {"byk", "büyük"}, {"dr", "doktor"}, {0}};

const vf_language vf_turkish = {
    .code = "tr",
    .character_limit = 226,
    .abbreviations = abbreviations,
    .signs = {"ve", "at", "yüzde", "diyez", "dolar", "sterlin", "derece", "avro"},
    .numbers = {sets},
    .separators = ".",
    .ordinal_endings = ". inci nci uncu üncü",
    .decimals = VF_AS_NUMBER,
    .before_cents = ", ",
    .unread_currencies = "£$€",
    .has_unread_decimals = true,
};
