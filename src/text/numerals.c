#include "text/numerals.h"

#include "base/numbers.h"

static const char *const units[] = {"zero",    "one",     "two",       "three",    "four",
                                    "five",    "six",     "seven",     "eight",    "nine",
                                    "ten",     "eleven",  "twelve",    "thirteen", "fourteen",
                                    "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"};
static const char *const tens[] = {"twenty", "thirty",  "forty",  "fifty",
                                   "sixty",  "seventy", "eighty", "ninety"};
static const char *const scales[] = {"",
                                     " thousand",
                                     " million",
                                     " billion",
                                     " trillion",
                                     " quadrillion",
                                     " quintillion",
                                     " sextillion",
                                     " septillion",
                                     " octillion",
                                     " nonillion",
                                     " decillion"};

vf_numeral vf_numeral_at(const char *text) {
    return (vf_numeral){text, text + strspn(text, VF_DIGITS)};
}

int vf_numeral_value(vf_numeral n) {
    int value = 0;
    for (const char *c = n.from; c < n.to; c++)
        if (*c != ',')
            value = (int)vf_min(value * 10 + (*c - '0'), VF_LARGE_NUMBER);
    return value;
}

void vf_write_digits(vf_string_builder out, vf_numeral n) {
    for (const char *c = n.from; c < n.to; c++)
        if (*c != ',') {
            vf_put_string(out, c > n.from ? " " : "");
            vf_put_string(out, units[*c - '0']);
        }
}

static void write_below_100(vf_string_builder out, int value) {
    vf_put_string(out, value < 20 ? units[value] : tens[value / 10 - 2]);
    if (value > 20 && value % 10) {
        vf_put_string(out, "-");
        vf_put_string(out, units[value % 10]);
    }
}

static void write_below_1000(vf_string_builder out, int value, const char *joint) {
    if (value >= 100) {
        vf_put_string(out, units[value / 100]);
        vf_put_string(out, " hundred");
        vf_put_string(out, value % 100 ? joint : "");
    }
    if (value % 100)
        write_below_100(out, value % 100);
}

// Fills in the thousands, from the lowest. False if there are more than have names.
static bool find_groups(vf_numeral n, int groups[VF_COUNT(scales)]) {
    static const int weights[] = {1, 10, 100};
    int place = 0;
    for (const char *c = n.to; c > n.from; place += *c != ',') {
        if (*--c == ',' || *c == '0')
            continue;
        if (place / 3 >= VF_COUNT(scales))
            return false;
        groups[place / 3] += (*c - '0') * weights[place % 3];
    }
    return true;
}

static void write_number(vf_string_builder out, vf_numeral n, const char *joint) {
    int groups[VF_COUNT(scales)] = {0};
    if (!find_groups(n, groups)) {
        vf_write_digits(out, n);
        return;
    }
    bool has_begun = false;
    for (int i = VF_COUNT(scales) - 1; i >= 0; i--) {
        if (!groups[i])
            continue;
        if (has_begun)
            vf_put_string(out, i == 0 && groups[i] < 100 ? joint : ", ");
        write_below_1000(out, groups[i], joint);
        vf_put_string(out, scales[i]);
        has_begun = true;
    }
    if (!has_begun)
        vf_put_string(out, units[0]);
}

void vf_write_cardinal(vf_string_builder out, vf_numeral numeral) {
    write_number(out, numeral, " ");
}

void vf_write_ordinal(vf_string_builder out, vf_numeral numeral) {
    static const char *const endings[][2] = {
        {"one", "first"}, {"two", "second"}, {"three", "third"}, {"ve", "fth"},
        {"ght", "ghth"},  {"nine", "ninth"}, {"ty", "tieth"},    {"", "th"}};
    write_number(out, numeral, " and ");
    for (int i = 0; i < VF_COUNT(endings); i++)
        if (vf_remove_suffix(out, endings[i][0])) {
            vf_put_string(out, endings[i][1]);
            return;
        }
}

bool vf_is_read_in_halves(int value) {
    return value > 1000 && value < 3000 && value / 10 != 200;
}

void vf_write_year(vf_string_builder out, vf_numeral numeral) {
    int value = vf_numeral_value(numeral), rest = value % 100;
    if (!vf_is_read_in_halves(value)) {
        vf_write_cardinal(out, numeral);
        return;
    }
    write_below_100(out, value / 100);
    vf_put_string(out, rest == 0 ? " hundred" : rest < 10 ? " oh " : " ");
    if (rest)
        write_below_100(out, rest);
}

void vf_make_plural(vf_string_builder out) {
    vf_put_string(out, vf_remove_suffix(out, "y") ? "ies" : vf_last_char(out) == 'x' ? "es" : "s");
}
