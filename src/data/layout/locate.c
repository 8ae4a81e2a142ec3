#include "data/layout/locate.h"

#include "audio/container.h"
#include "base/unicode.h"
#include "base/words.h"

#include <stdio.h>
#include <string.h>

static bool add_place(vf_locator *l, const char *folder, const char *inner) {
    vf_error *error = l->reader->error;
    char *place = vf_format(error, "%s%s%s", folder, vf_ends_with(folder, "/") ? "" : "/", inner);
    if (place && vf_path_kind_of(place) == VF_PATH_FOLDER && VF_PUSH(l->places, error, place))
        return true;
    vf_free(place);
    return error->status == VF_OK;
}

bool vf_locator_open(vf_locator *l, vf_reader *reader, const char *list) {
    static const char *const usual[] = {"wavs/", "wav/", "audio/", "clips/"};
    *l = (vf_locator){reader};
    if (reader->listing->hints.audio_folder)
        return add_place(l, reader->listing->hints.audio_folder, "");
    char *folder = vf_path_parent(list, reader->error);
    bool ok = folder && add_place(l, folder, "");
    const char *bases[] = {folder, ok && !vf_same_file(folder, reader->root) ? reader->root : NULL};
    ok = ok && (!bases[1] || add_place(l, bases[1], ""));
    l->place_for_ids = l->places.count;
    for (int base = 0; base < VF_COUNT(bases) && bases[base]; base++)
        for (int i = 0; i < VF_COUNT(usual); i++)
            ok = ok && add_place(l, bases[base], usual[i]);
    vf_free(folder);
    return ok;
}

void vf_locator_close(vf_locator *l) {
    for (int i = 0; i < l->places.count; i++)
        vf_free(l->places.items[i]);
    vf_lookup_free(&l->claims);
    vf_lookup_free(&l->catalog);
    void *parts[] = {l->places.items, l->path.items, l->written.items, l->folded.items,
                     l->key.items};
    for (int i = 0; i < VF_COUNT(parts); i++)
        vf_free(parts[i]);
}

// An id has no ending, so it may have any. A file may also have none, or an odd one.
static bool is_found_in(vf_locator *l, const char *place, const char *written) {
    static const char *const endings[] = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ""};
    for (int i = vf_is_audio_name(written) ? VF_COUNT(endings) - 1 : 0; i < VF_COUNT(endings);
         i++) {
        l->path.count = 0;
        if (!vf_buffer_format(&l->path, l->reader->error, "%s%s%s", place, written, endings[i]))
            return false;
        l->version = vf_stamp_of(l->path.items).version;
        if (l->version)
            return true;
    }
    return false;
}

static bool names_features(const char *written) {
    return vf_ends_with(written, ".npy") || vf_ends_with(written, ".pt");
}

static bool is_in_a_place(vf_locator *l, const char *written) {
    int first = strchr(written, '/') ? 0 : l->place_for_ids;
    for (int i = 0; *written != '/' && i < l->places.count; i++)
        if (is_found_in(l, l->places.items[(first + i) % l->places.count], written))
            return true;
    return false;
}

// The originals' trainers take a path from the working directory.
static bool is_there(vf_locator *l, const char *written) {
    return strchr(written, '/') && is_found_in(l, "", written);
}

const char *vf_locate_as_written(vf_locator *l, const char *written) {
    bool found = *written && !names_features(written) &&
                 (is_in_a_place(l, written) ||
                  (!l->reader->listing->hints.audio_folder && is_there(l, written)));
    return found ? l->path.items : NULL;
}

// A path in one letter case, with forward slashes and without its ending.
static char *plain_form(vf_buffer *room, const char *path, vf_error *error) {
    char *plain = vf_fold(room, path, error);
    for (char *c = plain; c && *c; c++)
        *c = *c == '\\' ? '/' : *c;
    if (plain && (vf_is_audio_name(plain) || names_features(plain)))
        *strrchr(plain, '.') = 0;
    return plain;
}

// The last so many names of a path, or all that it has.
static const char *tail_of(const char *path, int names) {
    const char *start = strchr(path, 0);
    while (start > path && (start[-1] != '/' || --names))
        start--;
    return start;
}

bool vf_locator_claim(vf_locator *l, const char *written) {
    if (!strpbrk(written, "/\\"))
        return true;
    const char *plain = plain_form(&l->written, written, l->reader->error);
    return plain && vf_lookup_add(&l->claims, tail_of(plain, 2), "", l->reader->error);
}

// "NAME/" stands for a folder of audio.
static const char *folder_key(vf_locator *l, const char *plain) {
    const char *tail = tail_of(plain, 2);
    l->key.count = 0;
    return vf_buffer_add(&l->key, tail, tail_of(plain, 1) - tail, l->reader->error) ? l->key.items
                                                                                    : NULL;
}

static bool add_to_catalog(void *context, vf_entry entry, vf_error *error) {
    vf_locator *l = context;
    if (!vf_is_audio_name(entry.name))
        return true;
    const char *plain = plain_form(&l->folded, entry.path, error);
    const char *folder = plain ? folder_key(l, plain) : NULL;
    return folder && vf_lookup_add(&l->catalog, tail_of(plain, 1), entry.path, error) &&
           (vf_lookup_add_new(&l->catalog, folder, error) || error->status == VF_OK);
}

// Two points for each name that the paths share at their ends, and one for the same ending.
static int likeness(const char *written, const char *plain, const char *path, const char *other) {
    int names = 1;
    while (tail_of(plain, names) != plain &&
           strcmp(tail_of(plain, names + 1), tail_of(other, names + 1)) == 0)
        names++;
    return 2 * names +
           vf_ends_with(path, *vf_path_ending(written) ? vf_path_ending(written) : ".wav");
}

// When only the file's name matches, spk1/001.wav must not be given spk2/001.wav.
static bool is_anothers(vf_locator *l, const char *plain) {
    vf_error *error = l->reader->error;
    const char *other = plain_form(&l->folded, l->path.items, error),
               *folder = folder_key(l, plain);
    return other && folder && *folder && strcmp(tail_of(plain, 2), tail_of(other, 2)) != 0 &&
           (vf_lookup_find(&l->claims, tail_of(other, 2), error) ||
            vf_lookup_find(&l->catalog, folder, error));
}

// How many files end most like `written`. One of them is left in `l->path`.
static int match_tail(vf_locator *l, const char *written) {
    vf_error *error = l->reader->error;
    const char *plain = plain_form(&l->written, written, error);
    const char *name = plain ? tail_of(plain, 1) : "";
    int best = 0, matches = 0;
    for (const char *path = *name ? vf_lookup_find(&l->catalog, name, error) : NULL; path;
         path = vf_lookup_find_older(&l->catalog, name, error)) {
        const char *other = plain_form(&l->folded, path, error);
        int score = other ? likeness(written, plain, path, other) : 0;
        matches = score > best ? 1 : matches + (score == best);
        if (score > best && vf_buffer_set(&l->path, path, error))
            best = score;
    }
    return matches == 1 && is_anothers(l, plain) ? 0 : matches;
}

static const char *repaired(vf_locator *l) {
    vf_count_repair(l->reader, VF_PATHS, 1);
    return l->path.items;
}

const char *vf_locate(vf_locator *l, const char *written) {
    vf_reader *r = l->reader;
    const char *folder = r->listing->hints.audio_folder ? r->listing->hints.audio_folder : r->root;
    if (vf_locate_as_written(l, written))
        return l->path.items;
    char *forward = vf_buffer_set(&l->written, written, r->error);
    for (char *c = forward; c && (c = strchr(c, '\\'));)
        *c = '/';
    if (forward && strcmp(forward, written) != 0 && vf_locate_as_written(l, forward))
        return repaired(l);
    l->is_catalogued = l->is_catalogued || vf_reader_walk(r, folder, false, add_to_catalog, l);
    int matches = match_tail(l, written);
    if (r->error->status != VF_OK)
        return NULL;
    if (matches == 1) {
        l->version = vf_stamp_of(l->path.items).version;
        return repaired(l);
    }
    if (!matches && !names_features(written) && is_there(l, written))
        return l->path.items;
    if (matches)
        snprintf(l->reason, sizeof l->reason,
                 "\"%.200s\" could be any of %d files under %s. Write more of its path, or give "
                 "--audio-dir.",
                 written, matches, folder);
    else
        snprintf(l->reason, sizeof l->reason,
                 "no audio file for \"%.200s\" under %s%s. Restore the file, remove the line, or "
                 "give --audio-dir.",
                 written, folder, names_features(written) ? ", and features will not do" : "");
    return NULL;
}
