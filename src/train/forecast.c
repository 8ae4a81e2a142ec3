// `plan`: the report that `train` would give, and what would lower the least budget or avoid
// spilling.
#include "train/course.h"
#include "train/pace.h"
#include "train/resume.h"
#include "train/weights.h"

#include <stdio.h>

#define USUAL_RANK "16"

enum { MOST_SAVINGS = VF_MAX_ECONOMIES + 3, MOST_ESCAPES = 3, FLAG_BYTES = 80, USUAL_SECONDS = 10 };

typedef struct {
    voicefit_item items[MOST_SAVINGS];
    char flags[MOST_SAVINGS][FLAG_BYTES];
    int count;
} saving_list;

// Lists a change if it lowers the least budget by enough to matter.
static void consider(saving_list *list, const vf_session *s, int64_t minimum, const char *flag,
                     const char *effect) {
    if (!minimum || minimum > s->budget.minimum - s->budget.minimum / 100)
        return;
    snprintf(list->flags[list->count], sizeof *list->flags, "%s", flag);
    list->items[list->count] = (voicefit_item){list->flags[list->count], minimum, effect};
    list->count++;
}

static void find_savings(saving_list *list, const vf_session *s, vf_corpus *corpus) {
    vf_economy economies[VF_MAX_ECONOMIES];
    char flag[FLAG_BYTES];
    vf_corpus split = *corpus;
    split.cut_frames = vf_round_up(vf_mel_frames_in(&s->model->features, USUAL_SECONDS),
                                   vf_max(s->model->frame_multiple, 1));
    snprintf(flag, sizeof flag, "prepare --max-seconds %d", USUAL_SECONDS);
    if (vf_extent_hull(corpus->training_load.largest, corpus->validation_load.largest).frames >
        split.cut_frames)
        consider(list, s, vf_minimum_with(s, &split, (vf_change){0}), flag,
                 "long clips split; an estimate");
    for (int i = 0, count = s->kind->economies(s->model, economies); i < count; i++) {
        snprintf(flag, sizeof flag, "--set %.63s", economies[i].assignment);
        consider(list, s, vf_minimum_with(s, corpus, (vf_change){{economies[i].assignment}}), flag,
                 economies[i].effect);
    }
    vf_corpus halved = *corpus;
    halved.batch_size /= 2;
    snprintf(flag, sizeof flag, "--batch-size %d", halved.batch_size);
    if (halved.batch_size)
        consider(list, s, vf_minimum_with(s, &halved, (vf_change){0}), flag, "a smaller batch");
    if (s->threads > 1 && !s->device.family)
        consider(list, s, vf_minimum_with(s, corpus, (vf_change){.threads = 1}), "--threads 1",
                 "the same model, slower");
}

// The options that change numbers, each alone and then with bf16, until one fits.
static int find_escapes(voicefit_item *escapes, const vf_session *s, vf_corpus *corpus) {
    const char *bf16 = VF_PRECISION_KEY "=bf16", *bits = VF_OPTIMIZER_BITS_KEY "=8";
    const char *lora_key = s->kind->schema.lora_key;
    char lora[FLAG_BYTES];
    snprintf(lora, sizeof lora, "%s=" USUAL_RANK, lora_key ? lora_key : "");
    const struct {
        const char *assignment, *flags[2], *effect;
    } options[] = {
        {bf16, {"--precision bf16"}, "rounder products and activations"},
        {bits, {"--optimizer-bits 8", "--optimizer-bits 8 --precision bf16"}, "rounder moments"},
        {lora,
         {"--lora " USUAL_RANK, "--lora " USUAL_RANK " --precision bf16"},
         "most weights frozen"},
    };
    int count = 0;
    for (int i = 0; i < VF_COUNT(options) - !lora_key; i++)
        for (int both = 0; both < 2 && options[i].flags[both]; both++) {
            vf_change change = {{options[i].assignment, both ? bf16 : NULL}, .never_spills = true};
            int64_t minimum = vf_minimum_with(s, corpus, change);
            if (minimum && minimum <= s->budget.bytes) {
                escapes[count++] =
                    (voicefit_item){options[i].flags[both], minimum, options[i].effect};
                break;
            }
        }
    return count;
}

void vf_forecast(voicefit_job *job, const char *model, const char *data) {
    vf_course course = {.session = vf_session_for(job, VF_PLAN_FOR_DEVICE)};
    vf_session *s = &course.session;
    vf_corpus corpus = {0};
    const char *run = job->options.out;
    int64_t step = 0;
    bool ok = !run || vf_newest_checkpoint(run, &step, s->error);
    s->resumes = step > 0;
    s->fine_tunes = !step;
    if (ok && vf_session_configure(s, model, step ? run : job->options.init) &&
        vf_session_open_model(s, VF_FOR_TRAINING) &&
        (!step || vf_may_resume(s, s->voice.shelved_step)) && vf_weights_match(s, step > 0) &&
        vf_corpus_open(&corpus, s, data, run, false) &&
        vf_course_fit(&course, &corpus, job->options.memory)) {
        saving_list savings = {0};
        voicefit_item escapes[MOST_ESCAPES];
        find_savings(&savings, s, &corpus);
        vf_report(s, vf_corpus_clips(&corpus),
                  (vf_advice){course.costliest, savings.items, savings.count, escapes,
                              s->arena.annex ? find_escapes(escapes, s, &corpus) : 0,
                              vf_foresee_step_seconds(&course)});
    }
    vf_course_close(&course);
    vf_corpus_close(&corpus);
}
