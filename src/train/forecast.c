// `plan`: the report that `train` would give, and what would lower the least budget.
#include "train/course.h"
#include "train/resume.h"
#include "train/weights.h"

#include <stdio.h>

enum { MOST_SAVINGS = VF_MAX_ECONOMIES + 3, FLAG_BYTES = 80, USUAL_SECONDS = 10 };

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
        consider(list, s, vf_minimum_with(s, &split, NULL, s->threads), flag,
                 "long clips split; an estimate");
    for (int i = 0, count = s->kind->economies(s->model, economies); i < count; i++) {
        snprintf(flag, sizeof flag, "--set %.63s", economies[i].assignment);
        consider(list, s, vf_minimum_with(s, corpus, economies[i].assignment, s->threads), flag,
                 economies[i].effect);
    }
    vf_corpus halved = *corpus;
    halved.batch_size /= 2;
    snprintf(flag, sizeof flag, "--batch-size %d", halved.batch_size);
    if (halved.batch_size)
        consider(list, s, vf_minimum_with(s, &halved, NULL, s->threads), flag, "a smaller batch");
    if (s->threads > 1 && !s->device.family)
        consider(list, s, vf_minimum_with(s, corpus, NULL, 1), "--threads 1",
                 "the same model, slower");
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
        find_savings(&savings, s, &corpus);
        vf_report(s, vf_corpus_clips(&corpus),
                  (vf_advice){course.costliest, savings.items, savings.count});
    }
    vf_course_close(&course);
    vf_corpus_close(&corpus);
}
