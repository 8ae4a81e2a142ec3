// The original fails on an ordinal. These are masculine, as its ordinals are elsewhere.
#include "text/languages/language.h"

static const vf_rule_set sets[] = {
    {"cardinal", "nula; jedna; dva; tři; čtyři; pět; šest; sedm; osm; devět; deset; jedenáct; "
                 "dvanáct; třináct; čtrnáct; patnáct; šestnáct; sedmnáct; osmnáct; devatenáct; "
                 "20: {<tens}[ {>}]; 100: {<hundreds}[ {>}]; 1000: {<factor}{^scale}[ {>}]; "
                 "1e33: {#}"},
    {"tens", "2: dvacet; třicet; čtyřicet; padesát; šedesát; sedmdesát; osmdesát; devadesát"},
    {"hundreds", "1: sto; dvěstě; třista; čtyřista; {=cardinal}set"},
    {"factor", "1:; {=cardinal} "},
    {"scale", "1: tisíc(|e|); milion(|y|ů); miliard(a|y|); bilion(|y|ů); biliard(a|y|); "
              "trilion(|y|ů); triliard(a|y|); kvadrilion(|y|ů); kvadriliard(a|y|); "
              "quintillion(|y|ů)"},
    {"ordinal", "nultý; první; druhý; třetí; čtvrtý; pátý; šestý; sedmý; osmý; devátý; desátý; "
                "{=cardinal}ý; 20: {<tens}{~stem}ý[ {>}]; 100: {<prefix}stý[ {>}]; "
                "1000: {<factor}[{^scale} {>}|tisící]; 1e6: {=cardinal}"},
    {"stem", "cet=cát"},
    {"prefix", "1:; dvou; tří; čtyř; pěti; šesti; sedmi; osmi; devíti"},
    {"whole", "{=cardinal} celá"},
    {"pounds", "{=cardinal} (libra|libry|liber)"},
    {"pence", "{=cardinal} penc(e|e|í)"},
    {"dollars", "{=cardinal} dolar(|y|ů)"},
    {"cents", "{=cardinal} cent(|y|ů)"},
    {"euros", "{=cardinal} euro"},
    {"euro_cents", "{=cents}"},
    {0}};

static const vf_abbreviation abbreviations[] = {
    {"dr", "doktor"}, {"ing", "inženýr"}, {"p", "pan"}, {0}};

const vf_language vf_czech = {
    .code = "cs",
    .character_limit = 186,
    .abbreviations = abbreviations,
    .signs = {"a", "na", "procento", "křížek", "dolar", "libra", "stupně", "euro"},
    .numbers = {sets, VF_ONE_FEW_MANY},
    .separators = ". ",
    .ordinal_endings = ".",
    .spaces_ordinal_point = true,
    .decimals = VF_AS_NUMBER,
    .says_zero_decimals = true,
    .before_cents = ", ",
    .unread_currencies = "£$",
};
