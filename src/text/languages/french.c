#include "text/languages/language.h"

static const vf_rule_set sets[] = {
    {"cardinal", "zéro; un; deux; trois; quatre; cinq; six; sept; huit; neuf; 10: {>teens}; "
                 "20: {<tens}[-{>}]{~et}; 70: soixante-{>teens}{~et}; 80: quatre-vingt[-{>}|s]; "
                 "90: quatre-vingt-{>teens}; 100: (|{<} )cent[ {>}|(|s)]; "
                 "1000: (|{<}{~singular} )mille[ {>}]; 1e6: {<} {^scale}(|s)[ {>}]"},
    {"teens", "dix; onze; douze; treize; quatorze; quinze; seize; dix-{=cardinal}"},
    {"tens", "2: vingt; trente; quarante; cinquante; soixante"},
    {"et", "-un= et un; -onze= et onze"},
    {"singular", "cents=cent; vingts=vingt"},
    {"scale", "2: million; milliard; billion; billiard; trillion; trilliard; quadrillion; "
              "quadrilliard; quintillion; quintilliard"},
    {"ordinal", "zéroième; premier; {=cardinal}!({~singular}|){~stem}ième"},
    {"stem", "cinq=cinqu; neuf=neuv; e="},
    {"whole", "{=cardinal} virgule"},
    {"pounds", "{=cardinal} livre(|s)"},
    {"pence", "{=cardinal} (penny|pence)"},
    {"dollars", "{=cardinal} dollar(|s)"},
    {"cents", "{=cardinal} cent(|s)"},
    {"euros", "{=cardinal} euro(|s)"},
    {"euro_cents", "{=cardinal} centime(|s)"},
    {0}};

static const vf_abbreviation abbreviations[] = {
    {"mme", "madame"},   {"mr", "monsieur"}, {"dr", "docteur"},  {"st", "saint"},
    {"co", "compagnie"}, {"jr", "junior"},   {"ltd", "limitée"}, {0}};

const vf_language vf_french = {
    .code = "fr",
    .character_limit = 273,
    .abbreviations = abbreviations,
    .signs = {"et", "arobase", "pour cent", "dièse", "dollar", "livre", "degrés", "euros"},
    .numbers = {sets},
    .separators = ". ",
    .ordinal_endings = "º ª er re e ème",
    .before_cents = " et ",
};
