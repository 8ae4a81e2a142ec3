// Reads a list of clips: once to judge its columns, and again to take its rows.
#include "base/strings.h"
#include "base/unicode.h"
#include "data/layout/columns.h"
#include "formats/json.h"

typedef struct {
    vf_reader *reader;
    vf_table table;
    vf_columns columns;
    vf_locator locator;
    vf_disk_map splits, languages; // of a prepared copy, by id
    vf_clip_role role;             // of the clips that are in no split
    int64_t rows;
    bool follows_clip;
} list;

static const char *tidy_field(const list *l, int column) {
    char *field = vf_table_field(&l->table, column);
    return *field ? vf_collapse_spaces(field) : "";
}

// Our own lists may have numbers for names and bars in every text, so while one is as it was
// written, its columns are not judged but known.
static void recall_columns(const char *path, vf_layout_hints *hints, vf_columns *columns) {
    vf_error ignored = {0};
    char *folder = vf_path_parent(path, &ignored);
    char *name = folder ? vf_path_join(folder, VF_PREPARED_MARK "/record.json", &ignored) : NULL;
    json_t *record = name ? vf_json_read(name, &ignored) : NULL;
    json_int_t fields = json_integer_value(json_object_get(record, "fields"));
    if (!hints->layout && !hints->audio_column && !hints->text_column && !hints->speaker_column &&
        (fields == 2 || fields == 3) && strcmp(vf_path_name(path), VF_COPY_LIST) == 0 &&
        json_integer_value(json_object_get(record, "list_bytes")) == vf_stamp_of(path).bytes) {
        columns->count = (int)fields;
        hints->layout = fields == 2 ? VF_LJSPEECH : VF_PIPER;
    }
    json_decref(record);
    vf_free(name);
    vf_free(folder);
}

// A prepared copy has one list, and says in files beside it what else is known of each clip.
static bool recall(vf_disk_map *by_id, const char *path, const char *file, vf_error *error) {
    char *folder = vf_path_parent(path, error);
    char *name = folder ? vf_path_join(folder, file, error) : NULL;
    vf_lines lines = {0};
    bool is_there = name && vf_has_entry(folder, VF_COPY_SOURCES, VF_PATH_FILE) &&
                    vf_path_kind_of(name) == VF_PATH_FILE &&
                    vf_lines_open(&lines, name, NULL, error);
    for (char *rest = NULL; is_there && (rest = vf_lines_next(&lines, error));) {
        const char *id = vf_strsep(&rest, "\t");
        if (rest && !vf_disk_map_add(by_id, id, rest, error))
            break;
    }
    vf_lines_close(&lines);
    vf_free(name);
    vf_free(folder);
    return error->status == VF_OK;
}

static bool judge(list *l, const char *path) {
    vf_reader *r = l->reader;
    vf_layout_hints hints = r->listing->hints;
    recall_columns(path, &hints, &l->columns);
    if (l->columns.count)
        vf_table_take_plainly(&l->table);
    bool ok = vf_infer_columns(&l->table, &l->locator, &hints, &l->columns);
    l->columns.language = r->listing->takes_languages
                              ? vf_column_for(&l->table, VF_LANGUAGE_COLUMN, VF_NO_COLUMN)
                              : VF_NO_COLUMN;
    r->info->listed_rows += l->columns.rows;
    return ok;
}

// Returns the fault of a row with too few or too many fields, or null if it can be read.
static const char *fit_fields(list *l) {
    vf_table *t = &l->table;
    const vf_columns *c = &l->columns;
    // Hindi's full stop is often typed as a space and a bar.
    bool ends_in_a_stop = t->separator == '|' && t->count > c->count &&
                          c->spare_text == VF_NO_COLUMN && c->text == c->count - 1 &&
                          vf_ends_with(t->fields[t->count - 2], " ") &&
                          !vf_ends_with(t->fields[c->audio], " ");
    while (!ends_in_a_stop && t->count > c->count &&
           !t->fields[t->count - 1][strspn(t->fields[t->count - 1], " ")])
        t->count--;
    if (t->json || t->count == c->count || (c->last_is_optional && t->count == c->count - 1))
        return NULL;
    if (t->count < c->count)
        return t->name_count && t->count > vf_max(c->audio, vf_max(c->text, c->speaker))
                   ? NULL
                   : "it has fewer fields than the other rows. Add what is missing";
    if (c->text != c->count - 1 || c->spare_text != VF_NO_COLUMN)
        return "it has more fields than the other rows. Take the separator out of its text";
    vf_table_join_from(t, c->text);
    vf_count_repair(l->reader, VF_SEPARATOR_IN_TEXT, 1);
    return NULL;
}

// Common Voice's lists have no quoting, but some sentences have been through a CSV writer.
static void undouble_quotes(const list *l, char *text) {
    if (!strstr(text, "\"\""))
        return;
    vf_count_repair(l->reader, VF_DOUBLED_QUOTES, 1);
    bool was_quoted = vf_unquote(text);
    char *to = text;
    for (const char *c = text; *c; c += !was_quoted && c[0] == '"' && c[1] == '"' ? 2 : 1)
        *to++ = *c;
    *to = 0;
}

static const char *text_of(const list *l) {
    if (l->columns.layout == VF_COMMON_VOICE && !l->table.is_quoted)
        undouble_quotes(l, vf_table_field(&l->table, l->columns.text));
    const char *text = tidy_field(l, l->columns.text);
    text = *text ? text : tidy_field(l, l->columns.spare_text);
    int quotes = 0;
    for (const char *c = text; *c; c++)
        quotes += *c == '"';
    vf_count_repair(l->reader, VF_UNCLOSED_QUOTES, quotes % 2);
    return text;
}

// A duration without a start only describes the file.
static bool read_span(const list *l, vf_span *span) {
    const vf_columns *c = &l->columns;
    const char *start = tidy_field(l, c->start), *end = tidy_field(l, c->end);
    const char *duration = tidy_field(l, c->duration);
    *span = VF_WHOLE;
    if (!*start)
        return !*end;
    if (!vf_reader_parse_seconds(l->reader, start, &span->start) ||
        ((*end || *duration) &&
         !vf_reader_parse_seconds(l->reader, *end ? end : duration, &span->end)))
        return false;
    span->end += *end ? 0 : span->start;
    return span->end > span->start;
}

static const char *speaker_of(const list *l) {
    char *field = vf_table_field(&l->table, l->columns.speaker);
    char *point = field + strspn(field, "0123456789");
    if (point > field && strcmp(point, ".0") == 0) // as pandas writes a number
        *point = 0;
    return tidy_field(l, l->columns.speaker);
}

static bool is_of_other_speaker(const list *l) {
    const char *wanted = l->reader->listing->speaker, *own = speaker_of(l);
    return wanted && *own && strcmp(own, wanted) != 0;
}

static bool take_row(list *l) {
    vf_reader *r = l->reader;
    const vf_columns *c = &l->columns;
    vf_row row = {.origin = {l->table.lines.file.path, l->table.line}};
    if (!l->table.count)
        return VF_SKIP(r, row.origin, "it is not a JSON object (%s). Fix or remove the line.",
                       l->table.fault);
    row.no_text = fit_fields(l);
    const char *clip = vf_table_field(&l->table, c->audio); // whose name may have runs of spaces
    bool is_gloss = !*clip && c->has_glosses && l->follows_clip;
    l->follows_clip = *clip;
    l->table.title_lines += is_gloss;
    if (is_gloss)
        return true;
    if (!*clip)
        return VF_SKIP(r, row.origin, "it names no audio file. Fix or remove the line.");
    if (!read_span(l, &row.span))
        return VF_SKIP(r, row.origin,
                       "its times are not seconds, or it ends before it starts. Fix the line.");
    row.path = vf_locate(&l->locator, clip);
    if (!row.path)
        return r->error->status == VF_OK &&
               (is_of_other_speaker(l) || VF_SKIP(r, row.origin, "%s", l->locator.reason));
    row.version = l->locator.version;
    if (!row.no_text) {
        row.text = text_of(l);
        row.speaker = speaker_of(l);
        row.language = tidy_field(l, c->language);
        row.no_text = "it has no text. Write it in";
    }
    if (l->languages.count) {
        const char *language = vf_disk_map_find(&l->languages, clip, r->error);
        row.language = language ? language : row.language;
    }
    if (l->splits.count) {
        const char *split = vf_disk_map_find(&l->splits, clip, r->error);
        r->role = split ? vf_role_named(split) : l->role;
    }
    return vf_reader_take(r, row);
}

// The first list with rows speaks for the dataset. Another is described only if it is read
// otherwise.
static void describe(const list *l) {
    const vf_columns *c = &l->columns;
    vf_reader *r = l->reader;
    vf_layout_info *info = r->info;
    char columns[sizeof info->description / 2], *text = info->description;
    vf_describe_columns(c, &l->table, columns, sizeof columns);
    if (!*text && (l->rows || !info->layout)) {
        info->layout = c->layout;
        info->text_is_phonemes = c->text_is_phonemes;
        info->text_is_optional = c->layout == VF_HIFIGAN;
        info->precedent = (vf_precedent){c->count, c->text, c->speaker};
    }
    if (l->rows && !strstr(text, columns))
        snprintf(strchr(text, 0), sizeof info->description - strlen(text), "%s%.200s, %s",
                 *text ? "; " : "", vf_path_name(l->table.lines.file.path), columns);
}

bool vf_read_list(vf_reader *r, const char *path) {
    list l = {r, .role = r->role};
    bool ok =
        vf_locator_open(&l.locator, r, path) &&
        vf_list_open(&l.table, path, vf_encoding_of(&r->listing->hints), &l.locator, r->error) &&
        judge(&l, path) && recall(&l.splits, path, VF_COPY_SPLITS, r->error) &&
        (!r->listing->takes_languages || recall(&l.languages, path, VF_COPY_LANGUAGES, r->error));
    // Its validation list holds the clips that were too short, which are no fair sample.
    r->role = l.columns.layout == VF_AI_VOICE_CLONING ? VF_TRAINING : r->role;
    for (; ok && vf_table_next(&l.table, r->error); l.rows++)
        ok = take_row(&l);
    if (ok)
        describe(&l);
    vf_note_saving(r->listing->findings, &l.table.lines);
    vf_count_repair(r, VF_BLANK_LINES, l.table.blank_lines);
    vf_count_repair(r, VF_TITLE_LINES, l.table.title_lines);
    vf_disk_map_free(&l.splits);
    vf_disk_map_free(&l.languages);
    vf_locator_close(&l.locator);
    vf_table_close(&l.table);
    return r->error->status == VF_OK;
}
