#include "text/languages/language.h"

static const vf_rule_set sets[] = {
    {"cardinal", "ноль; один; два; три; четыре; пять; шесть; семь; восемь; девять; десять; "
                 "одиннадцать; двенадцать; тринадцать; четырнадцать; пятнадцать; шестнадцать; "
                 "семнадцать; восемнадцать; девятнадцать; 20: {<tens}[ {>}]; "
                 "100: {<hundreds}[ {>}]; 1000: {<}{^gender} {^scale}[ {>}]; 1e33: {#}"},
    {"tens", "2: двадцать; тридцать; сорок; {=cardinal}десят; 9: девяносто"},
    {"hundreds", "1: сто; двести; триста; четыреста; {=cardinal}сот"},
    {"gender", "1: {~feminine}; 2:"},
    {"feminine", "один=одна; два=две"},
    {"scale", "1: тысяч(а|и|); {^large}(|а|ов)"},
    {"large", "2: миллион; миллиард; триллион; квадриллион; квинтиллион; секстиллион; септиллион; "
              "октиллион; нониллион"},
    {"ordinal", "нулевой; первый; второй; третий; четвёртый; пятый; шестой; седьмой; восьмой; "
                "{=cardinal}{~adjective}; 20: [{<tens} {>}|{=prefix}{~adjective}]; "
                "100: [{<hundreds} {>}|{<joined}сотый]; "
                "1000: [{<factor}{^scale} {>}|{<joined}{^nth_scale}ный]; 1e33: {#}"},
    {"adjective", "ь=ый; и=ый; сорока=сороковой; о=ый"},
    {"nth_scale", "1: тысяч; {^large}"},
    {"joined", "1:; {=prefix}"},
    {"prefix", "1: одно; двух; трёх; четырёх; {=cardinal}{~genitive}; 20: {<prefix_tens}[{>}]; "
               "100: (сто|{<}сот|{<}сот)[{>}]"},
    {"prefix_tens", "2: двадцати; тридцати; сорока; {=prefix}десяти; 9: девяносто"},
    {"genitive", "восемь=восьми; ь=и"},
    // num2words makes an ordinal of the count of thousands too, unless that ends in a unit.
    {"factor", "1:; !({=cardinal}|{=nth_factor}){^gender} "},
    {"nth_factor", "1: {=cardinal}; 10: {=ordinal}; 20: [{<tens} {>}|{=ordinal}]; "
                   "100: [{<hundreds} {>}|{=ordinal}]"},
    {"whole", "{=parts} цел(ая|ых|ых)"},
    {"fraction", "{=parts} {^places}(ая|ых|ых)"},
    {"parts", "{=cardinal}{~feminine}; 1e6: {<cardinal}!(|{~feminine}) {^scale}[ {>}]; 1e33: {#}"},
    {"places", "1: десят; сот; тысячн; десятитысячн; стотысячн; миллионн; десятимиллионн; "
               "стомиллионн; миллиардн; десятимиллиардн; стомиллиардн; триллионн"},
    {"pounds", "{=cardinal} фунт(|а|ов)"},
    {"pence", "{=cardinal} пенс(|а|ов)"},
    {"dollars", "{=cardinal} доллар(|а|ов)"},
    {"cents", "{=cardinal} цент(|а|ов)"},
    {"euros", "{=cardinal} евро"},
    {"euro_cents", "{=cents}"},
    {0}};

static const vf_abbreviation abbreviations[] = {
    {"г-жа", "госпожа"}, {"г-н", "господин"}, {"д-р", "доктор"}, {0}};

const vf_language vf_russian = {
    .code = "ru",
    .character_limit = 182,
    .abbreviations = abbreviations,
    .signs = {"и", "собака", "процентов", "номер", "доллар", "фунт", "градус", "евро"},
    .numbers = {sets, VF_ENDS_ONE_FEW_MANY},
    .abbreviates_without_stop = true,
    .separators = ", ",
    .ordinal_endings = "-й -я -е -ое -ье -го",
    .decimals = VF_AS_FRACTION,
    .most_places = 12,
    .says_zero_decimals = true,
    .before_cents = ", ",
    .unread_currencies = "£",
};
