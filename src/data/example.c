#include "data/example.h"

#include "base/random.h"
#include "text/choices.h"

int64_t vf_field_floats(const vf_field *field, int clips, vf_lengths total) {
    return vf_field_rows(field, total) * (field->axis == VF_PER_CLIP ? clips : 1) * field->channels;
}

bool vf_batch_reserve(vf_batch *batch, const vf_fields *fields, int clips, vf_lengths total,
                      vf_error *error) {
    *batch = (vf_batch){.lengths = vf_alloc(clips, sizeof *batch->lengths, error),
                        .clips = vf_alloc(clips, sizeof *batch->clips, error)};
    for (int f = 0; f < fields->count; f++)
        batch->fields[f] = vf_alloc_reserved(vf_field_floats(&fields->items[f], clips, total),
                                             sizeof(float), error);
    return error->status == VF_OK;
}

void vf_batch_free(vf_batch *batch) {
    for (int f = 0; f < VF_MAX_FIELDS; f++)
        vf_free(batch->fields[f]);
    vf_free(batch->lengths);
    vf_free(batch->clips);
    *batch = (vf_batch){0};
}

void vf_batch_clear(vf_batch *batch) {
    batch->count = 0;
    batch->longest_seconds = 0;
    memset(batch->floats, 0, sizeof batch->floats);
}

static bool make(const vf_batch *batch, int place, const vf_example_spec *spec,
                 const vf_source *source, vf_error *error) {
    vf_lengths before = {0};
    for (int i = 0; i < place; i++)
        before = vf_lengths_sum(before, batch->lengths[i]);
    float *fields[VF_MAX_FIELDS];
    for (int f = 0; f < spec->fields.count; f++)
        fields[f] = batch->fields[f] + vf_field_floats(&spec->fields.items[f], place, before);
    return spec->make(spec->model, source, fields, error);
}

static void count_in(vf_batch *batch, const vf_fields *fields, const vf_dataset *dataset, int clip,
                     vf_lengths lengths) {
    for (int f = 0; f < fields->count; f++)
        batch->floats[f] += vf_field_floats(&fields->items[f], 1, lengths);
    batch->lengths[batch->count] = lengths;
    batch->clips[batch->count++] = clip;
    batch->longest_seconds = fmax(batch->longest_seconds, dataset->clips.items[clip].seconds);
}

// A text's length is that of its longest reading.
static void choose_pronunciations(vf_sample_info *info, int *ids, float chance, uint64_t key) {
    info->lengths.symbols -= vf_longest_choice(ids, info->id_count);
    info->id_count = vf_choose(ids, info->id_count, chance, vf_random_key(key, "reading"));
    info->lengths.symbols += info->id_count;
}

bool vf_batch_fill(const vf_batch *batch, int place, const vf_example_spec *spec,
                   vf_dataset *dataset, uint64_t key, vf_error *error) {
    int clip = batch->clips[place];
    vf_source source = {.key = key,
                        .has_frames_first = dataset->lead_of_frames_first > 0,
                        .is_for_validation = spec->is_for_validation};
    vf_buffer room = {0};
    vf_row row;
    vf_paired_mel mel = {0};
    int *ids = NULL;
    float *features = NULL;
    bool ok =
        vf_dataset_row(dataset, clip, &row, &room, error) &&
        vf_dataset_info(dataset, clip, &source.info, error) &&
        (ids = vf_dataset_ids(dataset, &source.info, error)) &&
        (!source.info.features || (features = vf_dataset_features(dataset, &source.info, error))) &&
        (!source.info.pair || vf_paired_mel_open(&mel, dataset, clip, error)) &&
        (dataset->options.stored_mels.bands ||
         (source.recording = vf_dataset_open_clip(dataset, clip, spec->level, error)));
    if (ok) {
        choose_pronunciations(&source.info, ids, spec->choice_chance, key);
        source.path = row.path;
        source.ids = ids;
        source.features = features;
        source.mel = source.info.pair ? &mel : NULL;
        ok = make(batch, place, spec, &source, error);
    }
    vf_recording_close(source.recording);
    vf_paired_mel_close(&mel);
    vf_free(ids);
    vf_free(features);
    vf_free(room.items);
    return ok;
}

bool vf_batch_add_blank(vf_batch *batch, const vf_example_spec *spec, const vf_dataset *dataset,
                        int clip, uint64_t key, vf_error *error) {
    vf_sample_info info;
    int *ids =
        vf_dataset_info(dataset, clip, &info, error) ? vf_dataset_ids(dataset, &info, error) : NULL;
    if (!ids)
        return false;
    choose_pronunciations(&info, ids, spec->choice_chance, key);
    count_in(batch, &spec->fields, dataset, clip, info.lengths);
    vf_free(ids);
    return true;
}

bool vf_batch_add(vf_batch *batch, const vf_example_spec *spec, vf_dataset *dataset, int clip,
                  uint64_t key, vf_error *error) {
    vf_batch longer = *batch;
    if (!vf_batch_add_blank(&longer, spec, dataset, clip, key, error) ||
        !vf_batch_fill(&longer, batch->count, spec, dataset, key, error))
        return false;
    *batch = longer;
    return true;
}
