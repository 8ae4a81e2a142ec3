// The original writes its nouns with capitals, though the text has been made small by then.
#include "text/languages/language.h"

static const vf_rule_set sets[] = {
    {"cardinal", "null; eins; zwei; drei; vier; fünf; sechs; sieben; acht; neun; zehn; elf; "
                 "zwölf; dreizehn; vierzehn; fünfzehn; sechzehn; siebzehn; achtzehn; neunzehn; "
                 "20: [{>factor}und]{<tens}; 100: {<factor}hundert[{>}]; "
                 "1000: {<factor}tausend[{>}]; 1e6: (eine|{<}) {^scale}[ {>}]"},
    {"factor", "1: ein; {=cardinal}"},
    {"tens", "2: zwanzig; dreißig; vierzig; fünfzig; sechzig; siebzig; achtzig; neunzig"},
    {"scale", "2: Million(|en); Milliarde(|n); Billion(|en); Billiarde(|n); Trillion(|en); "
              "Trilliarde(|n); Quadrillion(|en); Quadrilliarde(|n); Quintillion(|en); "
              "Quintilliarde(|n)"},
    {"ordinal", "{=nth}; 100: hundertste; {=nth}; 1000: tausendste; {=nth}{*small}"},
    {"nth", "{=cardinal}{~stem}te; "
            "1e6: [(eine|{<cardinal}) {^scale}{>nth_rest}|(|{<cardinal}){^scale}{~stem}te]"},
    {"nth_rest", "1: ' {=nth}; 1e6: [ |(| )]{=nth}"},
    {"stem", "eins=ers; drei=drit; acht=ach; sieben=sieb; ig=igs; ert=erts; end=ends; ion=ions; "
             "ionen=ions; rde=rds; rden=rds"},
    {"small", "M=m; B=b; T=t; Q=q"},
    {"whole", "{=cardinal} Komma"},
    {"ein", "eins =ein "},
    {"pounds", "{=cardinal} Pfund{*ein}"},
    {"pence", "{=cardinal} (Penny|Pence){*ein}"},
    {"dollars", "{=cardinal} Dollar{*ein}"},
    {"cents", "{=cardinal} Cent{*ein}"},
    {"euros", "{=cardinal} Euro{*ein}"},
    {"euro_cents", "{=cents}"},
    {0}};

static const vf_abbreviation abbreviations[] = {{"fr", "frau"},  {"dr", "doktor"}, {"st", "sankt"},
                                                {"co", "firma"}, {"jr", "junior"}, {0}};

const vf_language vf_german = {
    .code = "de",
    .character_limit = 253,
    .abbreviations = abbreviations,
    .signs = {"und", "at", "prozent", "raute", "dollar", "pfund", "grad", "euro"},
    .numbers = {sets},
    .separators = ".",
    .ordinal_endings = "st nd rd th º ª .",
    .spaces_ordinal_point = true,
    .before_cents = " und ",
};
