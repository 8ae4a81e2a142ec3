#include "text/languages/language.h"

static const vf_rule_set sets[] = {
    {"cardinal", "nul; één; twee; drie; vier; vijf; zes; zeven; acht; negen; tien; elf; twaalf; "
                 "dertien; veertien; vijftien; zestien; zeventien; achttien; negentien; "
                 "20: [{>and}]{<tens}; 100: (|{<})honderd[{>}]; 1000: (|{<})duizend[{>}]; "
                 "1e6: (een|{<}) {^scale}[ {>}]"},
    {"and", "1: eenen; tweeën; drieën; {=cardinal}en"},
    {"tens", "2: twintig; dertig; veertig; vijftig; zestig; zeventig; tachtig; negentig"},
    {"scale", "2: miljoen; miljard; biljoen; biljard; triljoen; triljard; quadriljoen; "
              "quadriljard; quintiljoen; quintiljard"},
    {"ordinal", "{=cardinal}{~de}"},
    {"de", "één=eerste; drie=derde; acht=achtste; ig=igste; rd=rdste; end=endste; joen=joenste; "
           "=de"},
    {"whole", "{=cardinal} komma"},
    {"pounds", "{=cardinal} pond"},
    {"pence", "{=cardinal} penny"},
    {"dollars", "{=cardinal} dollar"},
    {"cents", "{=cardinal} cent"},
    {"euros", "{=cardinal} euro"},
    {"euro_cents", "{=cents}"},
    {0}};

static const vf_abbreviation abbreviations[] = {
    {"dhr", "de heer"}, {"mevr", "mevrouw"}, {"dr", "dokter"}, {"jhr", "jonkheer"}, {0}};

const vf_language vf_dutch = {
    .code = "nl",
    .character_limit = 251,
    .abbreviations = abbreviations,
    .signs = {"en", "bij", "procent", "hekje", "dollar", "pond", "graden", "euro"},
    .numbers = {sets},
    .separators = ".",
    .ordinal_endings = "de ste e",
    .before_cents = ", ",
};
