#include "data/mels/names.h"

#include "base/random.h"
#include "base/strings.h"

enum { LAST = VF_MEL_NAME_FORMS - 1, KEPT_BYTES = VF_MEL_NAME_BYTES - 24 };

#define SHARED "shared" // the owner of a name that several clips claim

static char *plain_name(const vf_row *row, vf_error *error) {
    const char *name = vf_path_name(row->path);
    int stem = (int)(vf_path_extension(name) - name);
    if (!vf_is_slice(row))
        return vf_format(error, "%.*s", stem, name);
    return *row->id ? vf_format(error, "%s", row->id)
                    : vf_format(error, "%.*s_%07lld", stem, name, llround(1e3 * row->span.start));
}

static uint64_t identity_of(const char *folder, const vf_row *row) {
    uint64_t file = vf_random(vf_hash(folder), vf_hash(vf_path_name(row->path)));
    uint64_t start = vf_random(file, (uint64_t)llround(1e6 * row->span.start));
    return vf_random(start, isfinite(row->span.end) ? (uint64_t)llround(1e6 * row->span.end) : 0);
}

// A name stays inside its folder, and is not hidden there.
static void make_safe(char *name) {
    for (char *letter = name; *letter; letter++)
        if (strchr(VF_FORBIDDEN_IN_NAMES, *letter) || (*letter == '.' && letter == name))
            *letter = '_';
}

// For a/b/c/x.wav: x, c_x, b_c_x, a_b_c_x, and x_ with its identity in hexadecimal.
static void write_forms(vf_mel_names *names, const char *folder, const char *plain,
                        uint64_t identity) {
    const char *start = strchr(folder, 0);
    for (int form = 0; form < LAST; form++) {
        char *name = names->forms[form];
        if (snprintf(name, VF_MEL_NAME_BYTES, "%s%s%s", start + vf_is_separator(*start),
                     form ? VF_SEPARATOR : "", plain) >= VF_MEL_NAME_BYTES)
            *name = 0;
        while (start > folder && !vf_is_separator(*--start))
            continue;
    }
    int kept = (int)vf_strnlen(plain, KEPT_BYTES);
    while (kept && (plain[kept] & 0xC0) == 0x80) // within a character
        kept--;
    snprintf(names->forms[LAST], VF_MEL_NAME_BYTES, "%.*s_%016" PRIx64, kept, plain, identity);
    for (int form = 0; form <= LAST; form++)
        make_safe(names->forms[form]);
}

bool vf_name_mel(vf_disk_map *claims, const vf_row *row, vf_mel_names *names, vf_error *error) {
    char *plain = plain_name(row, error), *parent = vf_path_parent(row->path, error);
    char *folder = plain && parent ? vf_path_resolved(parent, error) : NULL;
    *names = (vf_mel_names){0};
    if (folder)
        write_forms(names, folder, plain, identity_of(folder, row));
    for (int form = 0; claims && form < LAST; form++) {
        const char *owner = vf_disk_map_find(claims, names->forms[form], error);
        if (owner && strcmp(owner, names->forms[LAST]) != 0)
            *names->forms[form] = 0;
    }
    VF_FREE_ALL(plain, parent, folder);
    return error->status == VF_OK;
}

// A clip is known by its last form, so one that is listed twice is no rival of itself.
static bool claim(vf_disk_map *claims, const vf_mel_names *names, vf_error *error) {
    for (int form = 0; form < LAST && error->status == VF_OK; form++) {
        const char *name = names->forms[form], *owner = vf_disk_map_find(claims, name, error);
        if (!owner)
            vf_disk_map_add(claims, name, names->forms[LAST], error);
        else if (strcmp(owner, names->forms[LAST]) != 0 && strcmp(owner, SHARED) != 0)
            vf_disk_map_add(claims, name, SHARED, error);
    }
    return error->status == VF_OK;
}

bool vf_claim_mel_names(vf_disk_map *claims, const vf_dataset *listed, vf_error *error) {
    vf_buffer scratch = {0};
    vf_row row;
    vf_mel_names names;
    bool ok = true;
    for (int clip = 0; ok && clip < listed->clips.count; clip++)
        ok = vf_dataset_row(listed, clip, &row, &scratch, error) &&
             vf_name_mel(NULL, &row, &names, error) && claim(claims, &names, error);
    vf_free(scratch.items);
    return ok;
}

const char *vf_plainest_mel_name(const vf_mel_names *names) {
    int form = 0;
    while (form < LAST && !*names->forms[form])
        form++;
    return names->forms[form];
}
