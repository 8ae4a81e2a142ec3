// `plan`: the report that `train` would give, and what would lower the least budget.
#include "train/course.h"
#include "train/weights.h"

#include <stdio.h>

typedef struct {
    voicefit_item items[VF_MAX_ECONOMIES + 1];
    char flags[VF_MAX_ECONOMIES][sizeof(vf_economy) + 8];
    int count;
} saving_list;

// Plans the same run with one change, and lists it if the least budget falls by enough to matter.
static void try_saving(saving_list *list, const vf_session *s, vf_corpus *corpus,
                       const char *assignment, int threads, voicefit_item item) {
    const vf_log silence = {0};
    vf_error fault = {0};
    vf_course other = {.session = {.job = s->job,
                                   .error = &fault,
                                   .log = &silence,
                                   .room = s->room,
                                   .threads = threads,
                                   .kind = s->kind}};
    vf_config *config = &other.session.config;
    if (vf_config_begin(config, &s->kind->schema, &silence, &fault) &&
        vf_config_overlay(config, s->config.values, "the config") &&
        (!assignment || vf_config_assign(config, assignment, "--set")) &&
        vf_session_open_model(&other.session, VF_FOR_TRAINING) &&
        vf_course_fit(&other, corpus, 1)) {
        item.bytes = other.session.budget.minimum;
        if (item.bytes <= s->budget.minimum - s->budget.minimum / 100)
            list->items[list->count++] = item;
    }
    vf_course_close(&other);
}

static void find_savings(saving_list *list, const vf_session *s, vf_corpus *corpus) {
    vf_economy economies[VF_MAX_ECONOMIES];
    int count = s->kind->economies(s->model, economies);
    for (int i = 0; i < count; i++) {
        snprintf(list->flags[i], sizeof list->flags[i], "--set %.63s", economies[i].assignment);
        try_saving(list, s, corpus, economies[i].assignment, s->threads,
                   (voicefit_item){list->flags[i], .about = economies[i].effect});
    }
    if (s->threads > 1)
        try_saving(list, s, corpus, NULL, 1,
                   (voicefit_item){"--threads 1", .about = "the same model, slower"});
}

void vf_forecast(voicefit_job *job, const char *model, const char *data) {
    vf_course course = {.session = vf_session_for(job)};
    vf_session *s = &course.session;
    vf_corpus corpus = {0};
    if (vf_session_configure(s, model, job->options.init) &&
        vf_session_open_model(s, VF_FOR_TRAINING) && vf_weights_match(s, false) &&
        vf_corpus_open(&corpus, s, data) && vf_course_fit(&course, &corpus, job->options.memory)) {
        saving_list savings = {0};
        find_savings(&savings, s, &corpus);
        vf_report(s, corpus.dataset.clips.count, savings.items, savings.count);
    }
    vf_course_close(&course);
    vf_dataset_free(&corpus.dataset);
}
