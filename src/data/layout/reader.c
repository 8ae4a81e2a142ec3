#include "data/layout/reader.h"

#include "audio/container.h"
#include "base/random.h"
#include "base/strings.h"
#include "os/path.h"

#include <ctype.h>

enum { DEEPEST_FOLDER = 32 };

void vf_reader_close(vf_reader *r) {
    vf_disk_map_free(&r->seen);
    vf_disk_map_free(&r->audio_folders);
    VF_FREE_ALL(r->folder_names.items, r->folder.items, r->key.items);
}

bool vf_is_first_visit(vf_disk_map *visited, const char *folder, vf_error *error) {
    char identity[24];
    snprintf(identity, sizeof identity, "%" PRIx64, vf_path_identity(folder));
    return vf_disk_map_add_new(visited, identity, error);
}

// The same for all spellings of a path, but not for links to one file under other names.
static const char *key_of(vf_reader *r, const char *path, double start) {
    const char *name = vf_path_name(path);
    int length = (int)(name - path);
    if (!r->folder.items || length != r->folder.count ||
        strncmp(path, r->folder.items, (size_t)length) != 0) {
        r->folder.count = 0;
        if (!vf_buffer_add(&r->folder, path, length, r->error))
            return NULL;
        const char *folder = length ? r->folder.items : ".";
        r->folder_identity = vf_path_identity(folder);
        if (vf_is_first_visit(&r->audio_folders, folder, r->error) &&
            !vf_buffer_add(&r->folder_names, folder, (int64_t)strlen(folder) + 1, r->error))
            return NULL;
    }
    r->key.count = 0;
    bool ok = vf_buffer_format(&r->key, r->error, "%" PRIx64 "/%" PRId64 "/%s", r->folder_identity,
                               (int64_t)(1e6 * start), name);
    return ok ? r->key.items : NULL;
}

static bool pass_on(vf_reader *r, vf_row row) {
    row.speaker = row.speaker && *row.speaker ? row.speaker : r->speaker;
    const char **strings[] = {&row.speaker, &row.text,      &row.no_text,
                              &row.id,      &row.subtitles, &row.language};
    for (int i = 0; i < VF_COUNT(strings); i++)
        *strings[i] = *strings[i] ? *strings[i] : "";
    row.version = row.version ? row.version : vf_stamp_of(row.path).version;
    row.span = row.span.end ? row.span : VF_WHOLE;
    row.role = r->role;
    r->has_slices |= isfinite(row.span.end);
    return r->listing->take(r->listing->context, &row, r->error);
}

bool vf_reader_take(vf_reader *r, vf_row row) {
    const char *key = key_of(r, row.path, row.span.start);
    if (key && vf_disk_map_add_new(&r->seen, key, r->error)) {
        r->key_sum += vf_hash(key);
        return pass_on(r, row);
    }
    return r->error->status == VF_OK &&
           VF_SKIP(r, row.origin,
                   "%s%s is repeated, and its first row is used. Remove one of them.",
                   row.span.start > 0 ? "this slice of " : "", row.path);
}

typedef struct {
    vf_reader *reader;
    char *reason;
} unlisted;

static bool take_if_unlisted(void *context, vf_entry entry, vf_error *error) {
    const unlisted *u = context;
    if (entry.is_folder || !vf_is_audio_name(entry.name))
        return true;
    const char *key = key_of(u->reader, entry.path, 0);
    if (!key || !vf_disk_map_add_new(&u->reader->seen, key, error))
        return error->status == VF_OK;
    return pass_on(u->reader, (vf_row){entry.path, .no_text = u->reason, .origin = {entry.path}});
}

static bool take_unlisted(vf_reader *r, const char *list, vf_buffer folders) {
    unlisted u = {r, vf_format(r->error, "it is not in %s, so it has no text. Add a line for it",
                               vf_path_name(list))};

    r->role = VF_TRAINING;
    r->speaker = NULL;
    bool ok = u.reason != NULL;
    for (int at = 0; ok && at < folders.count; at += (int)strlen(folders.items + at) + 1)
        ok = vf_folder_visit_in_order(folders.items + at, take_if_unlisted, &u, r->error);
    vf_free(u.reason);
    return ok;
}

static bool subtract_key(void *reader, vf_entry entry, vf_error *error) {
    vf_reader *r = reader;
    const char *key = vf_is_audio_name(entry.name) ? key_of(r, entry.path, 0) : NULL;
    r->key_sum -= key ? vf_hash(key) : 0;
    return error->status == VF_OK;
}

static bool count_if_unlisted(void *reader, vf_entry entry, vf_error *error) {
    vf_reader *r = reader;
    const char *key = vf_is_audio_name(entry.name) ? key_of(r, entry.path, 0) : NULL;
    vf_count_repair(r, VF_UNLISTED, key && !vf_disk_map_find(&r->seen, key, error));
    return error->status == VF_OK;
}

bool vf_reader_find_unlisted(vf_reader *r, const char *list) {
    vf_buffer folders = r->folder_names; // as they are before the walks add theirs
    r->folder_names = (vf_buffer){0};
    // Usually there is none, which a sum shows much sooner than a search for each file.
    bool ok = r->has_slices ||
              (vf_reader_walk(r, r->root, false, subtract_key, r) &&
               (!r->key_sum || ((!list || take_unlisted(r, list, folders)) &&
                                vf_reader_walk(r, r->root, false, count_if_unlisted, r))));
    vf_free(folders.items);
    return ok;
}

bool vf_parse_seconds(const char *text, double *seconds) {
    char number[64];
    if (snprintf(number, sizeof number, "%s", text) >= (int)sizeof number)
        return false;
    char *comma = strchr(number, ',');
    if (comma)
        *comma = '.';
    const char *rest = vf_parse_decimal(number, seconds);
    int64_t exponent = 0;
    if (!rest ||
        (*rest && !(tolower((unsigned char)*rest) == 'e' && vf_parse_integer(rest + 1, &exponent))))
        return false;
    *seconds *= pow(10, (double)exponent);
    return *seconds <= 2.0 * VF_MAX_AUDIO_SECONDS;
}

bool vf_reader_parse_seconds(const vf_reader *r, const char *text, double *seconds) {
    bool ok = vf_parse_seconds(text, seconds);
    vf_count_repair(r, VF_DECIMAL_COMMAS, ok && strchr(text, ','));
    return ok;
}

typedef struct walk {
    vf_reader *reader;
    bool in_order;
    vf_entry_visitor *visit;
    void *context;
    const char *root;
    vf_disk_map *visited;

    // Of the folder in hand.
    const struct walk *parent;
    uint64_t identity;
    int depth;
    bool has_folders, has_audio;
} walk;

static bool is_inside(const walk *w, uint64_t identity) {
    return w && (w->identity == identity || is_inside(w->parent, identity));
}

static bool note_entry(void *context, vf_entry entry, vf_error *error) {
    (void)error;
    walk *w = context;
    w->has_audio |= !entry.is_folder && vf_is_audio_name(entry.name);
    return !w->has_audio;
}

static bool walk_file(void *context, vf_entry entry, vf_error *error) {
    (void)error; // it is only for a folder's own faults
    walk *w = context;
    w->has_folders |= entry.is_folder;
    return entry.is_folder || w->visit(w->context, entry, w->reader->error);
}

// Speakers who read the same texts may share a folder of them, so those count by every path.
static bool walk_again(walk *w, const char *folder, vf_error *error) {
    if (!vf_folder_visit(folder, note_entry, w, error))
        return w->has_audio;
    return (w->in_order ? vf_folder_visit_in_order : vf_folder_visit)(folder, walk_file, w, error);
}

static bool is_below_root(const walk *w, const char *folder) {
    vf_error *error = w->reader->error;
    char *root = vf_path_resolved(w->root, error), *own = vf_path_resolved(folder, error);
    bool is_below = root && own && vf_starts_with(own, root) && vf_is_separator(own[strlen(root)]);
    vf_free(root);
    vf_free(own);
    return is_below;
}

static bool walk_folder(walk *w, const char *folder, vf_error *error);

static bool walk_subfolder(void *context, vf_entry entry, vf_error *error) {
    (void)error;
    const walk *w = context;
    vf_reader *r = w->reader;
    if (!entry.is_folder || vf_has_entry(entry.path, VF_PREPARED_MARK, VF_PATH_FOLDER) ||
        vf_is_run_folder(entry.path))
        return true;
    walk inner = {r,       w->in_order, w->visit, w->context,
                  w->root, w->visited,  w,        .depth = w->depth + 1};
    vf_error fault = {0};
    if (inner.depth <= DEEPEST_FOLDER)
        walk_folder(&inner, entry.path, &fault);
    else if (!vf_is_link(entry.path) ||
             !is_below_root(w, entry.path)) // or its own path leads there
        vf_error_set(&fault, VF_BAD_INPUT, "it is over %d folders deep. Move its clips up.",
                     DEEPEST_FOLDER);
    if (r->error->status != VF_OK)
        return false;
    return fault.status == VF_OK || (!w->in_order && fault.status == VF_BAD_INPUT) ||
           vf_skip_for(r->listing->findings, (vf_origin){entry.path}, &fault, r->error);
}

static bool walk_entry(void *context, vf_entry entry, vf_error *error) {
    return (entry.is_folder ? walk_subfolder : walk_file)(context, entry, error);
}

// Folders go in order even where files do not, so that all walks give a folder the same path.
static bool walk_folder(walk *w, const char *folder, vf_error *error) {
    w->identity = vf_path_identity(folder);
    if (!vf_is_first_visit(w->visited, folder, w->reader->error))
        return w->reader->error->status == VF_OK &&
               (is_inside(w->parent, w->identity) || walk_again(w, folder, error));
    if (w->in_order)
        return vf_folder_visit_in_order(folder, walk_entry, w, error);
    return vf_folder_visit(folder, walk_file, w, error) &&
           (!w->has_folders || vf_folder_visit_in_order(folder, walk_subfolder, w, error));
}

bool vf_reader_walk(vf_reader *r, const char *folder, bool in_order, vf_entry_visitor *visit,
                    void *context) {
    vf_disk_map visited = {0};
    bool ok = walk_folder(&(walk){r, in_order, visit, context, folder, &visited}, folder, r->error);
    vf_disk_map_free(&visited);
    return ok;
}

static bool note_training(void *found, vf_entry entry, vf_error *error) {
    (void)error;
    vf_clip_role role = VF_TEST;
    *(bool *)found |=
        entry.is_folder && vf_names_split(entry.name, &role, NULL) && role == VF_TRAINING;
    return true;
}

bool vf_holds_splits(const char *folder) {
    bool found = false;
    vf_folder_visit(folder, note_training, &found, &(vf_error){0});
    return found;
}
