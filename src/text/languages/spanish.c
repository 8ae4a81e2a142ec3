#include "text/languages/language.h"

static const vf_rule_set sets[] = {
    {"cardinal", "cero; uno; dos; tres; cuatro; cinco; seis; siete; ocho; nueve; diez; once; "
                 "doce; trece; catorce; quince; dieciséis; diecisiete; dieciocho; diecinueve; "
                 "veinte; veintiuno; veintidós; veintitrés; veinticuatro; veinticinco; "
                 "veintiséis; veintisiete; veintiocho; veintinueve; 30: {<tens}[ y {>}]; "
                 "100: cien; 101: {<hundreds}[ {>}]; 1000: (|{<} )mil[ {>}]; "
                 "1e6/1e6: (un|{<}) {^scale}(ón|ones)[ {>}]; 1e30: {#}"},
    {"tens", "3: treinta; cuarenta; cincuenta; sesenta; setenta; ochenta; noventa"},
    {"hundreds", "1: ciento; doscientos; trescientos; cuatrocientos; quinientos; seiscientos; "
                 "setecientos; ochocientos; novecientos"},
    {"scale", "1: mill; bill; trill; cuatrill"},
    {"ordinal", "!(cero|); primero; segundo; tercero; cuarto; quinto; sexto; séptimo; octavo; "
                "noveno; décimo[{>}]; 13: {<nth_tens}[ {>}]; 100: {<nth_hundreds}[ {>}]; "
                "1000: (|{<cardinal}){^nth_scale}ésimo[ {>}]; 1e18: {=cardinal}"},
    {"nth_tens", "1: décimo; vigésimo; trigésimo; quadragésimo; quincuagésimo; sexagésimo; "
                 "septuagésimo; octogésimo; nonagésimo"},
    {"nth_hundreds", "1: centésimo; ducentésimo; tricentésimo; cuadrigentésimo; quingentésimo; "
                     "sexcentésimo; septigentésimo; octigentésimo; noningentésimo"},
    {"nth_scale", "1: mil; millon; billon; trillon; cuadrillon"},
    {"whole", "{=cardinal} punto"},
    {"masculine", "veintiuno=veintiún; uno=un"},
    {"feminine", "uno=una; cientos=cientas"},
    {"pounds", "{=cardinal}{*feminine} libra(|s)"},
    {"pence", "{=cardinal}{*masculine} penique(|s)"},
    {"dollars", "{=cardinal}{*masculine} dólar(|es)"},
    {"cents", "{=cardinal}{*masculine} centavo(|s)"},
    {"euros", "{=cardinal}{*masculine} euro(|s)"},
    {"euro_cents", "{=cardinal}{*masculine} céntimo(|s)"},
    {0}};

static const vf_abbreviation abbreviations[] = {
    {"sra", "señora"},  {"sr", "señor"},     {"dr", "doctor"},
    {"dra", "doctora"}, {"st", "santo"},     {"co", "compañía"},
    {"jr", "junior"},   {"ltd", "limitada"}, {0}};

const vf_language vf_spanish = {
    .code = "es",
    .character_limit = 239,
    .abbreviations = abbreviations,
    .signs = {"y", "arroba", "por ciento", "numeral", "dolar", "libra", "grados", "euros"},
    .numbers = {sets},
    .separators = ".",
    .ordinal_endings = "º ª er o a",
    .before_cents = " con ",
};
