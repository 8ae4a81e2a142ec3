#include "text/spell_out.h"

#include "base/numbers.h"
#include "text/characters.h"

#include <assert.h>

// Numbers are compared by value below 10^15, and by length from there.
#define EXACT_DIGITS 15
#define EXACT_LIMIT INT64_C(1000000000000000)

typedef struct {
    const char *from, *to;
} span;

typedef struct {
    int64_t base;
    int radix_zeros; // 0 if it does not divide
    span text;
} rule;

// A rule at work on a number. The numerals have no commas and no leading zeros, so 0 is empty.
typedef struct {
    const char *rules; // of its set
    vf_numeral number, quotient, remainder;
    int exponent; // of the last divisor of 1000 or more
    int start;    // of what it has written
} use;

static int length_of(vf_numeral n) {
    return (int)(n.to - n.from);
}

static int64_t size_of(vf_numeral n, int more_zeros) {
    if (length_of(n) + more_zeros > EXACT_DIGITS)
        return EXACT_LIMIT + length_of(n) + more_zeros;
    int64_t value = 0;
    for (const char *c = n.from; c < n.to; c++)
        value = 10 * value + (*c - '0');
    while (more_zeros--)
        value *= 10;
    return value;
}

// ---- The notation

static const char *set_named(const vf_number_grammar *grammar, span name) {
    const vf_rule_set *set = grammar->sets;
    while (set->name && !vf_is_among_words(name.from, name.to, set->name))
        set++;
    assert(set->name);
    return set->rules;
}

static span whole(const char *text) {
    return (span){text, strchr(text, 0)};
}

// As in 20 or 1e6.
static int64_t read_size(const char **at, int *zeros) {
    vf_numeral digits = {*at, *at + strspn(*at, VF_DIGITS)}, exponent = {digits.to, digits.to};
    if (*digits.to == 'e')
        exponent = (vf_numeral){digits.to + 1, digits.to + 1 + strspn(digits.to + 1, VF_DIGITS)};
    *at = exponent.to;
    *zeros = length_of(digits) - 1 + (int)size_of(exponent, 0);
    return size_of(digits, (int)size_of(exponent, 0));
}

// The rest of an entry of a set, which `*at` moves past; it is null after the last.
static span read_text(const char **at) {
    const char *from = *at + strspn(*at, " ");
    span text = {from + (*from == '\''), from + strcspn(from, ";")};
    *at = *text.to ? text.to + 1 : NULL;
    return text;
}

static rule read_rule(const char **at, int64_t last_base) {
    rule r = {.base = last_base + 1};
    int zeros = 0;
    *at += strspn(*at, " ");
    if (vf_is_digit(**at)) {
        r.base = read_size(at, &zeros);
        if (*(*at)++ == '/') {
            read_size(at, &r.radix_zeros);
            ++*at;
        }
    }
    if (!r.radix_zeros)
        r.radix_zeros = r.base < 10 ? 0 : r.base < 1000 ? 1 : 3;
    r.text = read_text(at);
    return r;
}

static rule rule_for(const char *rules, int64_t size) {
    rule found = read_rule(&rules, -1);
    for (rule next; rules && (next = read_rule(&rules, found.base)).base <= size;)
        found = next;
    return found;
}

// Of the group that opens at `*at`, which moves past it. One that the group lacks is empty.
static span read_choice(const char **at, int wanted) {
    span choice = {*at, *at};
    const char *from = *at + 1;
    int depth = 0, index = 0;
    do {
        char c = *(*at)++;
        depth += (c == '[' || c == '(') - (c == ']' || c == ')');
        if (depth == 0 || (depth == 1 && c == '|')) {
            choice = index++ == wanted ? (span){from, *at - 1} : choice;
            from = *at;
        }
    } while (depth);
    return choice;
}

// ---- Respelling

static bool replace_at(vf_string_builder out, int place, span old, span new) {
    int removed = (int)(old.to - old.from), added = (int)(new.to - new.from);
    int rest = out.text->count - place - removed;
    if (out.error->status != VF_OK || rest < 0 ||
        (removed && memcmp(out.text->items + place, old.from, (size_t)removed) != 0))
        return false;
    if (!vf_buffer_resize(out.text, out.text->count + added, out.error))
        return false;
    char *at = out.text->items + place;
    memmove(at + added, at + removed, (size_t)rest);
    memcpy(at, new.from, (size_t)added);
    return vf_buffer_resize(out.text, place + added + rest, out.error);
}

static void respell(vf_string_builder out, int start, const char *pairs, bool is_ending) {
    while (pairs) {
        span pair = read_text(&pairs), old = {pair.from, strchr(pair.from, '=')};
        span new = {old.to + 1, pair.to};
        int last = out.text->count - (int)(old.to - old.from);
        if (is_ending && last >= start && replace_at(out, last, old, new))
            return;
        for (int place = start; !is_ending && place < out.text->count;)
            place += replace_at(out, place, old, new) ? (int)(new.to - new.from) : 1;
    }
}

// ---- Spelling

static int plural_form(vf_plural_forms forms, vf_numeral n) {
    int64_t last_two = size_of((vf_numeral){n.to - vf_min(length_of(n), 2), n.to}, 0);
    int64_t last = last_two / 10 == 1 ? 0 : last_two % 10;
    if (size_of(n, 0) == 1 || (forms == VF_ENDS_ONE_FEW_MANY && last == 1))
        return 0;
    return forms == VF_ONE_OTHER || (last >= 2 && last <= 4) ? 1 : 2;
}

static void write_text(vf_speller s, const use *u, span text);

static void apply(vf_speller s, const char *rules, vf_numeral n, int exponent) {
    while (n.from < n.to && *n.from == '0')
        n.from++;
    rule r = rule_for(rules, size_of(n, 0));
    int power = r.radix_zeros ? (length_of(n) - 1) / r.radix_zeros : 0;
    const char *cut = n.to - (ptrdiff_t)power * r.radix_zeros;
    use u = {
        rules, n, {n.from, cut}, {cut, n.to}, r.base >= 1000 ? power : exponent, s.out.text->count};
    while (u.remainder.from < n.to && *u.remainder.from == '0')
        u.remainder.from++;
    write_text(s, &u, r.text);
}

static void substitute(vf_speller s, const use *u, char kind, span name) {
    const char *rules = name.from < name.to ? set_named(s.grammar, name) : u->rules;
    if (kind == '#')
        vf_spell_out_digits(s, u->number);
    else if (kind == '@')
        s.grammar->respell(s.out, u->start);
    else if (kind == '^')
        write_text(s, u, rule_for(rules, u->exponent).text);
    else if (kind == '~' || kind == '*')
        respell(s.out, u->start, rules, kind == '~');
    else
        apply(s, rules,
              kind == '<'   ? u->quotient
              : kind == '>' ? u->remainder
                            : u->number,
              u->exponent);
}

static void write_text(vf_speller s, const use *u, span text) {
    for (const char *at = text.from; at < text.to;) {
        const char *start = at;
        if (*at == '{') {
            at = strchr(at, '}') + 1;
            substitute(s, u, start[1], (span){start + 2, at - 1});
        } else if (*at == '[') {
            write_text(s, u, read_choice(&at, length_of(u->remainder) == 0));
        } else if (*at == '(') {
            write_text(s, u, read_choice(&at, plural_form(s.grammar->plurals, u->quotient)));
        } else if (*at == '!') {
            at++;
            write_text(s, u, read_choice(&at, s.keeps_mistakes));
        } else {
            at += vf_min((int64_t)strcspn(at, "{[(!"), text.to - at);
            vf_put_range(s.out, start, at);
        }
    }
}

static void spell(vf_speller s, const char *set, vf_numeral numeral, int exponent) {
    char digits[VF_MAX_SPELLED_DIGITS] = {0};
    int count = 0;
    for (const char *c = numeral.from; c < numeral.to; c++) {
        if (*c == ',' || (*c == '0' && !count))
            continue;
        if (count == VF_MAX_SPELLED_DIGITS) {
            vf_spell_out_digits(s, (vf_numeral){numeral.from, numeral.to - 1});
            vf_put_char(s.out, ' ');
            spell(s, set, (vf_numeral){numeral.to - 1, numeral.to}, exponent);
            return;
        }
        digits[count++] = *c;
    }
    apply(s, set_named(s.grammar, whole(set)), (vf_numeral){digits, digits + count}, exponent);
}

void vf_spell_out(vf_speller s, const char *set, vf_numeral numeral) {
    spell(s, set, numeral, 0);
}

void vf_spell_out_fraction(vf_speller s, const char *set, vf_numeral digits) {
    spell(s, set, digits, length_of(digits));
}

void vf_spell_out_digits(vf_speller s, vf_numeral n) {
    for (const char *c = n.from; c < n.to; c++)
        if (*c != ',') {
            vf_put_string(s.out, c > n.from ? " " : "");
            vf_spell_out(s, "cardinal", (vf_numeral){c, c + 1});
        }
}
