#include "text/languages/language.h"

static const vf_rule_set sets[] = {
    {"cardinal", "zero; jeden; dwa; trzy; cztery; pięć; sześć; siedem; osiem; dziewięć; dziesięć; "
                 "jedenaście; dwanaście; trzynaście; czternaście; piętnaście; szesnaście; "
                 "siedemnaście; osiemnaście; dziewiętnaście; 20: {<tens}[ {>}]; "
                 "100: {<hundreds}[ {>}]; 1000: {<factor}{^scale}[ {>}]"},
    {"tens", "2: dwadzieścia; trzydzieści; czterdzieści; {=cardinal}dziesiąt"},
    {"hundreds", "1: sto; dwieście; trzysta; czterysta; {=cardinal}set"},
    {"factor", "1:; {=cardinal} "},
    {"scale", "1: (tysiąc|tysiące|tysięcy); {^large}(|y|ów)"},
    {"large", "2: milion; miliard; bilion; biliard; trylion; tryliard; kwadrylion; kwadryliard; "
              "kwintylion; kwintyliard"},
    {"ordinal", "zerowy; pierwszy; drugi; trzeci; czwarty; piąty; szósty; siódmy; ósmy; "
                "dziewiąty; dziesiąty; jedenasty; dwunasty; trzynasty; czternasty; piętnasty; "
                "szesnasty; siedemnasty; osiemnasty; dziewiętnasty; 20: {<nth_tens}[ {>}]; "
                "100: [{<hundreds} {>}|{<nth_hundreds}]; "
                "1000: [{<factor}{^scale} {>}|{<prefix}{^nth_scale}]"},
    {"nth_tens", "2: dwudziesty; trzydziesty; czterdziesty; {=tens}y"},
    {"nth_hundreds", "1: setny; dwusetny; {=cardinal}setny"},
    {"nth_scale", "1: tysięczny; milionowy; !(miliardowy|milairdowy); {^large}owy"},
    {"prefix", "1:; dwu; trzy; cztero; pięcio; sześcio; siedmio; ośmio; dziewięcio; dziesięcio; "
               "{=ordinal}{~o}; 20: [{=ordinal}|{<prefix_tens}]; "
               "100: [{=ordinal}|{<prefix_hundreds}]"},
    {"o", "y=o"},
    {"prefix_tens",
     "2: dwudziesto; !(trzydziesto|trzydiesto); czterdziesto; {=cardinal}dziesięcio"},
    {"prefix_hundreds", "1: stu; dwustu; trzystu; czterystu; !(pięćset|pięcset); sześćset; "
                        "siedemset; !(osiemset|ośiemset); dziewięćset"},
    {"whole", "{=cardinal} przecinek"},
    {"pounds", "{=cardinal} funt(|y|ów)"},
    {"pence", "{=cardinal} pens(|y|ów)"},
    {"dollars", "{=cardinal} (dolar amerykański|dolary amerykańskie|dolarów amerykańskich)"},
    {"cents", "{=cardinal} cent(|y|ów)"},
    {"euros", "{=cardinal} euro"},
    {"euro_cents", "{=cents}"},
    {0}};

static const vf_abbreviation abbreviations[] = {
    {"p", "pani"}, {"m", "pan"}, {"dr", "doktor"}, {"sw", "święty"}, {"jr", "junior"}, {0}};

const vf_language vf_polish = {
    .code = "pl",
    .character_limit = 224,
    .abbreviations = abbreviations,
    .signs = {"i", "małpa", "procent", "krzyżyk", "dolar", "funt", "stopnie", "euro"},
    .numbers = {sets, VF_ONE_FEW_MANY},
    .separators = ". ",
    .ordinal_endings = "º ª st nd rd th",
    .decimals = VF_AS_NUMBER,
    .says_zero_decimals = true,
    .before_cents = ", ",
    .unread_currencies = "£",
};
