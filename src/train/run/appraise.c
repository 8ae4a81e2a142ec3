#include "train/run/appraise.h"

bool vf_appraiser_open(vf_appraiser *a, const vf_model *model, const vf_arena *arena,
                       vf_extent largest, vf_error *error) {
    const vf_fields *fields = &model->examples.fields;
    vf_sketch sketch = {model, model->kind->text->build_validation, 1};
    *a = (vf_appraiser){model, .example_bytes = vf_batch_host_bytes(fields, 1, largest)};
    return vf_batch_reserve(&a->example, fields, 1, largest, error) &&
           vf_routine_open(&a->routine, sketch, arena, largest, error);
}

void vf_appraiser_close(vf_appraiser *a) {
    vf_batch_free(&a->example);
    vf_routine_close(&a->routine);
    *a = (vf_appraiser){0};
}

void vf_tally_appraiser(vf_tally *tally, const vf_appraiser *a) {
    vf_tally_routine(tally, &a->routine);
    tally->host_bytes += a->example_bytes;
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
