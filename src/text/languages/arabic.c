// An editor shows these rules out of order, since they mix the two directions of writing.
#include "text/languages/language.h"

static const vf_rule_set sets[] = {
    {"cardinal", "{=number}; 1000: [{=number}|{<alone}]; 1e27: {#}"},
    {"number", "صفر; واحد; اثنان; ثلاثة; أربعة; خمسة; ستة; سبعة; ثمانية; تسعة; عشرة; أحد عشر; "
               "اثنا عشر; {>} عشر; 20: [{>} و ]{<tens}; 100: {<hundreds}[ و {>}|{~construct}]; "
               "1000: {<count}[ و {>}|{~no_tanwin}]; 1e27: {#}"},
    {"tens", "2: عشرون; ثلاثون; أربعون; خمسون; ستون; سبعون; ثمانون; تسعون"},
    {"hundreds", "1: مائة; مئتان; {=feminine}مائة"},
    {"feminine", "1: إحدى; اثنتان; ثلاث; أربع; خمس; ست; سبع; ثمان; تسع; عشر; إحدى عشرة; "
                 "اثنتا عشرة; {>} عشرة; 18: ثماني عشرة; تسع عشرة; 20: [{>} و ]{<tens}"},
    // A count of thousands, millions and so on, with its noun.
    {"count", "1: {^scale}; {^scale}ان; {=number} {^scales}; 11: {=number} {^scale}اً; "
              "100: [{<hundreds} و {>count_rest}|{=number} {^scale}اً]"},
    {"count_rest", "1: !(واحد|{^scale}) {^scale}; {=number} {^scale}اً"},
    {"alone", "1: {=count}; {=count}{~construct}; {=count}{~no_tanwin}"},
    {"construct", "ان=ا"},
    {"no_tanwin", "اً="},
    {"scale", "1: ألف; مليون; مليار; تريليون; كوادريليون; كوينتليون; سكستيليون; سبتيليون"},
    {"scales", "1: آلاف; ملايين; {^scale}ات"},
    {"ordinal", "!(صفر|); اول; ثاني; ثالث; رابع; خامس; سادس; سابع; ثامن; تاسع; عاشر; حادي عشر; "
                "{>} عشر; 20: {=feminine}; 100: {=cardinal}"},
    {"whole", "0: !(صفر فاصلة|); {=cardinal}!( فاصلة|)"},
    {"hundredths", "{=feminine}"},
    // num2words takes every currency for the riyal.
    {"pounds", "!({=cardinal} جنيه|{=riyals})"},
    {"pence", "!({=cardinal} بنس|{=halalas})"},
    {"dollars", "!({=cardinal} دولار|{=riyals})"},
    {"cents", "!({=cardinal} سنت|{=halalas})"},
    {"euros", "!({=cardinal} يورو|{=riyals})"},
    {"euro_cents", "{=cents}"},
    {"riyals", "0:; {=cardinal} ريال; {=cardinal} ريالان; {=cardinal} {=riyal}"},
    {"riyal", "ريال; 3: ريالات; 11: ريالاً; 100: {>}"},
    {"halalas", "1: {=feminine} هللة; {=feminine} هللتان; {=feminine} هللات; 11: {=feminine} هللة"},
    {0}};

static const vf_abbreviation abbreviations[] = {{0}};

const vf_language vf_arabic = {
    .code = "ar",
    .character_limit = 166,
    .abbreviations = abbreviations,
    .signs = {"و", "على", "في المئة", "رقم", "دولار", "جنيه", "درجة", "يورو"},
    .numbers = {sets},
    .separators = ".,٬",
    .ordinal_endings = "ون ين ث ر ى",
    .decimals = VF_AS_HUNDREDTHS,
    .before_cents = " و ",
};
