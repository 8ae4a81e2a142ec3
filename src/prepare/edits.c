#include "prepare/edits.h"

#include "base/strings.h"
#include "base/unicode.h"
#include "formats/lines.h"
#include "prepare/names.h"

// Takes a line that has been divided at its first separator. `rest` is null if it has none.
typedef bool line_taker(vf_edits *e, const char *id, char *rest);

static bool fail_as_reshaped(const vf_edits *e, const char *id) {
    return VF_FAIL(e->error, VF_BAD_INPUT,
                   "%s/" VF_COPY_LIST " has been edited, and its row \"%.100s\" is no longer %s of "
                   "a clip in wavs/. Repair it, choose another --out, or give --force to replace "
                   "every edit.",
                   e->copy->path, id, e->has_speakers ? "ID|speaker|text" : "ID|text");
}

static bool take_row(vf_edits *e, const char *id, char *rest) {
    if (!rest || !vf_is_id(id) || (e->has_speakers && !strchr(rest, '|')))
        return fail_as_reshaped(e, id);
    return vf_disk_map_add(&e->rows, id, rest, e->error) &&
           vf_buffer_add(&e->ids, id, (int64_t)strlen(id) + 1, e->error);
}

static bool take_source(vf_edits *e, const char *id, char *rest) {
    if (!rest || !vf_disk_map_add(&e->sources, id, rest, e->error))
        return !rest;
    const char *path = vf_strsep(&rest, "\t");
    return !*path || vf_disk_map_add(&e->owners, vf_source_of_piece(id).text, path, e->error);
}

static bool take_split(vf_edits *e, const char *id, char *rest) {
    return !rest || vf_disk_map_add(&e->splits, id, rest, e->error);
}

static bool take_language(vf_edits *e, const char *id, char *rest) {
    return !rest || vf_disk_map_add(&e->languages, id, rest, e->error);
}

static bool read_list(vf_edits *e, const char *name, const char *separator, line_taker *take) {
    if (!vf_has_entry(e->copy->path, name, VF_PATH_FILE))
        return true;
    vf_path path = vf_path_in(e->copy->path, "%s", name);
    vf_lines lines = {0};
    bool ok = vf_lines_open(&lines, path.text, NULL, e->error);
    for (char *rest = NULL; ok && (rest = vf_lines_next(&lines, e->error));) {
        const char *id = vf_strsep(&rest, separator);
        ok = (!*id && !rest) || take(e, id, rest);
    }
    vf_lines_close(&lines);
    return e->error->status == VF_OK;
}

bool vf_edits_read(vf_edits *e, vf_copy *copy, vf_error *error) {
    vf_edits_free(e);
    *e = (vf_edits){copy, error};
    if (copy->force)
        return true;
    e->has_list = vf_has_entry(copy->path, VF_COPY_LIST, VF_PATH_FILE);
    e->has_speakers =
        e->has_list && json_integer_value(json_object_get(copy->record, "fields")) == 3;
    return read_list(e, VF_COPY_LIST, "|", take_row) &&
           read_list(e, VF_COPY_SOURCES, "\t", take_source) &&
           read_list(e, VF_COPY_SPLITS, "\t", take_split) &&
           read_list(e, VF_COPY_LANGUAGES, "\t", take_language);
}

void vf_edits_free(vf_edits *e) {
    vf_disk_map_free(&e->rows);
    vf_disk_map_free(&e->sources);
    vf_disk_map_free(&e->splits);
    vf_disk_map_free(&e->languages);
    vf_disk_map_free(&e->owners);
    VF_FREE_ALL(e->ids.items, e->row_scratch.items, e->source_scratch.items);
    *e = (vf_edits){0};
}

// A bar in a new text may be another column, and a row that was never ours may be a header.
bool vf_edits_check_form(vf_edits *e) {
    for (const char *id = NULL; (id = vf_next_id(&e->ids, id));) {
        vf_old_row row = vf_old_row_of(e, id);
        bool is_stranger =
            !*row.source && *row.piece.text && !vf_stamp_of(vf_clip_path(e->copy, id).text).version;
        if (row.has_new_text && (strchr(row.piece.text, '|') || is_stranger))
            return fail_as_reshaped(e, id);
    }
    return e->error->status == VF_OK;
}

// Whether `path` ends in the names of `tail`, whatever the format of either recording.
static bool ends_alike(const char *path, const char *tail) {
    for (size_t dots = 0; (dots = strspn(tail, ".")) && dots <= 2 && vf_is_separator(tail[dots]);)
        tail += dots + 1;
    size_t bytes = (size_t)(vf_path_extension(path) - path);
    size_t tail_bytes = (size_t)(vf_path_extension(tail) - tail);
    if (tail_bytes > bytes)
        return false;
    const char *start = path + (bytes - tail_bytes);
    return strncmp(start, tail, tail_bytes) == 0 && (start == path || vf_is_separator(start[-1]));
}

// The list has a path as it was given then, perhaps from another working directory.
bool vf_id_is_anothers(void *edits, const char *id, const char *source) {
    vf_edits *e = edits;
    const char *owner = vf_disk_map_find(&e->owners, id, e->error);
    if (!owner || vf_same_file(owner, source))
        return false;
    char *resolved = vf_path_resolved(source, e->error);
    vf_buffer escaped = {0};
    bool is = resolved && vf_add_escaped(&escaped, source, e->error) &&
              !ends_alike(escaped.items, owner) && !ends_alike(resolved, owner);
    vf_free(resolved);
    vf_free(escaped.items);
    return is;
}

static char *copy_of_entry(vf_edits *e, vf_disk_map *map, const char *id, vf_buffer *scratch) {
    const char *entry = vf_disk_map_find(map, id, e->error);
    return entry ? vf_buffer_set(scratch, entry, e->error) : NULL;
}

static void parse_source(vf_old_row *row, char *line) {
    row->source = vf_strsep(&line, "\t");
    const char *rest = line ? vf_parse_decimal(line, &row->piece.span.start) : NULL;
    if (rest && *rest)
        vf_parse_decimal(rest + 1, &row->piece.span.end);
}

// The list has _ for a bar in a speaker's name.
static bool is_listed_as(const char *speaker, const char *listed) {
    while (*speaker && *listed == (*speaker == '|' ? '_' : *speaker))
        speaker++, listed++;
    return !*speaker && !*listed;
}

static void find_changes(vf_edits *e, vf_old_row *row) {
    vf_journal *journal = &e->copy->journal;
    row->has_new_text = !vf_journal_has_transcribed(journal, row->piece.text, e->error);
    row->has_new_speaker = e->has_speakers;
    for (vf_prepared_piece p = {0}; vf_journal_recall(journal, row->piece.id, &p, e->error);) {
        row->has_new_text &= strcmp(p.text, row->piece.text) != 0;
        row->has_new_speaker &= !is_listed_as(p.speaker, row->piece.speaker);
    }
}

vf_old_row vf_old_row_of(vf_edits *e, const char *id) {
    char *source = copy_of_entry(e, &e->sources, id, &e->source_scratch);
    char *line = copy_of_entry(e, &e->rows, id, &e->row_scratch);
    const char *split = vf_disk_map_find(&e->splits, id, e->error);
    const char *language = vf_disk_map_find(&e->languages, id, e->error);
    vf_old_row row = {.is_listed = line != NULL,
                      .is_deleted = e->has_list && source && !line,
                      .source = "",
                      .language = language ? language : "",
                      .role = split ? vf_role_named(split) : VF_TRAINING,
                      .piece = {id, "", "", ""}};
    if (line) {
        row.piece.speaker = e->has_speakers ? vf_strsep(&line, "|") : "";
        row.piece.text = line;
        find_changes(e, &row);
    }
    vf_prepared_piece newest = {0};
    if (vf_journal_recall(&e->copy->journal, id, &newest, e->error)) {
        row.piece.span = newest.span;
        row.piece.text = line ? line : newest.text;
        row.piece.speaker = line && e->has_speakers ? row.piece.speaker : newest.speaker;
    }
    if (source)
        parse_source(&row, source);
    return row;
}

// Clips are not synced, so a power cut may leave one empty, blank, or shorter than its header says.
static bool is_unfinished(const char *path) {
    vf_error ignored = {0};
    vf_file file;
    struct {
        char name[4];
        uint32_t bytes;
    } riff = {0};
    if (vf_file_open(&file, path, &ignored))
        vf_file_read(&file, 0, &riff, vf_min(file.bytes, sizeof riff), &ignored);
    bool is_cut = memcmp(riff.name, "RIFF", sizeof riff.name) == 0 && riff.bytes <= INT32_MAX / 2 &&
                  riff.bytes > file.bytes - (int64_t)sizeof riff;
    bool is = file.path ? is_cut || (!riff.name[0] && !riff.bytes)
                        : vf_path_kind_of(path) == VF_PATH_ABSENT;
    vf_file_close(&file);
    return is;
}

bool vf_clip_is_edited(vf_edits *e, const char *id) {
    vf_path path = vf_clip_path(e->copy, id);
    if (e->copy->force || is_unfinished(path.text))
        return false;
    uint64_t version = vf_stamp_of(path.text).version;
    uint32_t checksum = vf_checksum_of_file(path.text);
    for (vf_prepared_piece p = {0}; vf_journal_recall(&e->copy->journal, id, &p, e->error);)
        if (p.checksum ? p.checksum == checksum : p.version == version)
            return false;
    return true;
}

bool vf_piece_is_in_place(vf_edits *e, const vf_prepared_piece *piece) {
    vf_path path = vf_clip_path(e->copy, piece->id);
    if (piece->version && piece->version == vf_stamp_of(path.text).version)
        return true;
    if (vf_old_row_of(e, piece->id).is_deleted)
        return true;
    // Without a checksum, only making it again shows whether it was edited or merely copied.
    return piece->checksum &&
           (piece->checksum == vf_checksum_of_file(path.text) || vf_clip_is_edited(e, piece->id));
}

static bool is_same_audio_as_before(vf_edits *e, const vf_prepared_piece *piece) {
    for (vf_prepared_piece p = {0};
         vf_journal_recall(&e->copy->journal, piece->id, &p, e->error);) {
        if (p.checksum)
            return p.checksum == piece->checksum;
        if (p.version)
            return fabs(p.span.start - piece->span.start) + fabs(p.span.end - piece->span.end) <
                   1e-5;
    }
    return false;
}

// The journal hears of it first, or after a kill it would pass for an edit.
static bool commit(vf_edits *e, vf_file *draft, const vf_prepared_piece *piece) {
    return vf_journal_note(&e->copy->journal, "-", *piece, e->error) &&
           vf_file_commit_unsynced(draft, e->error);
}

bool vf_place_piece(vf_edits *e, vf_file *draft, vf_prepared_piece *piece) {
    uint32_t there = vf_checksum_of_file(draft->path);
    piece->version = vf_stamp_of(draft->draft).version;
    piece->checksum = vf_checksum_of_file(draft->draft);
    if (!there || there == piece->checksum)
        return commit(e, draft, piece);
    bool is_edited = vf_clip_is_edited(e, piece->id);
    if ((is_edited || vf_old_row_of(e, piece->id).has_new_text) &&
        !is_same_audio_as_before(e, piece)) {
        piece->version = piece->checksum = 0;
        return e->error->status == VF_OK;
    }
    return is_edited || commit(e, draft, piece);
}
