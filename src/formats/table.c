#include "formats/table.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "formats/json.h"

enum {
    MAX_TITLE_LINES = 10,
    SAMPLED_LINES = 1000,
    MAX_LINES_IN_A_ROW = 64,
    SHORT_LINE_BYTES = 1 << 14
};

// A bar is rare in text, so where most lines have one, it is the separator. So on down.
static const char separators[] = "|\t;,";

void vf_column_name(char name[VF_COLUMN_NAME_BYTES], const char *written) {
    int length = 0;
    for (const char *c = written; *c && length + 1 < VF_COLUMN_NAME_BYTES; c++) {
        if (strchr(" \t-_\xC2\xA0", *c)) {
            if (length && name[length - 1] != '_')
                name[length++] = '_';
        } else {
            name[length++] = *c >= 'A' && *c <= 'Z' ? (char)(*c - 'A' + 'a') : *c;
        }
    }
    name[length - (length && name[length - 1] == '_')] = 0;
}

// The quote that closes a field, or else the end of the text.
static const char *closing_quote(const char *opening) {
    const char *c = opening + 1;
    while (*c && (*c != '"' || c[1] == '"'))
        c += *c == '"' ? 2 : 1;
    return c;
}

static char *copy_unquoted(char *to, const char *opening, const char *closing) {
    for (const char *c = opening + 1; c < closing; c += *c == '"' ? 2 : 1)
        *to++ = *c;
    return to;
}

bool vf_unquote(char *field) {
    const char *closing = *field == '"' ? closing_quote(field) : "";
    if (!*closing || closing[1])
        return false;
    *copy_unquoted(field, field, closing) = 0;
    return true;
}

typedef enum { WELL_QUOTED, BADLY_QUOTED, LEFT_OPEN } quoting;

// Divides `t->text`. A field that is not quoted well is taken as it stands, quotes and all.
static quoting divide(vf_table *t, char separator, bool is_quoted) {
    quoting result = WELL_QUOTED;
    char *to = t->cells.items;
    t->count = 0;
    for (const char *c = t->text.items;; c++) {
        t->fields[t->count++] = to;
        bool is_last = t->count == VF_MAX_COLUMNS;
        const char *opening = c + strspn(c, " ");
        if (is_quoted && *opening == '"' && result != LEFT_OPEN) {
            const char *closing = closing_quote(opening);
            const char *after = *closing ? closing + 1 + strspn(closing + 1, " ") : closing;
            if (*closing && (!*after || *after == separator)) {
                to = copy_unquoted(to, opening, closing);
                c = after;
            } else {
                result = *closing ? BADLY_QUOTED : LEFT_OPEN;
            }
        }
        while (*c && (*c != separator || is_last))
            *to++ = *c++;
        *to++ = 0;
        if (!*c)
            return result;
    }
}

void vf_table_join_from(vf_table *t, int first) {
    for (; t->count > first + 1; t->count--)
        t->fields[t->count - 1][-1] = t->separator;
}

static bool add_line(vf_table *t, const char *line, vf_error *error) {
    return vf_buffer_add_text(&t->text, line, error) &&
           vf_buffer_resize(&t->cells, t->text.count, error);
}

// The next line that has more than separators on it.
static bool next_line(vf_table *t, vf_error *error) {
    for (const char *line = NULL; (line = vf_lines_next(&t->lines, error)); t->blank_lines++) {
        if (line[strspn(line, " \t|;,\"\x1A")]) {
            t->line = t->lines.place.number;
            t->text.count = 0;
            return add_line(t, line, error);
        }
    }
    return false;
}

static bool has_row_key(const vf_table *t) {
    for (int i = 0; i < t->count; i++)
        if (t->callbacks.is_row_key(t->fields[i]))
            return true;
    return false;
}

static bool could_begin_a_row(const vf_table *t, char *line, bool rows_have_keys) {
    const char stops[] = {t->separator, ' ', '"', 0};
    size_t length = strcspn(line + (*line == '"'), stops) + (*line == '"');
    // One word and then a separator, as an id is; in prose a space follows a comma.
    const char *after = line + length + (line[length] == '"');
    if (!rows_have_keys && length && *after == t->separator && after[1] != ' ')
        return true;
    for (char *c = line; *c; c += length + (c[length] != 0)) {
        length = strcspn(c, stops);
        char kept = c[length];
        c[length] = 0;
        bool is_key = t->callbacks.is_row_key(c);
        c[length] = kept;
        if (is_key)
            return true;
    }
    return false;
}

// A quoted field may have line breaks. But a quote left open must not swallow the rows after it.
static bool go_on_to_closing_quote(vf_table *t, vf_error *error) {
    vf_line_place place = t->lines.place;
    int length = t->text.count;
    bool rows_have_keys = has_row_key(t);
    quoting state = LEFT_OPEN;
    for (int i = 0; i < MAX_LINES_IN_A_ROW && state == LEFT_OPEN; i++) {
        char *line = vf_lines_next(&t->lines, error);
        if (!line || could_begin_a_row(t, line, rows_have_keys) ||
            t->text.count > VF_MAX_LINE_BYTES || !add_line(t, " ", error) ||
            !add_line(t, line, error))
            break;
        state = divide(t, t->separator, true);
    }
    if (state != WELL_QUOTED && vf_buffer_resize(&t->text, length, error)) {
        t->lines.place = place;
        divide(t, t->separator, true);
    }
    return error->status == VF_OK;
}

// A spreadsheet that has opened a list of bars saves it quoted, and pads its rows to one length.
static void unwrap(vf_table *t) {
    char *text = t->text.items;
    if (t->padding) {
        divide(t, t->padding, true);
        while (t->count > 1 && !*t->fields[t->count - 1])
            t->count--;
        for (int i = 1; i < t->count; i++)
            t->fields[i][-1] = t->padding;
        memcpy(text, t->cells.items, strlen(t->cells.items) + 1);
        return;
    }
    const char *closing = *text == '"' ? closing_quote(text) : "", *bar = strchr(text, '|');
    if (*closing && bar && bar < closing && !closing[1 + strspn(closing + 1, ",;")])
        *copy_unquoted(text, text, closing) = 0;
}

static bool read_fields(vf_table *t, vf_error *error) {
    if (t->separator == '|' && !t->is_plain)
        unwrap(t);
    return divide(t, t->separator, t->is_quoted) != LEFT_OPEN || go_on_to_closing_quote(t, error);
}

static int column_for(vf_table *t, const char *key) {
    char name[VF_COLUMN_NAME_BYTES];
    vf_column_name(name, key);
    int column = 0;
    while (column < t->name_count && strcmp(t->names[column], name) != 0)
        column++;
    if (column == t->name_count && column < VF_MAX_COLUMNS)
        memcpy(t->names[t->name_count++], name, sizeof name);
    return column;
}

static bool add_cell(vf_table *t, const json_t *value, vf_error *error) {
    char *number = json_is_number(value) ? vf_json_text(value, 0, error) : NULL;
    const char *text = number ? number : json_is_string(value) ? json_string_value(value) : "";
    if (number && vf_ends_with(number, ".0")) // as pandas writes a speaker's number
        *strchr(number, '.') = 0;
    bool ok = vf_buffer_add(&t->cells, text, (int64_t)strlen(text) + 1, error);
    vf_free(number);
    return ok;
}

static bool read_object(vf_table *t, vf_error *error) {
    json_error_t fault;
    json_t *object = json_loads(t->text.items, 0, &fault), *value = NULL;
    // Python writes a missing number so.
    for (char *nan = NULL;
         !object && (nan = strstr(t->text.items, "\": NaN")) && t->text.count < SHORT_LINE_BYTES;) {
        memcpy(nan + 2, (char[]){'n', 'u', 'l', 'l'}, 4);
        object = json_loads(t->text.items, 0, &fault);
    }
    json_t *values[VF_MAX_COLUMNS + 1] = {0};
    const char *key = NULL;
    json_object_foreach(object, key, value) {
        values[column_for(t, key)] = value;
    }
    t->count = json_is_object(object) ? t->name_count : 0;
    snprintf(t->fault, sizeof t->fault, "%s", object ? "it holds no keys" : fault.text);
    t->cells.count = 0;
    for (int i = 0; i < t->count; i++)
        add_cell(t, values[i], error);
    json_decref(object);
    for (int i = 0; i < t->count && error->status == VF_OK; i++)
        t->fields[i] = i ? strchr(t->fields[i - 1], 0) + 1 : t->cells.items;
    return error->status == VF_OK;
}

bool vf_table_next(vf_table *t, vf_error *error) {
    for (; next_line(t, error); t->title_lines++)
        if (strcmp(t->text.items, vf_buffer_text(&t->header)) != 0) // as when lists were joined
            return t->separator ? read_fields(t, error) : read_object(t, error);
    return false;
}

void vf_table_rewind(vf_table *t) {
    t->lines.place = t->first_row;
    t->title_lines = t->titles_above;
    t->blank_lines = t->first_row.number - t->titles_above - (t->header.count > 0);
}

void vf_table_take_plainly(vf_table *t) {
    t->separator = '|';
    t->is_plain = true;
    t->is_quoted = false;
    t->name_count = t->header.count = 0;
    t->titles_above = 0;
    t->first_row = (vf_line_place){0};
    vf_table_rewind(t);
}

static bool is_header_with(vf_table *t, char separator) {
    divide(t, separator, true);
    char *names[VF_MAX_COLUMNS];
    for (int i = 0; i < t->count; i++)
        vf_column_name(names[i] = t->names[i], t->fields[i]);
    t->separator = separator;
    return !has_row_key(t) && t->callbacks.is_header(names, t->count);
}

static bool find_header(vf_table *t, vf_error *error) {
    for (int titles = 0; titles < MAX_TITLE_LINES && next_line(t, error); titles++) {
        unwrap(t);
        for (const char *s = separators; *s; s++) {
            if ((strchr(t->text.items, *s) || !s[1]) && is_header_with(t, *s)) {
                t->name_count = t->count;
                t->is_quoted = true;
                t->first_row = t->lines.place;
                t->titles_above = titles;
                return vf_buffer_set(&t->header, t->text.items, error);
            }
            if (strchr(t->text.items, *s) &&
                (has_row_key(t) ||
                 (*s == '|' && t->count > 1 && *t->fields[1] && !strchr(t->fields[0], ' '))))
                return false;
        }
    }
    return false;
}

static void choose_separator(vf_table *t, vf_error *error) {
    int lines = 0, votes[sizeof separators] = {0};
    for (t->lines.place = (vf_line_place){0}; lines < SAMPLED_LINES && next_line(t, error);
         lines++) {
        // What follows the first word, and what the line has anywhere.
        const char *first = strpbrk(t->text.items, separators);
        for (int i = 0; separators[i]; i++)
            votes[i] += i < 2 ? strchr(t->text.items, separators[i]) != NULL
                              : first && *first == separators[i];
    }
    int best = 0;
    for (int i = 1; separators[i] && 2 * votes[best] < lines; i++)
        best = votes[i] > votes[best] ? i : best;
    t->separator = separators[best];
}

// Every line then has as many cells, and some end in empty ones.
static bool is_padded_with(vf_table *t, char separator, vf_error *error) {
    enum { ENOUGH_EVIDENCE = 4 };
    int cells = 0, evidence = 0, padded = 0;
    for (t->lines.place = (vf_line_place){0};
         t->lines.place.number < SAMPLED_LINES && next_line(t, error); evidence++) {
        if (divide(t, separator, true) == LEFT_OPEN || t->count < 2 || (cells && t->count != cells))
            return false;
        cells = t->count;
        for (int i = cells - 1; i > 0 && !*t->fields[i]; i--, padded++)
            evidence += i < cells - 1 || separator == ';';
    }
    return padded && evidence >= ENOUGH_EVIDENCE;
}

// Between bars and tabs, quotes are text, unless only a CSV writer would have put them so.
static bool shows_quoting(vf_table *t, vf_error *error) {
    bool has_evidence = false;
    for (t->lines.place = (vf_line_place){0}; next_line(t, error);) {
        if (t->separator == '|')
            unwrap(t);
        if (!strchr(t->text.items, '"'))
            continue;
        bool first_is_quoted = *t->text.items == '"';
        int count_if_quoted = divide(t, t->separator, true) == WELL_QUOTED ? t->count : 0;
        divide(t, t->separator, false);
        if (count_if_quoted && count_if_quoted < t->count) { // they guard a separator
            has_evidence = true;
            continue;
        }
        if (first_is_quoted && t->count > 1 && vf_unquote(t->fields[0]))
            return true;
        for (int i = 0; i < t->count; i++) {
            if (strchr(t->fields[i], '"') && !vf_unquote(t->fields[i]))
                return false;
            has_evidence |= strchr(t->fields[i], '"') != NULL;
        }
    }
    return has_evidence;
}

static bool begins_as_json(const vf_table *t, char bracket, const char *next) {
    const char *first = t->text.items + strspn(t->text.items, " \t");
    return *first == bracket && strchr(next, first[1 + strspn(first + 1, " ")]);
}

static bool find_objects(vf_table *t, vf_error *error) {
    vf_line_place place = {0};
    for (int titles = 0; titles < MAX_TITLE_LINES && next_line(t, error); titles++) {
        if (begins_as_json(t, '[', "{"))
            return VF_FAIL(error, VF_BAD_INPUT,
                           "%s is one JSON array. Write it with one object on each line, as "
                           "`jq -c '.[]'` does.",
                           t->lines.file.path);
        if (begins_as_json(t, '{', "\"}")) {
            t->separator = 0;
            t->first_row = place;
            t->titles_above = titles;
            return read_object(t, error); // for its keys
        }
        place = t->lines.place;
    }
    t->lines.place = (vf_line_place){0};
    return false;
}

bool vf_table_open(vf_table *t, const char *path, const char *encoding,
                   vf_table_callbacks callbacks, vf_error *error) {
    *t = (vf_table){.callbacks = callbacks};
    if (!vf_lines_open(&t->lines, path, encoding, error))
        return false;
    if (!find_objects(t, error) && !find_header(t, error)) {
        choose_separator(t, error);
        for (const char *s = ",;"; *s && t->separator == '|' && !t->padding; s++)
            t->padding = is_padded_with(t, *s, error) ? *s : 0;
        t->is_quoted = strchr(",;", t->separator) || shows_quoting(t, error);
    }
    vf_table_rewind(t);
    return error->status == VF_OK;
}

void vf_table_close(vf_table *t) {
    vf_lines_close(&t->lines);
    VF_FREE_ALL(t->text.items, t->cells.items, t->header.items);
    *t = (vf_table){0};
}
