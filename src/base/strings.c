#include "base/strings.h"

#include "base/numbers.h"

#include <ctype.h>
#include <errno.h>

vf_phrase vf_size_text(int64_t bytes) {
    vf_phrase phrase;
    if (bytes >= VF_GIB)
        snprintf(phrase.text, sizeof phrase.text, "%.2f GiB", (double)bytes / VF_GIB);
    else if (bytes >= VF_MIB)
        snprintf(phrase.text, sizeof phrase.text, "%.1f MiB", (double)bytes / VF_MIB);
    else
        snprintf(phrase.text, sizeof phrase.text, "%.1f KiB", (double)bytes / VF_KIB);
    return phrase;
}

vf_phrase vf_size_flag(int64_t bytes) {
    vf_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%" PRId64 "M", vf_ceil_div(bytes, VF_MIB));
    return phrase;
}

vf_phrase vf_length_text(double seconds) {
    vf_phrase phrase;
    if (seconds >= 3600)
        snprintf(phrase.text, sizeof phrase.text, "%.2f hours", seconds / 3600);
    else if (seconds >= 120)
        snprintf(phrase.text, sizeof phrase.text, "%.1f minutes", seconds / 60);
    else
        snprintf(phrase.text, sizeof phrase.text, "%.1f s", seconds);
    return phrase;
}

vf_sentence vf_counted(int64_t count, int width, const char *noun) {
    vf_sentence s;
    int stem = (int)strcspn(noun, "~");
    snprintf(s.text, sizeof s.text, "%*" PRId64 " %.*s%s%s", width, count, stem, noun,
             noun[stem] && count != 1 ? "s" : "", noun + stem + (noun[stem] != 0));
    return s;
}

#define PLAIN_ANYWHERE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+:./-"

vf_argument vf_shell_word(const char *text) {
    static const char plain[] = PLAIN_ANYWHERE VF_LINUX_OR_WINDOWS("@%=,", "\\");
    // Windows' two shells agree only on double quotes.
    static const char mark[] = VF_LINUX_OR_WINDOWS("'", "\"");
    static const char inner_mark[] = VF_LINUX_OR_WINDOWS("'\\''", "\"\"");
    vf_argument word = {""};
    const char *quote = *text && !text[strspn(text, plain)] ? "" : mark;
    char *end = word.text + sprintf(word.text, "%s", quote);
    for (; *text && end + sizeof inner_mark < word.text + sizeof word.text; text++)
        end += *text == *mark ? sprintf(end, "%s", inner_mark) : sprintf(end, "%c", *text);
    *end = *quote;
    return word;
}

const char *vf_parse_decimal(const char *text, double *value) {
    double digits = 0, divisor = 1;
    bool any = false, fraction = false;
    for (;; text++) {
        if (isdigit((unsigned char)*text)) {
            digits = 10 * digits + (*text - '0');
            divisor *= fraction ? 10 : 1;
            any = true;
        } else if (*text == '.' && !fraction) {
            fraction = true;
        } else {
            break;
        }
    }
    *value = digits / divisor;
    return any && isfinite(*value) ? text : NULL;
}

bool vf_parse_size(const char *text, int64_t *bytes) {
    static const char units[] = "KMGT";
    double value = 0;
    text = vf_parse_decimal(text + strspn(text, " "), &value);
    if (!text)
        return false;
    text += strspn(text, " ");
    const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
    if (!unit ||
        (text[1] && vf_strcasecmp(text + 1, "B") != 0 && vf_strcasecmp(text + 1, "iB") != 0))
        return false;
    value = ldexp(value, 10 * (int)(unit - units + 1));
    if (value < 1 || value > 0x1p60)
        return false;
    *bytes = (int64_t)value;
    return true;
}

bool vf_parse_integer(const char *text, int64_t *value) {
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !*end && errno == 0;
}

bool vf_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool vf_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && vf_strcasecmp(text + length - tail, suffix) == 0;
}

static bool within_edits(const char *a, const char *b, int edits) {
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b))
        a++, b++;
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= (size_t)edits;
    return edits > 0 && (within_edits(a + 1, b + 1, edits - 1) ||
                         within_edits(a + 1, b, edits - 1) || within_edits(a, b + 1, edits - 1));
}

bool vf_is_typo_of(const char *typed, const char *meant) {
    return within_edits(typed, meant, 2);
}

static int lower_case(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : (unsigned char)c;
}

int vf_strncasecmp(const char *a, const char *b, size_t max_bytes) {
    for (size_t i = 0; i < max_bytes; i++)
        if (!a[i] || lower_case(a[i]) != lower_case(b[i]))
            return lower_case(a[i]) - lower_case(b[i]);
    return 0;
}

int vf_strcasecmp(const char *a, const char *b) {
    return vf_strncasecmp(a, b, SIZE_MAX);
}

const char *vf_strcasestr(const char *text, const char *part) {
    for (size_t bytes = strlen(part); vf_strncasecmp(text, part, bytes) != 0; text++)
        if (!*text)
            return NULL;
    return text;
}

size_t vf_strnlen(const char *text, size_t max_bytes) {
    const char *end = memchr(text, 0, max_bytes);
    return end ? (size_t)(end - text) : max_bytes;
}

char *vf_strsep(char **rest, const char *separators) {
    char *field = *rest;
    *rest = field ? strpbrk(field, separators) : NULL;
    if (*rest)
        *(*rest)++ = 0;
    return field;
}

const void *vf_memmem(const void *data, size_t bytes, const void *part, size_t part_bytes) {
    for (size_t at = 0; at + part_bytes <= bytes; at++)
        if (memcmp((const char *)data + at, part, part_bytes) == 0)
            return (const char *)data + at;
    return NULL;
}
