#include "prepare/names.h"

#include "audio/container.h"
#include "base/unicode.h"

#include <ctype.h>

enum { LONGEST_PART_BYTES = 72 };

// Letters, digits, and - between them. All else, which a shell or a list might mind, becomes _.
static void add_part(vf_id *id, const char *from, const char *end) {
    char *start = strchr(id->text, 0), *to = start;
    while (from < end && to - start < LONGEST_PART_BYTES) {
        int letter = vf_utf8_next(&from);
        bool is_kept = vf_is_alphanumeric(letter) || (letter == '-' && to > id->text);
        to += vf_utf8_encode(to, is_kept ? letter : '_');
    }
    *to = 0;
}

// Where its -p0001 or the like begins; null if it has none.
static char *piece_mark(vf_id *id) {
    char *dash = strrchr(id->text, '-');
    bool has_mark = dash && tolower((unsigned char)dash[1]) == 'p' && dash[2] &&
                    !dash[2 + strspn(dash + 2, "0123456789")];
    return has_mark ? dash : NULL;
}

static void add_name(vf_id *id, const vf_row *row) {
    const char *name = *row->id ? row->id : vf_path_name(row->path);
    add_part(id, name,
             !*row->id && vf_is_audio_name(name) ? vf_path_extension(name) : strchr(name, 0));
    if (!*row->id && isfinite(row->span.end))
        sprintf(strchr(id->text, 0), "_%07" PRId64, (int64_t)(1000 * row->span.start));
    if (!*id->text)
        *id->text = '_';
    char *dash = piece_mark(id);
    if (dash)
        *dash = '_'; // so that it is not a piece's
}

static bool claim(vf_used_ids *used, const vf_row *row, const vf_id *id, vf_error *error) {
    if (used->is_anothers(used->context, id->text, row->path))
        return false;
    vf_buffer folded = {0};
    bool is_new = vf_casefold(&folded, id->text, error) &&
                  vf_disk_map_add_new(&used->taken, folded.items, error);
    vf_free(folded.items);
    return is_new;
}

bool vf_name_source(vf_used_ids *used, const vf_row *row, vf_id *id, vf_error *error) {
    *id = (vf_id){0};
    add_name(id, row);
    if (claim(used, row, id, error))
        return true;
    const char *end = vf_path_name(row->path), *folder = end - (end > row->path);
    while (folder > row->path && !vf_is_separator(folder[-1]))
        folder--;
    *id = (vf_id){0};
    add_part(id, folder, end);
    add_name(id, row);
    // Then numbers, and soon one that is sure to be free: thousands of folders may hold wavs/1.wav.
    char *tail = strchr(id->text, 0);
    for (int64_t number = 2; !claim(used, row, id, error) && error->status == VF_OK;
         number = number < 10 ? number + 1 : vf_max(number + 1, used->taken.count))
        sprintf(tail, "_%" PRId64, number);
    return error->status == VF_OK;
}

vf_id vf_name_piece(const char *source, int number) {
    vf_id id;
    snprintf(id.text, sizeof id.text, "%.180s-p%04d", source, number);
    return id;
}

vf_id vf_source_of_piece(const char *id) {
    vf_id source;
    snprintf(source.text, sizeof source.text, "%s", id);
    char *dash = piece_mark(&source);
    if (dash)
        *dash = 0;
    return source;
}

const char *vf_next_id(const vf_buffer *ids, const char *id) {
    int64_t at = id ? strchr(id, 0) + 1 - ids->items : 0;
    return at < ids->count ? ids->items + at : NULL;
}

bool vf_is_id(const char *text) {
    return *text && !strpbrk(text, "." VF_SEPARATORS) && strlen(text) < VF_ID_BYTES;
}
