#include "data/overlap.h"

#include "base/random.h"
#include "formats/disk_map.h"

// Slices that merely touch, as lists round their times, share nothing.
#define MIN_OVERLAP_SECONDS 0.05

// Files are the same if their bytes are. To spare reading them all, a clip is first looked up by
// what its list tells.
typedef struct {
    const vf_dataset *dataset, *validation;
    vf_disk_map listed; // of held-out clips: their keys, without values
    vf_disk_map spans;  // and their spans, by the digests of their files; empty until it is needed
    vf_buffer scratch;
    vf_error *error;
} held_out_clips;

typedef struct {
    char text[64];
} key;

static key key_of(uint64_t hash) {
    key k;
    snprintf(k.text, sizeof k.text, "%" PRIx64, hash);
    return k;
}

enum { KEYS = 3 };

// Links and slices share a file's version, and a copy keeps the length with the name or the text.
static void list_keys(const vf_row *row, const vf_clip *clip, key keys[KEYS]) {
    uint64_t length = (uint64_t)(1e5 * clip->seconds);
    keys[0] = key_of(row->version);
    keys[1] = key_of(vf_random_key(length, vf_path_name(row->path)));
    keys[2] = key_of(vf_random_key(length, row->text));
}

static void add_keys(held_out_clips *h, const vf_row *row, const vf_clip *clip) {
    key keys[KEYS];
    list_keys(row, clip, keys);
    for (int k = 0; k < KEYS; k++)
        vf_disk_map_add_new(&h->listed, keys[k].text, h->error);
}

static void add_span(held_out_clips *h, const vf_row *row, const vf_clip *clip) {
    (void)clip;
    char span[64];
    snprintf(span, sizeof span, "%a %a", row->span.start, row->span.end);
    vf_disk_map_add(&h->spans, key_of(vf_file_digest(row->path)).text, span, h->error);
}

static void visit_held_out(held_out_clips *h,
                           void (*visit)(held_out_clips *, const vf_row *, const vf_clip *)) {

    vf_buffer scratch = {0};
    vf_row row;
    for (int n = 0; n < 2; n++) {
        const vf_dataset *d = n ? h->validation : h->dataset;
        for (int i = 0; i < d->clips.count && h->error->status == VF_OK; i++)
            if ((d == h->validation || d->clips.items[i].role != VF_TRAINING) &&
                vf_dataset_row(d, i, &row, &scratch, h->error))
                visit(h, &row, &d->clips.items[i]);
    }
    vf_free(scratch.items);
}

static bool may_be_shared(held_out_clips *h, const vf_row *row, const vf_clip *clip) {
    key keys[KEYS];
    list_keys(row, clip, keys);
    for (int k = 0; k < KEYS; k++)
        if (vf_disk_map_find(&h->listed, keys[k].text, h->error))
            return true;
    return false;
}

static bool is_shared(held_out_clips *h, const vf_row *row) {
    if (!h->spans.count)
        visit_held_out(h, add_span);
    uint64_t digest = vf_file_digest(row->path);
    key file = key_of(digest);
    for (const char *span = digest ? vf_disk_map_find(&h->spans, file.text, h->error) : NULL; span;
         span = vf_disk_map_next(&h->spans, file.text, h->error)) {
        char *rest = NULL;
        double start = strtod(span, &rest), end = strtod(rest, NULL);
        if (fmin(end, row->span.end) - fmax(start, row->span.start) >= MIN_OVERLAP_SECONDS)
            return true;
    }
    return false;
}

bool vf_hold_out_shared_clips(vf_dataset *d, const vf_dataset *validation, int *held_out,
                              vf_error *error) {
    held_out_clips h = {d, validation, .error = error};
    vf_row row;
    visit_held_out(&h, add_keys);
    *held_out = 0;
    for (int i = 0; h.listed.count && i < d->clips.count && error->status == VF_OK; i++) {
        vf_clip *clip = &d->clips.items[i];
        if (clip->role == VF_TRAINING && vf_dataset_row(d, i, &row, &h.scratch, error) &&
            may_be_shared(&h, &row, clip) && is_shared(&h, &row)) {
            clip->role = VF_TEST;
            ++*held_out;
        }
    }
    vf_disk_map_free(&h.listed);
    vf_disk_map_free(&h.spans);
    vf_free(h.scratch.items);
    return error->status == VF_OK;
}
