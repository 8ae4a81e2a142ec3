// Reads a list of clips: once to judge its columns on all of its rows, and again to take them.
#include "base/strings.h"
#include "base/unicode.h"
#include "data/layout/columns.h"
#include "data/layout/locate.h"
#include "formats/json.h"

typedef struct {
    vf_reader *reader;
    vf_table table;
    vf_columns columns;
    vf_locator locator;
    vf_disk_map splits; // of a prepared copy, by id
    vf_clip_role role;  // of its other clips
    bool has_begun;     // a row has been met, so what follows is no title
} list;

static char *field(const list *l, int column) {
    static char none[1];
    return column != VF_NO_COLUMN && column < l->table.count ? l->table.fields[column] : none;
}

static const char *tidy_field(const list *l, int column) {
    return *field(l, column) ? vf_collapse_spaces(field(l, column)) : "";
}

// A file's name may have runs of spaces, so only the ends are tidied.
static const char *clip_field(const list *l, int column) {
    char *start = field(l, column) + strspn(field(l, column), " \t"), *end = strchr(start, 0);
    while (end > start && strchr(" \t", end[-1]))
        *--end = 0;
    return start;
}

// Our own lists may have numbers for names and bars in every text, so while one is as it was
// written, its columns are not judged but known.
static void recall_columns(const char *path, vf_layout_hints *hints, vf_columns *columns) {
    vf_error ignored = {0};
    char *folder = vf_path_parent(path, &ignored);
    char *name = folder ? vf_path_join(folder, VF_PREPARED_MARK "/record.json", &ignored) : NULL;
    json_t *record = name ? vf_json_read(name, &ignored) : NULL;
    json_int_t fields = json_integer_value(json_object_get(record, "fields"));
    if (!hints->layout && !hints->text_column && (fields == 2 || fields == 3) &&
        strcmp(vf_path_name(path), VF_COPY_LIST) == 0 &&
        json_integer_value(json_object_get(record, "list_bytes")) == vf_stamp_of(path).bytes) {
        columns->count = (int)fields;
        hints->layout = fields == 2 ? VF_LJSPEECH : VF_PIPER;
    }
    json_decref(record);
    vf_free(name);
    vf_free(folder);
}

// A prepared copy has one list, and says beside it which of its clips are not for training.
static bool recall_splits(list *l, const char *path) {
    vf_error *error = l->reader->error;
    char *folder = vf_path_parent(path, error);
    char *name = folder ? vf_path_join(folder, VF_COPY_SPLITS, error) : NULL;
    vf_lines lines = {0};
    bool is_there = name && vf_has_entry(folder, VF_COPY_SOURCES, VF_PATH_FILE) &&
                    vf_path_kind_of(name) == VF_PATH_FILE &&
                    vf_lines_open(&lines, name, NULL, error);
    for (char *rest = NULL; is_there && (rest = vf_lines_next(&lines, error));) {
        const char *id = vf_strsep(&rest, "\t");
        if (rest && !vf_disk_map_add(&l->splits, id, rest, error))
            break;
    }
    vf_lines_close(&lines);
    vf_free(name);
    vf_free(folder);
    return error->status == VF_OK;
}

static bool holds_deep_voice_features(const list *l) {
    return vf_ends_with(field(l, 0), ".npy") && vf_ends_with(field(l, 1), ".npy");
}

static bool judge(list *l, const char *path) {
    vf_error *error = l->reader->error;
    vf_table *t = &l->table;
    vf_layout_hints hints = l->reader->listing->hints;
    recall_columns(path, &hints, &l->columns);
    if (l->columns.count)
        vf_table_take_plainly(t);
    vf_column_stats *stats = vf_column_stats_new(t, error);
    bool ok = stats != NULL;
    for (int widest = -1; ok && vf_table_next(t, error);) {
        if (widest < 2 && t->count > widest) { // past any title
            l->columns.layout = vf_list_layout(t);
            widest = t->count;
        }
        ok = vf_column_stats_add(stats, t, error) &&
             vf_locator_claim(&l->locator, clip_field(l, vf_audio_column(t))) &&
             (!holds_deep_voice_features(l) ||
              VF_FAIL(error, VF_BAD_INPUT,
                      "%s lists Deep Voice 3's stored spectrograms, not audio. Give the recordings "
                      "that they were made from.",
                      path));
    }
    l->columns.layout = l->columns.layout ? l->columns.layout : vf_list_layout(t);
    ok = error->status == VF_OK && vf_infer_columns(stats, t, &hints, &l->columns, error);
    vf_column_stats_free(stats);
    vf_table_rewind(t);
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
                          !vf_ends_with(t->fields[0], " ");
    while (!ends_in_a_stop && t->count > c->count &&
           !t->fields[t->count - 1][strspn(t->fields[t->count - 1], " ")])
        t->count--;
    if (!t->separator || t->count == c->count || (c->last_is_optional && t->count == c->count - 1))
        return NULL;
    if (t->count < c->count)
        return t->name_count && t->count > vf_max(c->text, c->speaker)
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
        undouble_quotes(l, field(l, l->columns.text));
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

// Above the first row, a line with one field that names no clip.
static bool is_title(list *l, const char *clip) {
    for (int i = 1; i < l->table.count; i++)
        l->has_begun |= *field(l, i) != 0;
    l->has_begun = l->has_begun || l->table.name_count || vf_locate_as_written(&l->locator, clip) ||
                   (l->columns.count == 1 && !strchr(clip, ' ')) ||
                   l->table.callbacks.is_row_key(clip);
    return !l->has_begun;
}

static bool is_of_other_speaker(const list *l) {
    const char *wanted = l->reader->listing->speaker, *own = tidy_field(l, l->columns.speaker);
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
    const char *clip = clip_field(l, c->audio);
    if (is_title(l, clip)) {
        l->table.title_lines++;
        return true;
    }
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
        row.speaker = tidy_field(l, c->speaker);
        row.no_text = "it has no text. Write it in";
    }
    if (l->splits.count) {
        const char *split = vf_disk_map_find(&l->splits, clip, r->error);
        r->role = split ? vf_role_named(split) : l->role;
    }
    return vf_reader_take(r, row);
}

static void describe(const list *l, vf_layout_info *info) {
    const vf_columns *c = &l->columns;
    const vf_table *t = &l->table;
    const int columns[] = {c->audio, c->start, c->speaker, c->text};
    const char *const uses[] = {"audio", "slices", "speaker",
                                c->text_is_phonemes ? "phonemes" : "text"};
    char *text = info->description;
    snprintf(text, sizeof info->description, "%.200s", vf_path_name(t->lines.file.path));
    for (int i = 0; i < VF_COUNT(columns); i++) {
        size_t scratch = sizeof info->description - strlen(text);
        if (columns[i] != VF_NO_COLUMN && t->name_count)
            snprintf(strchr(text, 0), scratch, ", %s from \"%s\"", uses[i], t->names[columns[i]]);
        else if (columns[i] != VF_NO_COLUMN)
            snprintf(strchr(text, 0), scratch, ", %s from field %d", uses[i], columns[i] + 1);
    }
    info->layout = c->layout;
    info->text_is_phonemes = c->text_is_phonemes;
    info->text_is_optional = c->layout == VF_HIFIGAN;
}

bool vf_read_list(vf_reader *r, const char *path) {
    list l = {r, .role = r->role};
    bool ok = vf_list_open(&l.table, path, &r->listing->hints, r->error) &&
              vf_locator_open(&l.locator, r, path) && judge(&l, path) && recall_splits(&l, path);
    // Its validation list holds the clips that were too short, which are no fair sample.
    r->role = l.columns.layout == VF_AI_VOICE_CLONING ? VF_TRAINING : r->role;
    while (ok && vf_table_next(&l.table, r->error))
        ok = take_row(&l);
    if (ok && (!r->info->layout || (l.has_begun && !*r->info->description))) {
        describe(&l, r->info);
        r->info->description[l.has_begun ? strlen(r->info->description) : 0] = 0;
    }
    vf_note_saving(r->listing->findings, &l.table.lines);
    vf_count_repair(r, VF_BLANK_LINES, l.table.blank_lines);
    vf_count_repair(r, VF_TITLE_LINES, l.table.title_lines);
    vf_disk_map_free(&l.splits);
    vf_locator_close(&l.locator);
    vf_table_close(&l.table);
    return r->error->status == VF_OK;
}
