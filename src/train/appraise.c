#include "train/appraise.h"

#include "audio/wav.h"
#include "text/choices.h"

// An untrained model may ask for any length, so a preview is cut off.
#define PREVIEW_SECONDS 6
enum { PREVIEW_SYMBOLS = 200 };

bool vf_appraiser_open(vf_appraiser *a, const vf_model *model, const vf_arena *arena,
                       vf_extent largest, vf_error *error) {
    const vf_fields *fields = &model->examples.fields;
    vf_sketch sketch = {model, model->kind->text->build_validation, 1};
    vf_extent preview = {vf_mel_frames_in(&model->features, PREVIEW_SECONDS), PREVIEW_SYMBOLS};
    *a = (vf_appraiser){model, .example_bytes = vf_batch_host_bytes(fields, 1, largest)};
    return vf_batch_reserve(&a->example, fields, 1, largest, error) &&
           vf_routine_open(&a->routine, sketch, arena, largest, error) &&
           (model->kind->text->codec ||
            (vf_reciter_open(&a->reciter, model, arena, preview, error) &&
             vf_inverter_open(&a->inverter, model, a->reciter.most.frames, error)));
}

void vf_appraiser_close(vf_appraiser *a) {
    vf_batch_free(&a->example);
    vf_routine_close(&a->routine);
    vf_reciter_close(&a->reciter);
    vf_inverter_close(&a->inverter);
    *a = (vf_appraiser){0};
}

void vf_tally_appraiser(vf_tally *tally, const vf_appraiser *a) {
    vf_tally_routine(tally, &a->routine);
    vf_tally_reciter(tally, &a->reciter);
    tally->host_bytes +=
        a->example_bytes + (a->reciter.model ? vf_inverter_host_bytes(&a->inverter) : 0);
}

enum { PARTS = VF_COUNT((vf_text_model){0}.validation_axes) };

typedef struct {
    vf_appraiser *appraiser;
    double sums[PARTS], counts[PARTS];
} appraisal;

static bool add_clip(void *context, vf_validation *v, int clip, vf_error *error) {
    appraisal *all = context;
    vf_appraiser *a = all->appraiser;
    uint64_t key = vf_random(vf_random_key(a->model->seed, "validation"), (uint64_t)clip);
    float means[PARTS] = {0};
    vf_batch_clear(&a->example);
    if (!vf_batch_add(&a->example, &a->model->examples, v->dataset, clip, key, error) ||
        !vf_routine_run(&a->routine, a->example.extents, (const void *const *)a->example.fields,
                        means, error))
        return false;
    for (int i = 0; i < PARTS; i++) {
        double count = (double)vf_length_along(a->model->kind->text->validation_axes[i],
                                               a->example.extents[0]);
        all->sums[i] += count * means[i];
        all->counts[i] += count;
    }
    return vf_validation_may_go_on(v);
}

bool vf_appraise(vf_appraiser *a, vf_validation *v, vf_error *error) {
    appraisal all = {a};
    bool ok = vf_validate_each(v, add_clip, &all, error);
    for (int i = 0; v->clips_used && i < PARTS; i++)
        v->result += all.sums[i] / all.counts[i];
    return ok;
}

static bool write_wav(vf_appraiser *a, const char *path, vf_error *error) {
    const vf_mel_settings *features = &a->model->features;
    const vf_reciter *r = &a->reciter;
    if (!vf_all_finite(r->spectrogram, r->frames * vf_spoken_channels(a->model)))
        return true;
    vf_wav wav;
    int64_t samples = r->frames * features->hop;
    bool ok = vf_wav_create(&wav, path, features->rate, samples, error) &&
              vf_wav_append(&wav, vf_invert_spectrogram(&a->inverter, r->spectrogram, r->frames),
                            samples, error) &&
              vf_wav_commit(&wav, error);
    vf_wav_close(&wav);
    return ok;
}

bool vf_write_preview(vf_appraiser *a, const vf_dataset *dataset, int clip, const char *path,
                      vf_error *error) {
    vf_reciter *r = &a->reciter;
    if (!r->model)
        return true;
    vf_delivery usual = {.speed = 1, .variation = -1, vf_random_key(a->model->seed, "preview")};
    vf_script script;
    int *ids = NULL;
    bool ok =
        vf_dataset_script(dataset, clip, &script, error) &&
        (ids = vf_dataset_ids(dataset, &script, error)) &&
        vf_reciter_read(r, ids, vf_reciter_room(r, ids, vf_choose(ids, script.id_count, 0, 0)),
                        script.speaker, usual, error) &&
        vf_reciter_say(r, script.speaker, error) && write_wav(a, path, error);
    vf_free(ids);
    return ok;
}
