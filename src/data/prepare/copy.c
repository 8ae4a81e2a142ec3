#include "data/prepare/copy.h"

#include "base/folder.h"
#include "base/random.h"
#include "base/unicode.h"
#include "base/words.h"
#include "data/prepare/names.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static const char *const list_names[VF_LIST_COUNT] = {"metadata.csv", "sources.tsv", "doubts.tsv",
                                                      "skipped.tsv"};

enum { FLUSHED_BYTES = 1 << 16, WORDS_AROUND_BYTES = 40 };

// A path as a JSON string, the same from any working directory; null for none.
static json_t *path_json(const char *path, vf_error *error) {
    char *resolved = path ? vf_path_resolved(path, error) : NULL;
    json_t *value = resolved ? vf_json_string(resolved, error) : json_null();
    vf_free(resolved);
    return value;
}

// Its keys are the flags.
static json_t *recipe_json(const vf_preparation *p, vf_error *error) {
    static const char *const levellings[] = {"none", "peak", "loudness"};
    const vf_recipe *r = &p->recipe;
    return json_pack("{s:o, s:I, s:f, s:s, s:b}", "DATA", path_json(p->data, error), "--rate",
                     (json_int_t)r->rate, "--max-seconds", r->most_seconds, "--normalize",
                     levellings[r->levelling], "--no-trim", r->keeps_silence);
}

static bool same_recipe(const vf_copy *copy, json_t *recipe, vf_error *error) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(recipe, key, value) {
        char *is = vf_json_text(value, 0, error);
        json_t *saved = json_object_get(json_object_get(copy->record, "recipe"), key);
        char *was = vf_json_text(saved ? saved : json_null(), 0, error);
        if (is && was && strcmp(is, was) != 0)
            vf_error_set(error, VF_BAD_INPUT,
                         "%s was prepared with %s %s, but this command gives %s. Give the same, or "
                         "choose another --out.",
                         copy->path, key, was, is);
        vf_free(is);
        vf_free(was);
    }
    return error->status == VF_OK;
}

// 0 if there is no such file.
static json_int_t checksum(const char *path) {
    vf_error ignored = {0};
    vf_file file;
    char block[FLUSHED_BYTES + 1];
    uint64_t sum = 0;
    bool is_there = vf_file_open(&file, path, &ignored);
    for (int64_t at = 0, bytes = 0; at < file.bytes; at += bytes) {
        bytes = vf_min(FLUSHED_BYTES, file.bytes - at);
        block[vf_file_read(&file, at, block, bytes, &ignored) ? bytes : 0] = 0;
        sum = vf_random(sum, vf_hash(block));
    }
    vf_file_close(&file);
    return is_there ? (json_int_t)(sum >> 12 | 1) : 0;
}

// The record is written before the list is, so it knows both the old list and the new.
static bool list_is_ours(const vf_copy *copy, vf_error *error) {
    char *path = vf_format(error, "%s/%s", copy->path, list_names[VF_METADATA]);
    json_int_t sum = path ? checksum(path) : 0;
    bool is = !sum || sum == json_integer_value(json_object_get(copy->record, "list_checksum")) ||
              sum == json_integer_value(json_object_get(copy->record, "old_list_checksum")) ||
              VF_FAIL(error, VF_BAD_INPUT,
                      "%s has been edited, and would be replaced. Move it away, or choose another "
                      "--out.",
                      path);
    vf_free(path);
    return is;
}

static bool refuse_entry(void *folder, vf_entry entry, vf_error *error) {
    return strcmp(entry.name, "lost+found") == 0 ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "--out %s holds files that `prepare` did not write. Give a new or empty folder.",
                   (char *)folder);
}

static bool read_record(vf_copy *copy, const char *path, json_t *recipe, vf_error *error) {
    copy->record = vf_json_read(path, error);
    return copy->record &&
           (json_integer_value(json_object_get(copy->record, "voicefit_format")) ==
                VF_COPY_FORMAT_VERSION ||
            VF_FAIL(error, VF_BAD_INPUT,
                    "%s is from a newer voicefit. Choose another --out, or upgrade.", path)) &&
           same_recipe(copy, recipe, error) && list_is_ours(copy, error);
}

bool vf_copy_inspect(vf_copy *copy, const vf_preparation *p, vf_error *error) {
    *copy = (vf_copy){p->out, vf_format(error, "%s/wavs", p->out),
                      vf_format(error, "%s/" VF_PREPARED_MARK, p->out)};
    char *record = vf_format(error, "%s/" VF_PREPARED_MARK "/record.json", p->out);
    json_t *recipe = recipe_json(p, error);
    vf_path_kind kind = vf_path_kind_of(p->out);
    if (kind != VF_PATH_ABSENT && kind != VF_PATH_FOLDER)
        vf_error_set(error, VF_BAD_INPUT, "--out %s is a file. Give a folder.", p->out);
    else if (vf_same_file(p->out, p->data))
        vf_error_set(error, VF_BAD_INPUT, "--out %s is the dataset itself. Give a new folder.",
                     p->out);
    else if (record && vf_path_kind_of(record) != VF_PATH_ABSENT)
        read_record(copy, record, recipe, error);
    else if (kind == VF_PATH_ABSENT || vf_folder_visit(p->out, refuse_entry, (char *)p->out, error))
        copy->record =
            json_pack("{s:i, s:O}", "voicefit_format", VF_COPY_FORMAT_VERSION, "recipe", recipe);
    json_decref(recipe);
    vf_free(record);
    return error->status == VF_OK;
}

static bool write_record(const vf_copy *copy, vf_error *error) {
    char *path = vf_format(error, "%s/record.json", copy->own);
    bool ok = path && vf_json_write(path, copy->record, error);
    vf_free(path);
    return ok;
}

static bool remove_draft(void *context, vf_entry entry, vf_error *error) {
    (void)context, (void)error;
    if (vf_ends_with(entry.name, VF_DRAFT_SUFFIX))
        vf_remove_file(entry.path);
    return true;
}

static bool remove_leftover(void *context, vf_entry entry, vf_error *error) {
    (void)context, (void)error;
    if (strcmp(entry.name, "journal") != 0 && strcmp(entry.name, "record.json") != 0)
        vf_remove_file(entry.path);
    return true;
}

bool vf_copy_begin(vf_copy *copy, vf_error *error) {
    char *journal = vf_format(error, "%s/journal", copy->own);
    // The record comes before any file that shows, since it is what marks them as ours.
    bool ok = journal && vf_make_folders(copy->own, error) &&
              vf_journal_open(&copy->journal, journal, error) && write_record(copy, error) &&
              vf_make_folders(copy->audio, error) &&
              vf_folder_visit(copy->own, remove_leftover, NULL, error) &&
              vf_folder_visit(copy->path, remove_draft, NULL, error) &&
              vf_folder_visit(copy->audio, remove_draft, NULL, error);
    vf_free(journal);
    return ok;
}

void vf_copy_close(vf_copy *copy) {
    vf_journal_close(&copy->journal);
    json_decref(copy->record);
    vf_free(copy->audio);
    vf_free(copy->own);
    *copy = (vf_copy){0};
}

static bool path_of_piece(const vf_copy *copy, const char *id, char path[PATH_MAX]) {
    return vf_is_id(id) && snprintf(path, PATH_MAX, "%s/%s.wav", copy->audio, id) < PATH_MAX;
}

bool vf_copy_has(const vf_copy *copy, const vf_yield *yield) {
    char path[PATH_MAX];
    for (int i = 0; i < yield->pieces.count; i++)
        if (!path_of_piece(copy, yield->pieces.items[i].id, path) ||
            vf_stamp_of(path).bytes != yield->pieces.items[i].bytes)
            return false;
    return true;
}

bool vf_lists_open(vf_lists *l, vf_copy *copy, vf_error *error) {
    *l = (vf_lists){copy};
    for (int i = 0; i < VF_LIST_COUNT && error->status == VF_OK; i++) {
        char *path = vf_format(error, "%s/%s", copy->path, list_names[i]);
        if (path)
            vf_file_create(&l->files[i], path, error);
        vf_free(path);
    }
    return error->status == VF_OK;
}

static bool flush(vf_lists *l, int least_bytes, vf_error *error) {
    for (int i = 0; i < VF_LIST_COUNT; i++) {
        if (l->pending[i].count < least_bytes)
            continue;
        if (!vf_file_append(&l->files[i], vf_buffer_text(&l->pending[i]), error))
            return false;
        l->pending[i].count = 0;
    }
    return true;
}

// With a full stop in any locale.
static bool add_seconds(vf_buffer *line, double seconds, vf_error *error) {
    long long microseconds = llround(1e6 * seconds);
    return vf_buffer_format(line, error, "\t%lld.%06lld", microseconds / 1000000,
                            microseconds % 1000000);
}

static const char *letter_at(const char *text, size_t offset) {
    while ((text[offset] & 0xC0) == 0x80)
        offset++;
    return text + offset;
}

static bool add_doubt(vf_lists *l, const char *source, const vf_piece *p, vf_error *error) {
    vf_buffer *line = &l->pending[VF_DOUBTS];
    const char *end = letter_at(p->text, strnlen(p->text, WORDS_AROUND_BYTES));
    l->doubts++;
    return vf_buffer_format(line, error, "%s\t", p->id) && vf_add_escaped(line, source, error) &&
           add_seconds(line, p->span.start, error) &&
           vf_buffer_format(line, error, "\t%s\t%s\t%.*s\n", p->doubt,
                            vf_buffer_text(&l->last_words), (int)(end - p->text), p->text);
}

static bool add_row(vf_lists *l, const vf_piece *p, vf_error *error) {
    vf_buffer *line = &l->pending[VF_METADATA];
    bool ok = vf_buffer_format(line, error, "%s|", p->id);
    for (const char *c = p->speaker; ok && l->has_speakers && *c; c++)
        ok = vf_buffer_add(line, *c == '|' ? "_" : c, 1, error);
    return ok && vf_buffer_format(line, error, "%s%s\n", l->has_speakers ? "|" : "", p->text);
}

bool vf_lists_add_piece(vf_lists *l, const char *source, const vf_piece *p, vf_error *error) {
    vf_buffer *line = &l->pending[VF_SOURCES];
    size_t length = strlen(p->text);
    l->pieces++;
    l->seconds += p->span.end - p->span.start;
    return add_row(l, p, error) && vf_buffer_format(line, error, "%s\t", p->id) &&
           vf_add_escaped(line, source, error) && add_seconds(line, p->span.start, error) &&
           add_seconds(line, p->span.end, error) && vf_buffer_add_text(line, "\n", error) &&
           (!*p->doubt || add_doubt(l, source, p, error)) &&
           vf_buffer_set(
               &l->last_words,
               letter_at(p->text, length - (size_t)vf_min((int64_t)length, WORDS_AROUND_BYTES)),
               error) &&
           vf_lookup_add(&l->ids, p->id, "", error) && flush(l, FLUSHED_BYTES, error);
}

bool vf_lists_add_skip(vf_lists *l, vf_origin origin, const char *reason, vf_error *error) {
    vf_buffer *line = &l->pending[VF_SKIPS];
    return vf_add_escaped(line, origin.file, error) &&
           vf_buffer_format(line, error, "\t%" PRId64 "\t", origin.line) &&
           vf_add_escaped(line, reason, error) && vf_buffer_add_text(line, "\n", error) &&
           flush(l, FLUSHED_BYTES, error);
}

static bool note_list(vf_lists *l, vf_error *error) {
    const vf_file *list = &l->files[VF_METADATA];
    json_t *record = l->copy->record;
    return vf_json_put(record, "fields", json_integer(2 + l->has_speakers), error) &&
           vf_json_put(record, "list_bytes", json_integer(list->bytes), error) &&
           vf_json_put(record, "list_checksum", json_integer(checksum(list->draft)), error) &&
           vf_json_put(record, "old_list_checksum", json_integer(checksum(list->path)), error) &&
           write_record(l->copy, error);
}

bool vf_lists_commit(vf_lists *l, vf_error *error) {
    bool ok = flush(l, 0, error) && list_is_ours(l->copy, error) && note_list(l, error);
    // metadata.csv comes last: with it, the copy is whole.
    for (int i = VF_LIST_COUNT - 1; ok && i >= 0; i--) {
        if (i <= VF_SOURCES || l->files[i].bytes)
            ok = vf_file_commit(&l->files[i], error);
        else
            vf_remove_file(l->files[i].path);
    }
    const vf_buffer *ever = &l->copy->journal.ids;
    char path[PATH_MAX];
    for (int at = 0; ok && at < ever->count; at += (int)strlen(ever->items + at) + 1)
        if (!vf_lookup_find(&l->ids, ever->items + at, error) && (ok = error->status == VF_OK) &&
            path_of_piece(l->copy, ever->items + at, path))
            vf_remove_file(path);
    return ok;
}

void vf_lists_close(vf_lists *l) {
    for (int i = 0; i < VF_LIST_COUNT; i++) {
        vf_file_close(&l->files[i]);
        vf_free(l->pending[i].items);
    }
    vf_lookup_free(&l->ids);
    vf_free(l->last_words.items);
    *l = (vf_lists){0};
}
