#include "data/layout/census.h"

#include "base/random.h"
#include "base/unicode.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { MOST_DISTINCT = 256, MOST_WORDS_IN_A_NAME = 3, COMPARED_BYTES = 400 };

typedef struct {
    int64_t rows[VF_HOLDS_NOTHING + 1];
    uint64_t values[MOST_DISTINCT];
    int distinct;
    int64_t like_previous, unlike_previous; // rows, by its likeness to the column before
} tally;

struct vf_census {
    int64_t rows, rows_with[VF_MOST_COLUMNS + 1]; // by their count of fields
    tally columns[VF_MOST_COLUMNS];
};

vf_census *vf_census_new(vf_error *error) {
    return vf_alloc(1, sizeof(vf_census), error);
}

static vf_content content_of(const char *field) {
    enum { STRESS = 0x2C8, SECOND_STRESS = 0x2CC, LONG = 0x2D0, MOST_LETTERS_IN_A_NAME = 40 };
    field += strspn(field, " ");
    size_t digits = strspn(field, "0123456789"), length = strlen(field);
    while (length && field[length - 1] == ' ')
        length--;
    if (digits == length)
        return length ? VF_HOLDS_INTEGER : VF_HOLDS_NOTHING;
    if (digits && strspn(field, "0123456789 ") >= length)
        return VF_HOLDS_NUMBERS;
    if (strchr(".,", field[digits]) && digits + 1 < length &&
        digits + 1 + strspn(field + digits + 1, "0123456789") == length)
        return VF_HOLDS_DECIMAL;
    int words = 1, letters = 0;
    bool is_plain = field[length - 1] != '.';
    for (const char *end = field + length; field < end; letters++) {
        int letter = vf_next_letter(&field);
        if (letter == STRESS || letter == SECOND_STRESS || letter == LONG)
            return VF_HOLDS_PHONEMES;
        words += letter == ' ';
        is_plain =
            is_plain && (vf_is_alphanumeric(letter) || (letter < 0x80 && strchr(" _-.", letter)));
    }
    bool is_short = words == 1 || letters <= MOST_LETTERS_IN_A_NAME;
    return is_plain && is_short && words <= MOST_WORDS_IN_A_NAME ? VF_HOLDS_NAME
                                                                 : VF_HOLDS_SENTENCE;
}

// Whether `spelled` could be `written` spelled out: it has most of its words, and is not much
// longer. Numbers are no evidence, so with nothing else there is no verdict.
static void compare(tally *column, const char *written, const char *spelled) {
    char word[32], start[2 * COMPARED_BYTES];
    snprintf(start, sizeof start, "%s", spelled);
    int words = 0, found = 0;
    for (size_t at = 0, length = 0; at < COMPARED_BYTES && written[at]; at += length ? length : 1) {
        for (length = 0;
             length + 1 < sizeof word &&
             (isalpha((unsigned char)written[at + length]) || written[at + length] & 0x80);)
            length++;
        snprintf(word, sizeof word, "%.*s", (int)length, written + at);
        words += length > 0;
        found += length > 0 && strcasestr(start, word);
    }
    size_t digits = strcspn(written, "0123456789") < strlen(written);
    bool is_like = 2 * found >= words && strlen(spelled) <= (digits ? 4 : 2) * strlen(written) + 2;
    if (words && *spelled)
        ++*(is_like ? &column->like_previous : &column->unlike_previous);
}

static void note_value(tally *column, const char *field) {
    if (column->distinct == MOST_DISTINCT)
        return;
    uint64_t hash = vf_hash(field);
    for (int i = 0; i < column->distinct; i++)
        if (column->values[i] == hash)
            return;
    column->values[column->distinct++] = hash;
}

void vf_census_count(vf_census *census, const vf_table *t) {
    enum { MOST_COMPARED_ROWS = 10000 };
    census->rows++;
    census->rows_with[t->count]++;
    for (int i = !t->name_count; i < t->count; i++) {
        tally *column = &census->columns[i];
        vf_content kind = content_of(t->fields[i]);
        column->rows[kind]++;
        if (kind != VF_HOLDS_NOTHING)
            note_value(column, t->fields[i]);
        if (i > 1 && !t->name_count &&
            column->like_previous + column->unlike_previous < MOST_COMPARED_ROWS)
            compare(column, t->fields[i - 1], t->fields[i]);
    }
}

static int64_t filled_rows(const tally *column) {
    int64_t rows = 0;
    for (vf_content kind = 0; kind < VF_HOLDS_NOTHING; kind++)
        rows += column->rows[kind];
    return rows;
}

bool vf_spells_out_previous(const vf_census *census, int index) {
    return census->columns[index].like_previous > census->columns[index].unlike_previous;
}

// A few stray separators do not make a column.
vf_content vf_content_of_column(const vf_census *census, int index) {
    const tally *column = &census->columns[index];
    const int64_t *rows = column->rows, filled = filled_rows(column);
    if (4 * filled <= census->rows && !vf_spells_out_previous(census, index))
        return VF_HOLDS_NOTHING;
    if (4 * (rows[VF_HOLDS_INTEGER] + rows[VF_HOLDS_DECIMAL] + rows[VF_HOLDS_NUMBERS]) >=
        3 * filled)
        return 2 * rows[VF_HOLDS_NUMBERS] > filled ? VF_HOLDS_NUMBERS
               : rows[VF_HOLDS_DECIMAL]            ? VF_HOLDS_DECIMAL
                                                   : VF_HOLDS_INTEGER;
    if (2 * rows[VF_HOLDS_PHONEMES] > filled)
        return VF_HOLDS_PHONEMES;
    return 10 * rows[VF_HOLDS_SENTENCE] > filled ? VF_HOLDS_SENTENCE : VF_HOLDS_NAME;
}

bool vf_has_few_values(const vf_census *census, int index) {
    const tally *column = &census->columns[index];
    return column->distinct < MOST_DISTINCT && 2 * (int64_t)column->distinct <= filled_rows(column);
}

int64_t vf_census_rows(const vf_census *census) {
    return census->rows;
}

int vf_usual_field_count(const vf_census *census) {
    int usual = 1;
    for (int count = 2; count <= VF_MOST_COLUMNS; count++)
        if (census->rows_with[count] > (usual == 1 ? 0 : census->rows_with[usual]))
            usual = count;
    while (usual > 2 && vf_content_of_column(census, usual - 1) == VF_HOLDS_NOTHING)
        usual--;
    return usual;
}
