#include "data/mels/folder.h"

#include "base/strings.h"
#include "formats/npy.h"
#include "os/folder.h"

#define INFIX "-mel-"

enum { MAX_VOTERS = 31 };

static void vote(vf_mel_folder *f, const char *path) {
    vf_npy npy;
    if (vf_npy_open(&npy, path, &(vf_error){0}) &&
        (npy.rows == f->bands) != (npy.columns == f->bands)) {
        f->voters++;
        f->frames_first_voters += npy.columns == f->bands;
    }
    vf_file_close(&npy.file);
}

static bool note_entry(void *folder, vf_entry entry, vf_error *error) {
    vf_mel_folder *f = folder;
    if (entry.is_folder || !vf_ends_with(entry.name, ".npy"))
        return true;
    if (f->voters < MAX_VOTERS)
        vote(f, entry.path);
    for (const char *infix = entry.name; (infix = strstr(infix, INFIX)); infix++)
        if (!vf_disk_map_add(&f->prefixed, infix + strlen(INFIX), entry.name, error))
            return false;
    return f->example.count || vf_buffer_set(&f->example, entry.name, error);
}

static bool visit(vf_mel_folder *f, const char *path, const char *within, vf_error *error) {
    vf_free(f->path);
    f->path = vf_format(error, "%s%s", path, within);
    return f->path && (vf_path_kind_of(f->path) != VF_PATH_FOLDER ||
                       vf_folder_visit_in_order(f->path, note_entry, f, error));
}

bool vf_mel_folder_open(vf_mel_folder *f, const char *path, int bands, vf_error *error) {
    *f = (vf_mel_folder){.bands = bands};
    if (!visit(f, path, "", error))
        return false;
    if (!f->example.count && !visit(f, path, VF_SEPARATOR "mel", error))
        return false;
    return f->example.count ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "--mels %s is not a folder with .npy files. Give one that has a mel for each "
                   "clip, as `voicefit mels` writes.",
                   path);
}

void vf_mel_folder_close(vf_mel_folder *f) {
    vf_free(f->path);
    vf_disk_map_free(&f->prefixed);
    vf_free(f->example.items);
    *f = (vf_mel_folder){0};
}

// Null unless the file exists.
static char *path_to(const vf_mel_folder *f, const char *speaker, const char *name,
                     vf_error *error) {
    char *path = vf_format(error, "%s" VF_SEPARATOR "%s%s%s.npy", f->path, speaker,
                           *speaker ? INFIX : "", name);
    if (path && vf_path_kind_of(path) == VF_PATH_FILE)
        return path;
    vf_free(path);
    return NULL;
}

// FastSpeech 2 names a speaker after the folder that the audio is in.
static char *speakers_file(const vf_mel_folder *f, const vf_row *row, vf_error *error) {
    vf_mel_names names;
    char *parent = vf_path_parent(row->path, error), *path = NULL;
    if (parent && vf_name_mel(NULL, row, &names, error)) {
        const char *speakers[] = {row->speaker, vf_path_name(parent)};
        for (int i = 0; !path && i < VF_COUNT(speakers); i++)
            if (*speakers[i] && !strpbrk(speakers[i], VF_SEPARATORS))
                path = path_to(f, speakers[i], names.forms[0], error);
    }
    vf_free(parent);
    return path;
}

static char *any_speakers_file(vf_mel_folder *f, const vf_row *row, const char *name,
                               vf_error *error) {
    char *key = vf_format(error, "%s.npy", name);
    const char *match = key ? vf_disk_map_find(&f->prefixed, key, error) : NULL;
    char *path = match ? vf_path_join(f->path, match, error) : NULL;
    const char *rival = path ? vf_disk_map_next(&f->prefixed, key, error) : NULL;
    if (rival)
        vf_error_set(error, VF_BAD_INPUT,
                     "%s and %s could both be the mel of %s. Rename the right one to %s.", path,
                     rival, row->path, key);
    vf_free(key);
    return path;
}

// The most particular name comes first, since the mels may have been made for a larger dataset.
bool vf_mel_folder_find(vf_mel_folder *f, const vf_row *row, const vf_mel_names *names, char **path,
                        bool *is_prefixed, vf_error *error) {
    *path = NULL;
    for (int form = VF_MEL_NAME_FORMS - 1; !*path && form >= 0; form--)
        if (*names->forms[form])
            *path = path_to(f, "", names->forms[form], error);
    *is_prefixed = !*path && f->prefixed.count;
    if (*is_prefixed && !(*path = speakers_file(f, row, error)) && *names->forms[0])
        *path = any_speakers_file(f, row, names->forms[0], error);
    return error->status == VF_OK;
}
