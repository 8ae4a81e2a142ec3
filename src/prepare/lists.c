#include "prepare/lists.h"

#include "base/strings.h"
#include "base/unicode.h"

enum { FLUSHED_BYTES = 1 << 16, WORDS_AROUND_BYTES = 40 };

bool vf_lists_open(vf_lists *l, vf_copy *copy, vf_error *error) {
    *l = (vf_lists){copy};
    for (int i = 0; i < VF_LIST_COUNT && error->status == VF_OK; i++)
        vf_file_create(&l->files[i], vf_path_in(copy->path, "%s", vf_list_names[i]).text, error);
    return error->status == VF_OK;
}

static bool flush(vf_lists *l, int min_bytes, vf_error *error) {
    for (int i = 0; i < VF_LIST_COUNT; i++) {
        if (l->pending[i].count < min_bytes)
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

static bool add_doubt(vf_lists *l, const char *source, const vf_prepared_piece *p,
                      vf_error *error) {
    vf_buffer *line = &l->pending[VF_DOUBTS];
    const char *end = letter_at(p->text, vf_strnlen(p->text, WORDS_AROUND_BYTES));
    l->doubts++;
    return vf_buffer_format(line, error, "%s\t", p->id) && vf_add_escaped(line, source, error) &&
           add_seconds(line, p->span.start, error) &&
           vf_buffer_format(line, error, "\t%s\t%s\t%.*s\n", p->doubt,
                            vf_buffer_text(&l->previous_text), (int)(end - p->text), p->text);
}

static bool add_row(vf_lists *l, const vf_prepared_piece *p, vf_error *error) {
    vf_buffer *line = &l->pending[VF_METADATA];
    bool ok = vf_buffer_format(line, error, "%s|", p->id);
    for (const char *c = p->speaker; ok && l->has_speakers && *c; c++)
        ok = vf_buffer_add(line, *c == '|' ? "_" : c, 1, error);
    return ok && vf_buffer_format(line, error, "%s%s\n", l->has_speakers ? "|" : "", p->text);
}

bool vf_lists_add_source(vf_lists *l, const char *source, const vf_prepared_piece *p,
                         vf_clip_role role, vf_error *error) {
    vf_buffer *line = &l->pending[VF_SOURCES];
    if (role != VF_TRAINING &&
        !vf_buffer_format(&l->pending[VF_SPLITS], error, "%s\t%s\n", p->id, vf_role_name(role)))
        return false;
    return vf_buffer_format(line, error, "%s\t", p->id) && vf_add_escaped(line, source, error) &&
           add_seconds(line, p->span.start, error) && add_seconds(line, p->span.end, error) &&
           vf_buffer_add_text(line, "\n", error);
}

bool vf_lists_add_language(vf_lists *l, const char *id, const char *language, vf_error *error) {
    return !*language ||
           vf_buffer_format(&l->pending[VF_LANGUAGES], error, "%s\t%s\n", id, language);
}

bool vf_lists_add_row(vf_lists *l, const char *source, const vf_prepared_piece *p,
                      vf_error *error) {
    size_t length = strlen(p->text);
    l->pieces++;
    l->seconds += p->span.end - p->span.start;
    return add_row(l, p, error) && (!*p->doubt || add_doubt(l, source, p, error)) &&
           vf_buffer_set(
               &l->previous_text,
               letter_at(p->text, length - (size_t)vf_min((int64_t)length, WORDS_AROUND_BYTES)),
               error) &&
           flush(l, FLUSHED_BYTES, error);
}

bool vf_lists_add_skip(vf_lists *l, vf_origin origin, const char *reason, vf_error *error) {
    vf_buffer *line = &l->pending[VF_SKIPS];
    return vf_add_escaped(line, origin.file, error) &&
           vf_buffer_format(line, error, "\t%" PRId64 "\t", origin.line) &&
           vf_add_escaped(line, reason, error) && vf_buffer_add_text(line, "\n", error) &&
           flush(l, FLUSHED_BYTES, error);
}

static bool commit(vf_lists *l, int list, vf_error *error) {
    if (list <= VF_SOURCES || l->files[list].bytes)
        return vf_file_commit(&l->files[list], error);
    vf_remove_file(l->files[list].path);
    return true;
}

// A copy is whole once it has metadata.csv, so at first that comes last. Later, sources.tsv does:
// after a kill between the two, its new rows would seem to have been deleted from the other.
bool vf_lists_commit(vf_lists *l, vf_error *error) {
    bool is_whole = vf_path_kind_of(l->files[VF_METADATA].path) == VF_PATH_FILE;
    const int order[] = {VF_SKIPS,
                         VF_DOUBTS,
                         VF_SPLITS,
                         VF_LANGUAGES,
                         is_whole ? VF_METADATA : VF_SOURCES,
                         is_whole ? VF_SOURCES : VF_METADATA};
    bool ok =
        flush(l, 0, error) && vf_copy_expect_lists(l->copy, l->files, 2 + l->has_speakers, error);
    for (int i = 0; ok && i < VF_COUNT(order); i++)
        ok = commit(l, order[i], error);
    return ok;
}

void vf_lists_close(vf_lists *l) {
    for (int i = 0; i < VF_LIST_COUNT; i++) {
        vf_file_close(&l->files[i]);
        vf_free(l->pending[i].items);
    }
    vf_free(l->previous_text.items);
    *l = (vf_lists){0};
}
