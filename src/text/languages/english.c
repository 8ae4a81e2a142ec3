#include "text/languages/language.h"

static const vf_rule_set sets[] = {
    {"cardinal", "zero; one; two; three; four; five; six; seven; eight; nine; ten; eleven; "
                 "twelve; thirteen; fourteen; fifteen; sixteen; seventeen; eighteen; nineteen; "
                 "20: {<tens}[-{>}]; 100: {<} hundred[ and {>}]; 1000: {<} {^scale}[{>rest}]"},
    {"tens", "2: twenty; thirty; forty; fifty; sixty; seventy; eighty; ninety"},
    {"scale", "1: thousand; million; billion; trillion; quadrillion; quintillion; sextillion; "
              "septillion; octillion; nonillion; decillion"},
    {"rest", "1: ' and {=cardinal}; 100: , {=cardinal}"},
    {"ordinal", "{=cardinal}{~th}"},
    {"th", "one=first; two=second; three=third; ve=fth; ght=ghth; nine=ninth; ty=tieth; =th"},
    {"whole", "{=cardinal} point"},
    {"pounds", "{=cardinal} pound(|s) sterling"},
    {"pence", "{=cardinal} (penny|pence)"},
    {"dollars", "{=cardinal} dollar(|s)"},
    {"cents", "{=cardinal} cent(|s)"},
    {"euros", "{=cardinal} euro"},
    {"euro_cents", "{=cents}"},
    // For the English cleaner of the other models.
    {"american", "{=cardinal}{*no_and}"},
    {"no_and", "' and = "},
    {"year", "1000/100: {<cardinal} [{>of_century}|hundred]"},
    {"of_century", "1: oh {=cardinal}; 10: {=cardinal}"},
    {0}};

static const vf_abbreviation abbreviations[] = {{"mrs", "misess"},
                                                {"mr", "mister"},
                                                {"dr", "doctor"},
                                                {"st", "saint"},
                                                {"co", "company"},
                                                {"jr", "junior"},
                                                {"maj", "major"},
                                                {"gen", "general"},
                                                {"drs", "doctors"},
                                                {"rev", "reverend"},
                                                {"lt", "lieutenant"},
                                                {"hon", "honorable"},
                                                {"sgt", "sergeant"},
                                                {"capt", "captain"},
                                                {"esq", "esquire"},
                                                {"ltd", "limited"},
                                                {"col", "colonel"},
                                                {"ft", "fort"},
                                                {0}};

const vf_language vf_english = {
    .code = "en",
    .character_limit = 250,
    .abbreviations = abbreviations,
    .signs = {"and", "at", "percent", "hash", "dollar", "pound", "degree", "euro"},
    .numbers = {sets},
    .separators = ",",
    .ordinal_endings = "st nd rd th",
    .before_cents = ", ",
};
