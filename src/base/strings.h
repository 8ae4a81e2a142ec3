// Strings: sizes, numbers and names as people write them, and searches and comparisons.
#pragma once

#include "base/common.h"

// Returned by value, so that `vf_size_text(n).text` can be a printf argument.
typedef struct {
    char text[32];
} vf_phrase;

vf_phrase vf_size_text(int64_t bytes); // "1.50 GiB"
vf_phrase vf_size_flag(int64_t bytes); // "1536M": rounded up, and valid after --memory

vf_phrase vf_length_text(double seconds); // "12.5 s", "3.7 minutes", "23.92 hours"

typedef struct {
    char text[256];
} vf_sentence;

// The count, right-aligned in `width`, and then `noun` with its ~ as an s unless the count is 1.
vf_sentence vf_counted(int64_t count, int width, const char *noun);

typedef struct {
    char text[1024];
} vf_argument;

// A path or a value as one word of a shell's command, for advice that can be pasted. It is quoted
// only where it must be.
vf_argument vf_shell_word(const char *text);

// "4G", "4GB", "4 GiB", "1.5g": all powers of 1024. A bare number is no size.
bool vf_parse_size(const char *text, int64_t *bytes);
bool vf_parse_integer(const char *text, int64_t *value);
// Digits with an optional fraction, whatever the locale. Returns the rest of `text`, or null.
const char *vf_parse_decimal(const char *text, double *value);

bool vf_starts_with(const char *text, const char *prefix);
bool vf_ends_with(const char *text, const char *suffix); // in any letter case

// Whether `typed` is within two edits of `meant`.
bool vf_is_typo_of(const char *typed, const char *meant);

// What ISO C lacks, as POSIX and GNU define it. Letter case is ASCII's, whatever the locale.
int vf_strcasecmp(const char *a, const char *b);
int vf_strncasecmp(const char *a, const char *b, size_t max_bytes);
const char *vf_strcasestr(const char *text, const char *part);
size_t vf_strnlen(const char *text, size_t max_bytes);
char *vf_strsep(char **rest, const char *separators);
const void *vf_memmem(const void *data, size_t bytes, const void *part, size_t part_bytes);
