// Normalises what is written in digits: amounts, money, times, fractions and years.
#include "base/numbers.h"
#include "base/strings.h"
#include "text/normaliser.h"
#include "text/numerals.h"

#define COUNT_AS_YEAR "a count read as a year"
#define MISREAD_MONEY "a sum of money misread"

typedef struct {
    vf_numeral whole, decimals; // either may be empty
    const char *end;
} amount;

typedef struct {
    const char *sign, *units[2], *hundredths[2]; // for one, and for many
} currency;

static const currency currencies[] = {{"$", {"dollar", "dollars"}, {"cent", "cents"}},
                                      {"£", {"pound", "pounds"}, {"penny", "pence"}},
                                      {"€", {"euro", "euros"}, {"cent", "cents"}},
                                      {"₹", {"rupee", "rupees"}, {"paisa", "paise"}},
                                      {"¥", {"yen", "yen"}},
                                      {"¢", {"cent", "cents"}}};

static int length_of(vf_numeral n) {
    return (int)(n.to - n.from);
}

static bool is_then_digit(const char *at, char mark) {
    return at[0] == mark && vf_is_digit(at[1]);
}

static bool follows_digit_and(const vf_normaliser *r, const char *at, char mark) {
    return vf_byte_before(r, at, 1) == mark && vf_is_digit(vf_byte_before(r, at, 2));
}

static bool starts_amount(const char *at) {
    return vf_is_digit(*at) || is_then_digit(at, '.');
}

// Commas belong to a number only if they all part thousands. Otherwise it heads a list.
static amount amount_at(const vf_normaliser *r, const char *at) {
    amount a = {vf_numeral_at(at)};
    if (length_of(a.whole) <= 3 && *at != '0' && !follows_digit_and(r, at, ',')) {
        const char *end = a.whole.to;
        while (*end == ',' && length_of(vf_numeral_at(end + 1)) == 3)
            end += 4;
        a.whole.to = is_then_digit(end, ',') ? a.whole.to : end;
    }
    a.decimals = vf_numeral_at(a.whole.to + is_then_digit(a.whole.to, '.'));
    a.end = a.decimals.to;
    return a;
}

static amount no_amount_at(const char *at) {
    return (amount){{at, at}, {at, at}, at};
}

static bool is_one(amount a) {
    return vf_numeral_value(a.whole) == 1 && !length_of(a.decimals);
}

// Round hundreds are right in the manner of years too, as in fifteen hundred.
static void say_count(vf_normaliser *r, vf_numeral n) {
    int value = vf_numeral_value(n);
    if (value % 100 == 0) {
        vf_write_year(vf_new_word(r), n);
        return;
    }
    if (vf_is_read_in_halves(value))
        vf_correct(r, COUNT_AS_YEAR);
    vf_write_cardinal(vf_new_word(r), n);
}

static void say_whole(vf_normaliser *r, vf_numeral n) {
    if (length_of(n) > 1 && *n.from == '0') {
        vf_correct(r, "leading zeros lost");
        vf_write_digits(vf_new_word(r), n);
    } else if (length_of(n)) {
        say_count(r, n);
    }
}

static void say_amount(vf_normaliser *r, amount a) {
    say_whole(r, a.whole);
    if (!length_of(a.decimals))
        return;
    if (length_of(a.decimals) > 1 || !length_of(a.whole))
        vf_correct(r, "decimals read as a whole number");
    vf_put_words(r, "point");
    vf_write_digits(vf_new_word(r), a.decimals);
}

static const currency *currency_at(const char *at) {
    for (int i = 0; i < VF_COUNT(currencies); i++)
        if (vf_starts_with(at, currencies[i].sign))
            return &currencies[i];
    return NULL;
}

static void say_sum(vf_normaliser *r, amount a, const currency *c) {
    int places = length_of(a.decimals), units = vf_numeral_value(a.whole);
    if (places > 2 || !c->hundredths[0]) {
        say_amount(r, a);
        vf_put_words(r, c->units[!is_one(a)]);
        return;
    }
    char digits[2] = {places > 0 ? a.decimals.from[0] : '0', places > 1 ? a.decimals.from[1] : '0'};
    vf_numeral small = {digits, digits + 2};
    int hundredths = vf_numeral_value(small);
    if (places == 1 && hundredths)
        vf_correct(r, MISREAD_MONEY);
    if (units || !hundredths) {
        say_count(r, a.whole);
        vf_put_words(r, c->units[units != 1]);
    }
    if (hundredths) {
        vf_put_string(r->out, units ? ", " : "");
        say_count(r, small);
        vf_put_words(r, c->hundredths[hundredths != 1]);
    }
}

// The scale at `*at`, as in 3 million or 3m, and moves past it; or null.
static const char *take_scale(const char **at) {
    static const char *const scales[][2] = {{"hundred", ""},
                                            {"thousand", "k"},
                                            {"million", "m mn"},
                                            {"billion", "b bn"},
                                            {"trillion", "tn"}};
    for (int i = 0; i < VF_COUNT(scales); i++) {
        const char *end = vf_past_word(*at + vf_is_among(**at, " -"), scales[i][0]);
        if (end || (end = vf_past_word(*at, scales[i][1]))) {
            *at = end;
            return scales[i][0];
        }
    }
    return NULL;
}

static const char *read_money(vf_normaliser *r, const char *at) {
    const currency *c = currency_at(at);
    if (!c)
        return NULL;
    const char *after_sign = at + strlen(c->sign), *figures = after_sign + (*after_sign == ' ');
    if (*at != '$' || !starts_amount(after_sign))
        vf_correct(r, "a currency's sign misread");
    if (!starts_amount(figures)) {
        vf_put_words(r, c->units[1]);
        return after_sign;
    }
    amount a = amount_at(r, figures);
    bool is_range = is_then_digit(a.end, '-');
    if (is_range) {
        say_amount(r, a);
        vf_put_words(r, "to");
        a = amount_at(r, a.end + 1);
    }
    const char *end = a.end, *scale = take_scale(&end);
    if (!scale && !is_range) {
        say_sum(r, a, c);
        return end;
    }
    vf_correct(r, MISREAD_MONEY);
    say_amount(r, a);
    if (scale)
        vf_put_words(r, scale);
    if (!vf_comes_before(vf_context_of(r, at, end), c->units[1]))
        vf_put_words(r, c->units[1]);
    return end;
}

// Says the am or pm at `at`, and returns its end; or null.
static const char *read_half_day(vf_normaliser *r, const char *at) {
    at += *at == ' ';
    const char *end = vf_past_word(at, "am pm");
    if (!end && vf_past_word(at, "a p") && at[1] == '.')
        end = vf_past_word(at + 2, "m");
    if (!end)
        return NULL;
    vf_put_words(r, vf_is_among(*at, "aA") ? "a.m." : "p.m.");
    return end + (*end == '.');
}

static bool is_sixtieths(const char *colon) {
    return *colon == ':' && length_of(vf_numeral_at(colon + 1)) == 2 && colon[1] < '6';
}

static const char *read_time(vf_normaliser *r, const char *at) {
    vf_numeral hours = vf_numeral_at(at);
    int hour = vf_numeral_value(hours);
    if (length_of(hours) > 2 || hour > 24 || !is_sixtieths(hours.to))
        return NULL;
    vf_correct(r, "a time read as two numbers");
    vf_numeral minutes = vf_numeral_at(hours.to + 1);
    int minute = vf_numeral_value(minutes);
    say_count(r, hours);
    if (minute > 0 && minute < 10)
        vf_put_words(r, "oh");
    if (minute)
        say_count(r, minutes);
    bool has_seconds = is_sixtieths(minutes.to);
    amount seconds = has_seconds ? amount_at(r, minutes.to + 1) : no_amount_at(minutes.to);
    const char *end = read_half_day(r, seconds.end);
    if (!minute && !end && !vf_comes_before(vf_context_of(r, at, seconds.end), "o"))
        vf_put_words(r, hour >= 1 && hour <= 12 ? "o'clock" : "hundred");
    if (vf_numeral_value(seconds.whole) || length_of(seconds.decimals)) {
        seconds.whole.from += *seconds.whole.from == '0';
        vf_put_string(r->out, " and");
        say_amount(r, seconds);
        vf_put_words(r, is_one(seconds) ? "second" : "seconds");
    }
    return end ? end : seconds.end;
}

// Dates, and pairs such as 24/7, are not fractions.
static bool is_fraction(const vf_normaliser *r, const char *at) {
    vf_numeral top = vf_numeral_at(at);
    if (!length_of(top) || !is_then_digit(top.to, '/') || follows_digit_and(r, at, '/'))
        return false;
    amount bottom = amount_at(r, top.to + 1);
    int parts = vf_numeral_value(bottom.whole);
    bool is_month_of_year = parts > 1000 && length_of(bottom.whole) == 4;
    vf_word_context setting = vf_context_of(r, at, bottom.end);
    bool is_day = parts > 10 && parts <= 31 && !vf_comes_before(setting, "of a an") &&
                  vf_comes_after(setting, "on since until after before");
    return !is_day && *at != '0' && *bottom.whole.from != '0' && !length_of(bottom.decimals) &&
           !is_then_digit(bottom.end, '/') && !is_month_of_year && parts > 1 &&
           (vf_numeral_value(top) < parts || length_of(top) == 1);
}

static const char *say_fraction(vf_normaliser *r, const char *at, bool follows_whole) {
    vf_numeral top = vf_numeral_at(at), bottom = amount_at(r, top.to + 1).whole;
    int parts = vf_numeral_value(bottom);
    bool is_single = vf_numeral_value(top) == 1;
    vf_correct(r, "a fraction run together");
    if (follows_whole && is_single && parts <= 10)
        vf_put_words(r, parts == 8 ? "an" : "a");
    else
        say_count(r, top);
    if (parts == 2) {
        vf_put_words(r, is_single ? "half" : "halves");
    } else {
        if (parts == 4 || parts == 100 || parts == 1000)
            vf_put_words(r, parts == 4 ? "quarter" : parts == 100 ? "hundredth" : "thousandth");
        else
            vf_write_ordinal(vf_new_word(r), bottom);
        vf_put_string(r->out, is_single ? "" : "s");
    }
    const char *end = vf_past_word(bottom.to, "nd rd rds th ths");
    return end ? end : bottom.to;
}

static const char *read_fraction(vf_normaliser *r, const char *at) {
    if (is_fraction(r, at))
        return say_fraction(r, at, false);
    vf_numeral whole = vf_numeral_at(at);
    if (length_of(whole) > 3 || !vf_is_among(*whole.to, " -") || !is_fraction(r, whole.to + 1))
        return NULL;
    say_whole(r, whole);
    vf_put_words(r, "and");
    return say_fraction(r, whole.to + 1, true);
}

static const char *read_version(vf_normaliser *r, const char *at) {
    vf_numeral part = vf_numeral_at(at);
    if (!is_then_digit(part.to, '.'))
        return NULL;
    if (is_then_digit(vf_numeral_at(part.to + 1).to, '.'))
        vf_correct(r, "a point left unspoken");
    else if (!vf_comes_after(vf_context_of(r, at, at), "v version section chapter figure"))
        return NULL;
    for (say_whole(r, part); is_then_digit(part.to, '.'); say_whole(r, part)) {
        vf_put_words(r, "point");
        part = vf_numeral_at(part.to + 1);
    }
    return part.to;
}

// Three digits and four, perhaps after three more. A range such as 500-1000 ends in a round number.
static const char *read_telephone(vf_normaliser *r, const char *at) {
    vf_numeral parts[3] = {vf_numeral_at(at)};
    int count = 1;
    for (; count < 3 && length_of(parts[count - 1]) == 3 && *parts[count - 1].to == '-'; count++)
        parts[count] = vf_numeral_at(parts[count - 1].to + 1);
    vf_numeral last = parts[count - 1];
    if (count == 1 || length_of(last) != 4 ||
        (count == 2 && (last.to[-1] == '0' || vf_numeral_value(last) / 100 == 10)))
        return NULL;
    vf_correct(r, "a telephone number read as a count");
    for (int i = 0; i < count; i++) {
        vf_put_string(r->out, i ? ", " : "");
        vf_write_digits(vf_new_word(r), parts[i]);
    }
    return last.to;
}

static const char *read_ordinal(vf_normaliser *r, const char *at) {
    vf_numeral n = amount_at(r, at).whole;
    const char *end = vf_past_word(n.to, "st nd rd th nds rds ths");
    if (end) {
        vf_write_ordinal(vf_new_word(r), n);
        vf_put_range(r->out, n.to + 2, end);
    }
    return end;
}

static const char *read_plural(vf_normaliser *r, const char *at) {
    vf_numeral n = amount_at(r, at).whole;
    bool is_round = vf_numeral_value(n) % 10 == 0;
    const char *end = vf_past_word(n.to + (is_round && *n.to == '\''), "s");
    if (end) {
        vf_write_year(vf_new_word(r), n);
        if (vf_is_among(vf_last_char(r->out), "xy"))
            vf_correct(r, "a number's plural misspelt");
        vf_make_plural(r->out);
    }
    return end;
}

static bool is_year(const vf_normaliser *r, amount a) {
    int value = vf_numeral_value(a.whole), next = vf_utf8_at(a.end + (*a.end == ' '));
    char last = vf_byte_before(r, vf_before_space(r, a.whole.from), 1);
    bool is_in_a_sum = vf_is_among(next, "%°+=×") || vf_is_among(last, "+=");
    return a.end - a.whole.from == 4 && vf_is_read_in_halves(value) && !is_in_a_sum &&
           !vf_means_count(vf_context_of(r, a.whole.from, a.end), value);
}

static const char *read_amount(vf_normaliser *r, const char *at) {
    amount a = amount_at(r, at);
    const char *sign = a.end + (*a.end == ' ');
    const currency *c = currency_at(sign);
    if (c && !starts_amount(sign + strlen(c->sign))) {
        vf_correct(r, "a currency's sign misread");
        say_sum(r, a, c);
        return sign + strlen(c->sign);
    }
    if (is_year(r, a))
        vf_write_year(vf_new_word(r), a.whole);
    else
        say_amount(r, a);
    bool may_be_hour = a.end - at <= 2 && vf_numeral_value(a.whole) <= 12;
    const char *end = may_be_hour ? read_half_day(r, a.end) : NULL;
    return end ? end : a.end;
}

const char *vf_normalise_number(vf_normaliser *r, const char *at) {
    static const char *(*const rules[])(vf_normaliser *, const char *) = {
        read_time, read_fraction, read_version, read_telephone, read_ordinal, read_plural};
    if (!starts_amount(at))
        return read_money(r, at);
    if (*at == '.') {
        char before = vf_byte_before(r, at, 1);
        return !before || vf_is_among(before, " ([\"-+=") ? read_amount(r, at) : NULL;
    }
    for (int i = 0; i < VF_COUNT(rules); i++) {
        const char *end = rules[i](r, at);
        if (end)
            return end;
    }
    return read_amount(r, at);
}
