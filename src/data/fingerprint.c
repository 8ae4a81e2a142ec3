#include "data/fingerprint.h"

#include "base/random.h"

// Coarse enough that a clip keeps its length when it is resampled.
enum { TICKS_A_SECOND = 20 };

static uint64_t hash_of_row(const vf_row *row, bool is_read) {
    uint64_t hash = (uint64_t)llround(row->span.start * TICKS_A_SECOND);
    const char *extension = vf_path_extension(row->path);
    for (const char *name = vf_path_name(row->path); name < extension; name++)
        hash = vf_random(hash, (unsigned char)*name);
    return is_read ? vf_random_key(vf_random_key(hash, row->text), row->speaker) : hash;
}

static void add_to_sketch(vf_fingerprint *f, uint32_t hash) {
    int place = f->hashes;
    while (place > 0 && f->sketch[place - 1] > hash)
        place--;
    if (place == VF_SKETCH_HASHES || (place > 0 && f->sketch[place - 1] == hash))
        return;
    f->hashes = (int)vf_min(f->hashes + 1, VF_SKETCH_HASHES);
    memmove(f->sketch + place + 1, f->sketch + place,
            (size_t)(f->hashes - 1 - place) * sizeof *f->sketch);
    f->sketch[place] = hash;
}

static bool add_clip(vf_fingerprint *f, const vf_dataset *d, int clip, vf_buffer *scratch,
                     vf_error *error) {
    vf_row row;
    vf_sample_info info;
    if (!vf_dataset_row(d, clip, &row, scratch, error) || !vf_dataset_info(d, clip, &info, error))
        return false;
    int *ids = vf_dataset_ids(d, &info, error);
    if (!ids)
        return false;
    double seconds = d->clips.items[clip].seconds;
    uint64_t hash = hash_of_row(&row, info.id_count > 0);
    f->digest = (uint32_t)vf_random(vf_random(hash, f->digest), (uint64_t)(1e5 * seconds)) | 1;
    for (int i = 0; i < info.id_count; i++)
        hash = vf_random(hash, (uint64_t)ids[i]);
    add_to_sketch(f, (uint32_t)vf_random(hash, (uint64_t)llround(seconds * TICKS_A_SECOND)));
    vf_free(ids);
    return true;
}

bool vf_fingerprint_of(const vf_dataset *d, vf_clip_range clips, vf_fingerprint *f,
                       vf_error *error) {
    *f = (vf_fingerprint){0};
    vf_buffer scratch = {0};
    bool ok = true;
    for (int clip = clips.first; ok && clip < clips.end; clip++)
        ok = add_clip(f, d, clip, &scratch, error);
    vf_free(scratch.items);
    return ok;
}

// Up to this, a sketch has every hash of its set.
static uint32_t reach_of(const vf_fingerprint *f) {
    return f->hashes == VF_SKETCH_HASHES ? f->sketch[f->hashes - 1] : UINT32_MAX;
}

static int hashes_up_to(const vf_fingerprint *f, int64_t reach) {
    int count = f->hashes;
    while (count > 0 && f->sketch[count - 1] > reach)
        count--;
    return count;
}

double vf_share_in_common(const vf_fingerprint *a, const vf_fingerprint *b) {
    int64_t reach = vf_min(reach_of(a), reach_of(b));
    int in_a = hashes_up_to(a, reach), in_b = hashes_up_to(b, reach), in_both = 0;
    for (int i = 0, j = 0; i < in_a && j < in_b;) {
        uint32_t first = a->sketch[i], second = b->sketch[j];
        in_both += first == second;
        i += first <= second;
        j += second <= first;
    }
    return in_both / (double)vf_max(vf_max(in_a, in_b), 1);
}
