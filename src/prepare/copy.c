#include "prepare/copy.h"

#include "base/strings.h"
#include "base/unicode.h"
#include "formats/lines.h"
#include "formats/signature.h"
#include "os/folder.h"
#include "os/path.h"
#include "prepare/names.h"

#define RECORD VF_PREPARED_MARK "/record.json"

const char *const vf_list_names[] = {VF_COPY_LIST,      VF_COPY_SOURCES, VF_COPY_SPLITS,
                                     VF_COPY_LANGUAGES, "doubts.tsv",    "skipped.tsv"};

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
    const vf_prepare_recipe *r = &p->recipe;
    return json_pack("{s:o, s:I, s:f, s:s, s:b, s:b}", "DATA", path_json(p->data, error), "--rate",
                     (json_int_t)r->rate, "--max-seconds", r->max_seconds, "--normalize",
                     levellings[r->levelling], "--no-trim", r->keeps_silence, "--denoise",
                     r->denoises);
}

static bool same_recipe(const vf_copy *copy, json_t *recipe, vf_error *error) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(recipe, key, value) {
        char *is = vf_json_text(value, 0, error);
        json_t *saved = json_object_get(json_object_get(copy->record, "recipe"), key);
        json_t *absent = json_is_boolean(value) ? json_false() : json_null(); // a newer switch
        char *was = vf_json_text(saved ? saved : absent, 0, error);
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

uint32_t vf_checksum_of_file(const char *path) {
    vf_error ignored = {0};
    vf_file file;
    uint32_t sum = 0;
    bool ok =
        vf_file_open(&file, path, &ignored) && vf_crc32_add(&sum, &file, 0, file.bytes, &ignored);
    vf_file_close(&file);
    return ok ? sum | 1 : 0;
}

// The record is written before a report is, so it has the checksums of both the old and the new.
static bool is_recorded(const json_t *checksums, const char *path) {
    json_int_t sum = vf_checksum_of_file(path);
    return !sum || !checksums || sum == json_integer_value(json_array_get(checksums, 0)) ||
           sum == json_integer_value(json_array_get(checksums, 1));
}

static bool reports_are_ours(const vf_copy *copy, vf_error *error) {
    const json_t *all = json_object_get(copy->record, "checksums");
    for (int i = VF_METADATA + 1; !copy->force && i < VF_LIST_COUNT; i++) {
        vf_path path = vf_path_in(copy->path, "%s", vf_list_names[i]);
        if (!is_recorded(json_object_get(all, vf_list_names[i]), path.text))
            vf_error_set(error, VF_BAD_INPUT,
                         "%s has been edited, and would be replaced. Move it away, choose another "
                         "--out, or give --force to replace every edit.",
                         path.text);
    }
    return error->status == VF_OK;
}

static bool refuse_entry(void *folder, vf_entry entry, vf_error *error) {
    return strcmp(entry.name, "lost+found") == 0 ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "--out %s holds files that `prepare` did not write. Give a new or empty folder, "
                   "or --force to replace those that are in the way.",
                   (char *)folder);
}

static bool read_record(vf_copy *copy, const char *path, json_t *recipe, bool follows_data,
                        vf_error *error) {
    copy->record = vf_json_read(path, error);
    if (!copy->record)
        return false;
    json_int_t version = json_integer_value(json_object_get(copy->record, "voicefit_format"));
    if (version < 1 || version > VF_COPY_FORMAT_VERSION)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s is from a newer voicefit. Choose another --out, or upgrade.", path);
    if (follows_data)
        json_object_set(json_object_get(copy->record, "recipe"), "DATA",
                        json_object_get(recipe, "DATA"));
    return same_recipe(copy, recipe, error) && reports_are_ours(copy, error) &&
           vf_json_put(copy->record, "voicefit_format", json_integer(VF_COPY_FORMAT_VERSION),
                       error);
}

bool vf_copy_inspect(vf_copy *copy, const vf_preparation *p, vf_error *error) {
    *copy = (vf_copy){p->out, vf_path_join(p->out, "wavs", error),
                      vf_path_join(p->out, VF_PREPARED_MARK, error), p->force};
    char *record = vf_path_join(p->out, RECORD, error);
    json_t *recipe = recipe_json(p, error);
    vf_path_kind kind = vf_path_kind_of(p->out);
    if (kind != VF_PATH_ABSENT && kind != VF_PATH_FOLDER)
        vf_error_set(error, VF_BAD_INPUT, "--out %s is a file. Give a folder.", p->out);
    else if (vf_same_file(p->out, p->data))
        vf_error_set(error, VF_BAD_INPUT, "--out %s is the dataset itself. Give a new folder.",
                     p->out);
    else if (record && vf_path_kind_of(record) != VF_PATH_ABSENT)
        read_record(copy, record, recipe, p->recipe.follows_data, error);
    else if (kind == VF_PATH_ABSENT || p->force ||
             vf_folder_visit(p->out, refuse_entry, (char *)p->out, error))
        copy->record =
            json_pack("{s:i, s:O}", "voicefit_format", VF_COPY_FORMAT_VERSION, "recipe", recipe);
    if (copy->record && p->recipe.language)
        vf_json_put(copy->record, "language", vf_json_string(p->recipe.language, error), error);
    json_decref(recipe);
    vf_free(record);
    return error->status == VF_OK;
}

const char *vf_named_language(const vf_copy *copy) {
    return json_string_value(json_object_get(copy->record, "language"));
}

bool vf_note_heard_language(vf_copy *copy, const char *language, vf_error *error) {
    return vf_json_put(copy->record, "heard_language", vf_json_string(language, error), error);
}

// In a dataset's folder, or beside its list.
static vf_path file_of(const char *data, const char *name) {
    char *parent =
        vf_path_kind_of(data) == VF_PATH_FILE ? vf_path_parent(data, &(vf_error){0}) : NULL;
    vf_path path = vf_path_in(parent ? parent : data, "%s", name);
    vf_free(parent);
    return path;
}

// "" if the dataset is no copy, or has not recorded that.
static vf_phrase recorded_text(const char *data, const char *key) {
    json_t *record = vf_json_read(file_of(data, RECORD).text, &(vf_error){0});
    const char *text = json_string_value(json_object_get(record, key));
    vf_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s", text ? text : "");
    json_decref(record);
    return phrase;
}

vf_phrase vf_language_of_copy(const char *data) {
    vf_phrase named = recorded_text(data, "language");
    return *named.text ? named : recorded_text(data, "heard_language");
}

vf_phrase vf_language_beside(const char *data, vf_error *error) {
    vf_path path = file_of(data, "lang.txt");
    if (vf_path_kind_of(path.text) != VF_PATH_FILE)
        return recorded_text(data, "language_beside");
    vf_phrase language = {""};
    vf_lines lines = {0};
    char *line =
        vf_lines_open(&lines, path.text, NULL, error) ? vf_lines_next(&lines, error) : NULL;
    if (line)
        snprintf(language.text, sizeof language.text, "%s", vf_collapse_spaces(line));
    vf_lines_close(&lines);
    return language;
}

// A lang.txt that cannot be read matters only to a model that asks for it.
bool vf_note_language_beside(vf_copy *copy, const char *data, vf_error *error) {
    vf_phrase language = vf_language_beside(data, &(vf_error){0});
    json_object_del(copy->record, "language_beside");
    return !*language.text || vf_json_put(copy->record, "language_beside",
                                          vf_json_string(language.text, error), error);
}

static bool write_record(const vf_copy *copy, vf_error *error) {
    return vf_json_write(vf_path_in(copy->own, "record.json").text, copy->record, error);
}

// Not another program's unfinished download.
static bool is_our_draft(const char *name) {
    for (int i = 0; i < VF_LIST_COUNT; i++)
        if (vf_starts_with(name, vf_list_names[i]))
            return true;
    return false;
}

static bool remove_leftover(void *context, vf_entry entry, vf_error *error) {
    (void)context, (void)error;
    if (strcmp(entry.name, "journal") != 0 && strcmp(entry.name, "record.json") != 0)
        vf_remove_file(entry.path);
    return true;
}

bool vf_copy_begin(vf_copy *copy, vf_error *error) {
    vf_path journal = vf_path_in(copy->own, "journal");
    // The record comes before any file that shows, since it is what marks them as ours.
    bool ok = vf_make_folders(copy->own, error);
    ok = ok && vf_journal_open(&copy->journal, journal.text, error);
    ok = ok && write_record(copy, error);
    ok = ok && vf_make_folders(copy->audio, error);
    ok = ok && vf_folder_visit(copy->own, remove_leftover, NULL, error);
    ok = ok && vf_remove_drafts(copy->path, is_our_draft, error);
    ok = ok && vf_remove_drafts(copy->audio, NULL, error);
    return ok;
}

void vf_copy_close(vf_copy *copy) {
    vf_journal_close(&copy->journal);
    json_decref(copy->record);
    vf_free(copy->audio);
    vf_free(copy->own);
    *copy = (vf_copy){0};
}

vf_path vf_clip_path(const vf_copy *copy, const char *id) {
    return vf_is_id(id) ? vf_path_in(copy->audio, "%s.wav", id) : (vf_path){""};
}

bool vf_copy_expect_lists(vf_copy *copy, const vf_file lists[VF_LIST_COUNT], int fields,
                          vf_error *error) {
    json_t *record = copy->record;
    if (!reports_are_ours(copy, error) || !vf_json_put(record, "checksums", json_object(), error))
        return false;
    for (int i = VF_METADATA + 1; i < VF_LIST_COUNT; i++) {
        json_t *sums = json_pack("[I, I]", (json_int_t)vf_checksum_of_file(lists[i].path),
                                 (json_int_t)vf_checksum_of_file(lists[i].draft));
        if (!vf_json_put(json_object_get(record, "checksums"), vf_list_names[i], sums, error))
            return false;
    }
    return vf_json_put(record, "fields", json_integer(fields), error) &&
           vf_json_put(record, "list_bytes", json_integer(lists[VF_METADATA].bytes), error) &&
           write_record(copy, error);
}
