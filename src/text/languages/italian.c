#include "text/languages/language.h"

static const vf_rule_set sets[] = {
    // num2words turns the accent of a final "tré" on or off at each level of a number.
    {"cardinal", "{=word}; 1e6: (un|{<turned}) {^scale}[{>turned_rest}]"},
    {"turned", "{=word}; 20: {=word}{~accent}; 1e6: (un|{<word}) {^scale}[{>rest}]"},
    {"word", "zero; uno; due; tre; quattro; cinque; sei; sette; otto; nove; dieci; undici; "
             "dodici; tredici; quattordici; quindici; sedici; diciassette; diciotto; diciannove; "
             "20: {<tens}[{>}]{*elision}{~accent}; "
             "100: (|{<})cento[{>}]{*oo}!(|{*elision}){~accent}; "
             "1000: (mille|{<}{~no_accent}mila)[{>}]{~accent}"},
    {"tens", "2: venti; trenta; quaranta; cinquanta; sessanta; settanta; ottanta; novanta"},
    {"elision", "iu=u; au=u; io=o; ao=o"},
    {"oo", "oo=o"},
    {"accent", "tre=tré; tré=tre"},
    {"no_accent", "tré=tre"},
    {"scale",
     "2: milion(e|i); miliard(o|i); bilion(e|i); biliard(o|i); trilion(e|i); "
     "triliard(o|i); quadrilion(e|i); quadriliard(o|i); quintilion(e|i); quintiliard(o|i)"},
    {"rest", "1: ' e {=cardinal}; 1e6: [,| e] {=cardinal}"},
    {"turned_rest", "1: ' e {=turned}; 1e6: [,| e] {=turned}"},
    {"ordinal", "zero; primo; secondo; terzo; quarto; quinto; sesto; settimo; ottavo; nono; "
                "decimo; {=cardinal}{~stem}esimo"},
    {"stem", "tré=tre; tre=tre; sei=sei; mila=mill; a=; e=; i=; o="},
    {"whole", "{=turned} virgola"},
    {"un", "uno=un"},
    {"pounds", "(una sterlina|{=cardinal}{*un} sterline)"},
    {"pence", "{=cardinal}{*un} penny"},
    {"dollars", "{=cardinal}{*un} dollar(o|i)"},
    {"cents", "{=cardinal}{*un} centesim(o|i)"},
    {"euros", "{=cardinal}{*un} euro"},
    {"euro_cents", "{=cents}"},
    {0}};

static const vf_abbreviation abbreviations[] = {{"sig", "signore"},
                                                {"dr", "dottore"},
                                                {"st", "santo"},
                                                {"co", "compagnia"},
                                                {"jr", "junior"},
                                                {"ltd", "limitata"},
                                                {0}};

const vf_language vf_italian = {
    .code = "it",
    .character_limit = 213,
    .abbreviations = abbreviations,
    .signs = {"e", "chiocciola", "per cento", "cancelletto", "dollaro", "sterlina", "gradi",
              "euro"},
    .numbers = {sets},
    .separators = ".",
    .ordinal_endings = "º ° ª o a i e",
    .says_zero_decimals = true,
    .before_cents = " e ",
};
