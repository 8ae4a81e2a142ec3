#include "data/prepare/lists.h"

#include "base/unicode.h"

#include <inttypes.h>
#include <string.h>

static const char *const list_names[VF_LIST_COUNT] = {VF_COPY_LIST, "sources.tsv", "doubts.tsv",
                                                      "skipped.tsv"};

enum { FLUSHED_BYTES = 1 << 16, WORDS_AROUND_BYTES = 40 };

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

static bool add_doubt(vf_lists *l, const char *source, const vf_prepared_piece *p,
                      vf_error *error) {
    vf_buffer *line = &l->pending[VF_DOUBTS];
    const char *end = letter_at(p->text, strnlen(p->text, WORDS_AROUND_BYTES));
    l->doubts++;
    return vf_buffer_format(line, error, "%s\t", p->id) && vf_add_escaped(line, source, error) &&
           add_seconds(line, p->span.start, error) &&
           vf_buffer_format(line, error, "\t%s\t%s\t%.*s\n", p->doubt,
                            vf_buffer_text(&l->last_words), (int)(end - p->text), p->text);
}

static bool add_row(vf_lists *l, const vf_prepared_piece *p, vf_error *error) {
    vf_buffer *line = &l->pending[VF_METADATA];
    bool ok = vf_buffer_format(line, error, "%s|", p->id);
    for (const char *c = p->speaker; ok && l->has_speakers && *c; c++)
        ok = vf_buffer_add(line, *c == '|' ? "_" : c, 1, error);
    return ok && vf_buffer_format(line, error, "%s%s\n", l->has_speakers ? "|" : "", p->text);
}

bool vf_lists_add_piece(vf_lists *l, const char *source, const vf_prepared_piece *p,
                        vf_error *error) {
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

bool vf_lists_commit(vf_lists *l, vf_error *error) {
    bool ok = flush(l, 0, error) &&
              vf_copy_expect_list(l->copy, &l->files[VF_METADATA], 2 + l->has_speakers, error);
    // metadata.csv comes last: with it, the copy is whole.
    for (int i = VF_LIST_COUNT - 1; ok && i >= 0; i--) {
        if (i <= VF_SOURCES || l->files[i].bytes)
            ok = vf_file_commit(&l->files[i], error);
        else
            vf_remove_file(l->files[i].path);
    }
    const vf_buffer *ever = &l->copy->journal.ids;

    for (int at = 0; ok && at < ever->count; at += (int)strlen(ever->items + at) + 1)
        if (!vf_lookup_find(&l->ids, ever->items + at, error) && error->status == VF_OK)
            vf_copy_remove_piece(l->copy, ever->items + at);
    return error->status == VF_OK;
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
