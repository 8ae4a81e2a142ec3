#include "data/layout/column_stats.h"

#include "base/random.h"
#include "base/unicode.h"

#include <ctype.h>

enum { MAX_DISTINCT = 256, MAX_WORDS_IN_A_NAME = 3, COMPARED_BYTES = 400 };

typedef struct {
    int64_t rows[VF_HOLDS_NOTHING + 1];
    uint64_t values[MAX_DISTINCT];
    int distinct;
    int64_t repeated, spaced; // rows: with one of `values` again; with spaces or beyond ASCII
    int64_t like_previous, unlike_previous; // rows, by its similarity to the column before
} tally;

struct vf_column_stats {
    int64_t rows, rows_with[VF_MAX_COLUMNS + 1]; // by their count of fields
    int modal_count;                             // of those counts; 0 if the columns have names
    int64_t tallied;                             // rows, which all have that count
    tally columns[VF_MAX_COLUMNS];
    vf_buffer written, spelled;
};

vf_column_stats *vf_column_stats_new(vf_table *t, vf_error *error) {
    vf_column_stats *stats = vf_alloc(1, sizeof *stats, error);
    if (!stats || t->name_count || !t->separator)
        return stats;
    while (vf_table_next(t, error))
        stats->rows_with[t->count]++;
    vf_table_rewind(t);
    stats->modal_count = 1; // only if no row has more
    for (int count = 2; count <= VF_MAX_COLUMNS; count++)
        if (stats->rows_with[count] >=
            (stats->modal_count == 1 ? 1 : stats->rows_with[stats->modal_count]))
            stats->modal_count = count;
    return stats;
}

void vf_column_stats_free(vf_column_stats *stats) {
    if (stats) {
        vf_free(stats->written.items);
        vf_free(stats->spelled.items);
    }
    vf_free(stats);
}

static vf_content content_of(const char *field) {
    enum { STRESS = 0x2C8, SECOND_STRESS = 0x2CC, LONG = 0x2D0, MAX_LETTERS_IN_A_NAME = 40 };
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
        int letter = vf_utf8_next(&field);
        if (letter == STRESS || letter == SECOND_STRESS || letter == LONG)
            return VF_HOLDS_PHONEMES;
        words += letter == ' ';
        is_plain =
            is_plain && (vf_is_alphanumeric(letter) || (letter < 0x80 && strchr(" _-.", letter)));
    }
    bool is_short = words == 1 || letters <= MAX_LETTERS_IN_A_NAME;
    return is_plain && is_short && words <= MAX_WORDS_IN_A_NAME ? VF_HOLDS_NAME : VF_HOLDS_SENTENCE;
}

// Whether `spelled` could be `written` spelled out: it has most of its words, and is not much
// longer. Both are folded. A bare number is no evidence.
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
        found += length > 0 && strstr(start, word);
    }
    bool digits = strpbrk(written, "0123456789");
    bool is_like = 2 * found >= words && strlen(spelled) <= (digits ? 4 : 2) * strlen(written) + 2;
    if (!words && digits && content_of(written) == VF_HOLDS_SENTENCE && *spelled) // $5
        column->like_previous += !strpbrk(spelled, "0123456789");
    else if (words && *spelled)
        ++*(is_like ? &column->like_previous : &column->unlike_previous);
}

static void note_value(tally *column, const char *field) {
    field += strspn(field, " ");
    const char *end = field;
    while (*end && *end != ' ' && !(*end & 0x80))
        end++;
    column->spaced += end[strspn(end, " ")] != 0;
    if (column->distinct == MAX_DISTINCT)
        return;
    uint64_t hash = vf_hash(field);
    for (int i = 0; i < column->distinct; i++) {
        if (column->values[i] == hash) {
            column->repeated++;
            return;
        }
    }
    column->values[column->distinct++] = hash;
}

bool vf_column_stats_add(vf_column_stats *stats, const vf_table *t, vf_error *error) {
    enum { MAX_COMPARED_ROWS = 10000 };
    bool is_common = !stats->modal_count || t->count == stats->modal_count;
    stats->rows++;
    stats->tallied += is_common;
    for (int i = stats->modal_count > 0; i < t->count; i++) {
        tally *column = &stats->columns[i];
        vf_content kind = is_common ? content_of(t->fields[i]) : VF_HOLDS_NOTHING;
        column->rows[kind]++;
        if (kind != VF_HOLDS_NOTHING)
            note_value(column, t->fields[i]);
        if (i > 1 && stats->modal_count &&
            column->like_previous + column->unlike_previous < MAX_COMPARED_ROWS &&
            vf_casefold(&stats->written, t->fields[i - 1], error) &&
            vf_casefold(&stats->spelled, t->fields[i], error))
            compare(column, stats->written.items, stats->spelled.items);
    }
    return error->status == VF_OK;
}

static int64_t filled_rows(const tally *column) {
    int64_t rows = 0;
    for (vf_content kind = 0; kind < VF_HOLDS_NOTHING; kind++)
        rows += column->rows[kind];
    return rows;
}

bool vf_spells_out_previous(const vf_column_stats *stats, int index) {
    return stats->columns[index].like_previous > stats->columns[index].unlike_previous;
}

// A few stray separators do not make a column.
vf_content vf_content_of_column(const vf_column_stats *stats, int index) {
    const tally *column = &stats->columns[index];
    const int64_t *rows = column->rows, filled = filled_rows(column);
    if (4 * filled <= stats->tallied && !vf_spells_out_previous(stats, index))
        return VF_HOLDS_NOTHING;
    if (!filled)
        return VF_HOLDS_SENTENCE; // in a few longer rows
    if (4 * (rows[VF_HOLDS_INTEGER] + rows[VF_HOLDS_DECIMAL] + rows[VF_HOLDS_NUMBERS]) >=
        3 * filled)
        return 2 * rows[VF_HOLDS_NUMBERS] > filled ? VF_HOLDS_NUMBERS
               : rows[VF_HOLDS_DECIMAL]            ? VF_HOLDS_DECIMAL
                                                   : VF_HOLDS_INTEGER;
    if (2 * rows[VF_HOLDS_PHONEMES] > filled)
        return VF_HOLDS_PHONEMES;
    return 10 * rows[VF_HOLDS_SENTENCE] > filled ? VF_HOLDS_SENTENCE : VF_HOLDS_NAME;
}

bool vf_has_few_values(const vf_column_stats *stats, int index) {
    const tally *column = &stats->columns[index];
    return column->distinct < MAX_DISTINCT && 2 * (int64_t)column->distinct <= filled_rows(column);
}

int64_t vf_column_stats_rows(const vf_column_stats *stats) {
    return stats->rows;
}

int vf_modal_field_count(const vf_column_stats *stats) {
    return stats->modal_count;
}

bool vf_many_rows_have_fewer(const vf_column_stats *stats, int count) {
    int64_t fewer = 0;
    for (int i = 2; i < count; i++)
        fewer += stats->rows_with[i];
    return 2 * fewer >= stats->rows_with[stats->modal_count];
}

bool vf_has_repeats(const vf_column_stats *stats, int index) {
    return 10 * stats->columns[index].repeated >= stats->columns[index].distinct;
}

bool vf_holds_labels(const vf_column_stats *stats, int index) {
    return !stats->columns[index].spaced;
}
