#include "data/prepare/copy.h"

#include "base/folder.h"
#include "base/random.h"
#include "base/words.h"
#include "data/prepare/names.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 16 };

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
    char block[BLOCK_BYTES + 1];
    uint64_t sum = 0;
    bool is_there = vf_file_open(&file, path, &ignored);
    for (int64_t at = 0, bytes = 0; at < file.bytes; at += bytes) {
        bytes = vf_min(BLOCK_BYTES, file.bytes - at);
        block[vf_file_read(&file, at, block, bytes, &ignored) ? bytes : 0] = 0;
        sum = vf_random(sum, vf_hash(block));
    }
    vf_file_close(&file);
    return is_there ? (json_int_t)(sum >> 12 | 1) : 0;
}

// The record is written before the list is, so it knows both the old list and the new.
static bool list_is_ours(const vf_copy *copy, vf_error *error) {
    char *path = vf_format(error, "%s/" VF_COPY_LIST, copy->path);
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
              vf_remove_drafts(copy->path, NULL, error) &&
              vf_remove_drafts(copy->audio, NULL, error);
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
            vf_stamp_of(path).version != yield->pieces.items[i].version)
            return false;
    return true;
}

void vf_copy_remove_piece(const vf_copy *copy, const char *id) {
    char path[PATH_MAX];
    if (path_of_piece(copy, id, path))
        vf_remove_file(path);
}

bool vf_copy_expect_list(vf_copy *copy, const vf_file *list, int fields, vf_error *error) {
    json_t *record = copy->record;
    return list_is_ours(copy, error) &&
           vf_json_put(record, "fields", json_integer(fields), error) &&
           vf_json_put(record, "list_bytes", json_integer(list->bytes), error) &&
           vf_json_put(record, "list_checksum", json_integer(checksum(list->draft)), error) &&
           vf_json_put(record, "old_list_checksum", json_integer(checksum(list->path)), error) &&
           write_record(copy, error);
}
