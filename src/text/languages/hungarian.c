#include "text/languages/language.h"

static const vf_rule_set sets[] = {
    {"cardinal", "nulla; egy; kettő; három; négy; öt; hat; hét; nyolc; kilenc; tíz; tizen{>}; "
                 "20: húsz; huszon{>}; 30: {<tens}[{>}]; 100: (|{<factor})száz[{>rest}]; "
                 "1000: ezer[{>rest}]; 2000: {<factor}ezer[-{>rest}]; "
                 "1e6: {<factor}{^scale}[-{>rest}]"},
    {"tens", "3: harminc; negyven; ötven; hatvan; hetven; nyolcvan; kilencven"},
    {"scale", "2: millió; milliárd; billió; billiárd; trillió; trilliárd; quadrillió; "
              "quadrilliárd; quintillió; quintilliárd"},
    {"factor", "1: egy; két; {=cardinal}"},
    {"rest", "!({=cardinal}|{=factor})"},
    {"ordinal", "nulladik; első; második; {=cardinal}{~part}!({~large_part}|{~million_part})ik"},
    {"part", "egy=egyed; kettő=ketted; három=harmad; négy=negyed; öt=ötöd; hat=hatod; hét=heted; "
             "nyolc=nyolcad; kilenc=kilenced; tíz=tized; húsz=huszad; harminc=harmincad; "
             "ven=vened; van=vanad; száz=század; ezer=ezred"},
    {"large_part", "illió=illiomod; illiárd=illiárdod"},
    {"million_part", "illió=milliomod; illiárd=milliárdod"},
    {"whole", "{=cardinal} egész"},
    {"fraction", "{=cardinal} {^places}"},
    {"places", "1: tized; század; ezred"},
    // num2words names the currencies in English.
    {"pounds", "{=cardinal} !(font|pound(|s) sterling)"},
    {"pence", "{=cardinal} !(penny|(penny|pence))"},
    {"dollars", "{=cardinal} !(dollár|dollar(|s))"},
    {"cents", "{=cardinal} cent!(|(|s))"},
    {"euros", "{=cardinal} !(euró|euro)"},
    {"euro_cents", "{=cents}"},
    {0}};

static const vf_abbreviation abbreviations[] = {
    {"dr", "doktor"}, {"b", "bácsi"}, {"nőv", "nővér"}, {0}};

const vf_language vf_hungarian = {
    .code = "hu",
    .character_limit = 224,
    .abbreviations = abbreviations,
    .signs = {"és", "kukac", "százalék", "kettőskereszt", "dollár", "font", "fok", "euró"},
    .numbers = {sets},
    .separators = ". ",
    .ordinal_endings = ". adik edik odik ödik ik",
    .decimals = VF_AS_FRACTION,
    .most_places = 3,
    .before_cents = ", ",
};
