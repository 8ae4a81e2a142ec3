#include "data/example.h"

#include "base/random.h"
#include "text/choices.h"

#include <string.h>

int64_t vf_field_floats(const vf_field *field, int clips, vf_extent total) {
    return vf_field_rows(field, total) * (field->axis == VF_PER_CLIP ? clips : 1) * field->channels;
}

int64_t vf_batch_host_bytes(const vf_fields *fields, int clips, vf_extent total) {
    int64_t floats = 0;
    for (int f = 0; f < fields->count; f++)
        floats += vf_field_floats(&fields->items[f], clips, total);
    return floats * (int64_t)sizeof(float) + clips * (int64_t)(sizeof(vf_extent) + sizeof(int));
}

bool vf_batch_reserve(vf_batch *batch, const vf_fields *fields, int clips, vf_extent total,
                      vf_error *error) {
    *batch = (vf_batch){.extents = vf_alloc(clips, sizeof *batch->extents, error),
                        .clips = vf_alloc(clips, sizeof *batch->clips, error)};
    for (int f = 0; f < fields->count; f++)
        batch->fields[f] = vf_alloc_resident(vf_field_floats(&fields->items[f], clips, total),
                                             sizeof(float), error);
    return error->status == VF_OK;
}

void vf_batch_free(vf_batch *batch) {
    for (int f = 0; f < VF_MAX_FIELDS; f++)
        vf_free(batch->fields[f]);
    vf_free(batch->extents);
    vf_free(batch->clips);
    *batch = (vf_batch){0};
}

void vf_batch_clear(vf_batch *batch) {
    batch->count = 0;
    batch->longest_seconds = 0;
    memset(batch->floats, 0, sizeof batch->floats);
}

static bool make(vf_batch *batch, const vf_example_recipe *recipe, const vf_source *source,
                 vf_error *error) {
    float *fields[VF_MAX_FIELDS];
    for (int f = 0; f < recipe->fields.count; f++)
        fields[f] = batch->fields[f] + batch->floats[f];
    return recipe->make(recipe->context, source, fields, error);
}

static void count_in(vf_batch *batch, const vf_fields *fields, const vf_dataset *dataset, int clip,
                     vf_extent extent) {
    for (int f = 0; f < fields->count; f++)
        batch->floats[f] += vf_field_floats(&fields->items[f], 1, extent);
    batch->extents[batch->count] = extent;
    batch->clips[batch->count++] = clip;
    batch->longest_seconds = fmax(batch->longest_seconds, dataset->clips.items[clip].seconds);
}

// A script's extent is that of its longest reading.
static void choose_reading(vf_script *script, int *ids, float chance, uint64_t key) {
    script->extent.symbols -= vf_longest_choice(ids, script->id_count);
    script->id_count = vf_choose(ids, script->id_count, chance, vf_random_key(key, "reading"));
    script->extent.symbols += script->id_count;
}

bool vf_batch_add(vf_batch *batch, const vf_example_recipe *recipe, vf_dataset *dataset, int clip,
                  uint64_t key, vf_error *error) {
    vf_source source = {.key = key, .has_frames_first = dataset->lead_of_frames_first > 0};
    vf_buffer room = {0};
    vf_row row;
    vf_paired_mel mel = {0};
    int *ids = NULL;
    float *codes = NULL;
    bool ok =
        vf_dataset_row(dataset, clip, &row, &room, error) &&
        vf_dataset_script(dataset, clip, &source.script, error) &&
        (ids = vf_dataset_ids(dataset, &source.script, error)) &&
        (!source.script.codes || (codes = vf_dataset_codes(dataset, &source.script, error))) &&
        (!source.script.pair || vf_paired_mel_open(&mel, dataset, clip, error)) &&
        (dataset->demands.stored_mels.bands ||
         (source.recording = vf_dataset_open_clip(dataset, clip, recipe->level, error)));
    if (ok) {
        choose_reading(&source.script, ids, recipe->choice_chance, key);
        source.path = row.path;
        source.ids = ids;
        source.codes = codes;
        source.mel = source.script.pair ? &mel : NULL;
        ok = make(batch, recipe, &source, error);
    }
    if (ok)
        count_in(batch, &recipe->fields, dataset, clip, source.script.extent);
    vf_recording_close(source.recording);
    vf_paired_mel_close(&mel);
    vf_free(ids);
    vf_free(codes);
    vf_free(room.items);
    return ok;
}

bool vf_batch_add_blank(vf_batch *batch, const vf_example_recipe *recipe, const vf_dataset *dataset,
                        int clip, uint64_t key, vf_error *error) {
    vf_script script;
    int *ids = vf_dataset_script(dataset, clip, &script, error)
                   ? vf_dataset_ids(dataset, &script, error)
                   : NULL;
    if (!ids)
        return false;
    choose_reading(&script, ids, recipe->choice_chance, key);
    count_in(batch, &recipe->fields, dataset, clip, script.extent);
    vf_free(ids);
    return true;
}
