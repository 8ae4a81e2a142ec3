// `plan`: the report that `train` would give, and what would lower the least budget or avoid
// spilling.
#include "base/crew.h"
#include "train/run/course.h"
#include "train/run/resume.h"
#include "train/run/step_time.h"
#include "train/run/teamwork.h"
#include "train/session/weights.h"

#include <stdio.h>

#define USUAL_RANK "16"

enum { MOST_SAVINGS = VF_MAX_ECONOMIES + 3, MOST_ESCAPES = 3, FLAG_BYTES = 80, USUAL_SECONDS = 10 };

// A change that might lower the least budget.
typedef struct {
    char flag[FLAG_BYTES];
    const char *effect;
    vf_corpus corpus;
    vf_change change;
    int64_t minimum;
} candidate;

typedef struct {
    const vf_session *session;
    const vf_corpus *corpus;
    vf_economy economies[VF_MAX_ECONOMIES];
    candidate candidates[MOST_SAVINGS];
    int candidate_count;
    int64_t heap_bytes; // for each that is being tried
    voicefit_item items[MOST_SAVINGS];
    int count;
} saving_list;

static candidate *add_candidate(saving_list *list, const char *effect) {
    candidate *c = &list->candidates[list->candidate_count++];
    *c = (candidate){.effect = effect, .corpus = *list->corpus};
    return c;
}

static void list_candidates(saving_list *list) {
    const vf_session *s = list->session;
    const vf_corpus *corpus = list->corpus;
    int64_t cut_frames = vf_round_up(vf_mel_frames_in(&s->model->features, USUAL_SECONDS),
                                     vf_max(s->model->frame_multiple, 1));
    if (vf_extent_hull(corpus->training_load.largest, corpus->validation_load.largest).frames >
        cut_frames) {
        candidate *c = add_candidate(list, "long clips split; an estimate");
        c->corpus.cut_frames = cut_frames;
        snprintf(c->flag, sizeof c->flag, "prepare --max-seconds %d", USUAL_SECONDS);
    }
    for (int i = 0, count = s->kind->economies(s->model, list->economies); i < count; i++) {
        candidate *c = add_candidate(list, list->economies[i].effect);
        c->change.assignments[0] = list->economies[i].assignment;
        snprintf(c->flag, sizeof c->flag, "--set %.63s", list->economies[i].assignment);
    }
    if (corpus->batch_size / 2 >= s->team.seat.ranks) {
        candidate *c = add_candidate(list, "a smaller batch");
        c->corpus.batch_size /= 2;
        snprintf(c->flag, sizeof c->flag, "--batch-size %d", c->corpus.batch_size);
    }
    if (s->threads > 1 && !s->device.family) {
        candidate *c = add_candidate(list, "the same model, slower");
        c->change.threads = 1;
        snprintf(c->flag, sizeof c->flag, "--threads 1");
    }
}

static bool try_candidate(void *context, int64_t item, vf_error *error) {
    (void)error; // a change that cannot be planned is left out
    saving_list *list = context;
    candidate *c = &list->candidates[item];
    vf_heap_limit own = vf_heap_limit_now();
    vf_heap_set_limit((vf_heap_limit){vf_heap_held() + list->heap_bytes, "too large to plan."});
    c->minimum = vf_minimum_with(list->session, &c->corpus, c->change);
    vf_heap_set_limit(own);
    return true;
}

// Those that lower the least budget by enough to matter.
static bool find_savings(saving_list *list) {
    const vf_session *s = list->session;
    list_candidates(list);
    // Each thread plans the run once more, in a heap of its own.
    int64_t spare = vf_heap_spare(), each = s->needs.runtime_bytes + s->needs.planning_bytes;
    int threads = (int)vf_clamp(spare / each, 1, s->threads);
    list->heap_bytes = spare / threads;
    vf_heap_trim();
    if (!vf_work_through((vf_chore){list->candidate_count, threads, try_candidate, .context = list},
                         s->error))
        return false;
    for (const candidate *c = list->candidates; c < list->candidates + list->candidate_count; c++)
        if (c->minimum && c->minimum <= s->budget.minimum - s->budget.minimum / 100)
            list->items[list->count++] = (voicefit_item){c->flag, c->minimum, c->effect};
    return true;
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
        {bf16, {"--precision bf16"}, "coarser products and activations"},
        {bits, {"--optimizer-bits 8", "--optimizer-bits 8 --precision bf16"}, "coarser moments"},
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
    vf_resumption resumption;
    vf_resume_begin(&resumption, job, model, job->options.out);
    vf_course course = {.session = vf_session_for(job, VF_PLAN_FOR_DEVICE)};
    vf_session *s = &course.session;
    vf_corpus corpus = {0};
    if (vf_session_join(s, job) && vf_resume_open(&resumption, s, &corpus, model, data) &&
        vf_course_fit(&course, &corpus, job->options.memory) &&
        vf_agree_on_plans(&course, &corpus)) {
        saving_list savings = {s, &corpus};
        voicefit_item escapes[MOST_ESCAPES];
        if (!vf_leads(&s->team))
            vf_fits_or_blame(s, &course.costliest);
        else if (find_savings(&savings))
            vf_report(s, vf_corpus_clips(&corpus),
                      (vf_advice){course.costliest, savings.items, savings.count, escapes,
                                  s->arena.annex ? find_escapes(escapes, s, &corpus) : 0,
                                  vf_foresee_step_seconds(&course)});
    }
    vf_team_leave(&s->team, s->error);
    vf_course_close(&course);
    vf_corpus_close(&corpus);
    vf_resume_end(&resumption);
}
