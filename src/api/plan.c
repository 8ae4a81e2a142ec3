// `plan`: the report that `train` would give, and what would lower the minimum budget or avoid
// spilling.
#include "api/commands.h"
#include "os/parallel_for.h"
#include "train/adaptation_settings.h"
#include "train/data_parallel.h"
#include "train/preflight.h"
#include "train/resume.h"
#include "train/step_time.h"

#define DEFAULT_RANK "16"

enum {
    MAX_SAVINGS = VF_MAX_MEMORY_HINTS + 3,
    MAX_ESCAPES = 3,
    FLAG_BYTES = 80,
    DEFAULT_SECONDS = 10
};

// A change that might lower the minimum budget.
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
    vf_memory_hint memory_hints[VF_MAX_MEMORY_HINTS];
    candidate candidates[MAX_SAVINGS];
    int candidate_count;
    int64_t heap_bytes; // for each that is being tried
    voicefit_item items[MAX_SAVINGS];
    int count;
} saving_list;

static candidate *add_candidate(saving_list *list, const char *effect) {
    candidate *c = &list->candidates[list->candidate_count++];
    int64_t minimum = list->session->budget.minimum;
    *c = (candidate){
        .effect = effect, .corpus = *list->corpus, .change.ceiling = minimum - minimum / 100};
    return c;
}

// Where batches are accumulated, their size is a part of the loss, and their number is not.
static void add_smaller_batch(saving_list *list) {
    const vf_session *s = list->session;
    const vf_corpus *corpus = list->corpus;
    const char *accumulation_key = vf_key_for(s->type->config, VF_KEY_GRAD_ACCUM_STEPS);
    int batches = s->model->grad_accum_steps,
        batch_clips = batches > 1 ? s->model->batch_size / batches : 1;
    int half = corpus->batch_size / 2 / batch_clips;
    if (half * batch_clips >= s->comm.rank_info.ranks) {
        candidate *c = add_candidate(list, "a smaller batch");
        c->corpus.batch_size = half * batch_clips;
        if (batches > 1)
            snprintf(c->flag, sizeof c->flag, "--set %s=%d", accumulation_key, half);
        else
            snprintf(c->flag, sizeof c->flag, "--batch-size %d", half);
    }
}

static void list_candidates(saving_list *list) {
    const vf_session *s = list->session;
    const vf_corpus *corpus = list->corpus;
    int64_t cut_frames = vf_round_up(vf_mel_frames_in(&s->model->features, DEFAULT_SECONDS),
                                     s->model->frame_multiple);
    if (vf_lengths_max(corpus->largest_training.lengths, corpus->largest_validation.lengths)
            .frames > cut_frames) {
        candidate *c = add_candidate(list, "long clips split; an estimate");
        c->corpus.cut_frames = cut_frames;
        snprintf(c->flag, sizeof c->flag, "prepare --max-seconds %d", DEFAULT_SECONDS);
    }
    int hints = s->type->memory_hints ? s->type->memory_hints(s->model, list->memory_hints) : 0;
    for (int i = 0; i < hints; i++) {
        candidate *c = add_candidate(list, list->memory_hints[i].effect);
        c->change.assignments[0] = list->memory_hints[i].assignment;
        snprintf(c->flag, sizeof c->flag, "--set %.63s", list->memory_hints[i].assignment);
    }
    add_smaller_batch(list);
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

// Those that lower the minimum budget by enough to matter.
static bool find_savings(saving_list *list) {
    const vf_session *s = list->session;
    list_candidates(list);
    // Each thread plans the run once more, in a heap of its own.
    int64_t spare = vf_heap_spare(), each = s->usage.runtime_bytes + s->usage.startup_bytes;
    int threads = (int)vf_clamp(spare / each, 1, s->threads);
    list->heap_bytes = spare / threads;
    vf_heap_trim();
    if (!vf_parallel_for(
            (vf_item_loop){list->candidate_count, threads, try_candidate, .context = list},
            s->error))
        return false;
    for (const candidate *c = list->candidates; c < list->candidates + list->candidate_count; c++)
        if (c->minimum)
            list->items[list->count++] = (voicefit_item){c->flag, c->minimum, c->effect};
    return true;
}

// The options that change numbers, each alone and then with bf16, until one fits.
static int find_escapes(voicefit_item *escapes, const vf_session *s, vf_corpus *corpus) {
    const char *bf16 = VF_PRECISION_KEY "=bf16", *bits = VF_OPTIMIZER_BITS_KEY "=8";
    const char *lora_key = vf_key_for(s->type->config, VF_KEY_LORA_RANK);
    char lora[FLAG_BYTES];
    snprintf(lora, sizeof lora, "%s=" DEFAULT_RANK, lora_key ? lora_key : "");
    const struct {
        const char *assignment, *flags[2], *effect;
    } options[] = {
        {bf16, {"--precision bf16"}, "coarser products and activations"},
        {bits, {"--optimizer-bits 8", "--optimizer-bits 8 --precision bf16"}, "coarser moments"},
        {lora,
         {"--lora " DEFAULT_RANK, "--lora " DEFAULT_RANK " --precision bf16"},
         "most weights frozen"},
    };
    int count = 0;
    for (int i = 0; i < VF_COUNT(options) - !lora_key; i++)
        for (int both = 0; both < 2 && options[i].flags[both]; both++) {
            vf_change change = {{options[i].assignment, both ? bf16 : NULL},
                                .never_spills = true,
                                .ceiling = s->budget.bytes};
            int64_t minimum = vf_minimum_with(s, corpus, change);
            if (minimum) {
                escapes[count++] =
                    (voicefit_item){options[i].flags[both], minimum, options[i].effect};
                break;
            }
        }
    return count;
}

static void estimate_run(vf_advice *advice, const vf_session *s) {
    double steps = vf_is_out_of_time(s) ? 0 : (double)vf_max(s->steps_ahead, 0);
    double limit = 60 * s->options->minutes - vf_seconds_used_before(s);
    if (limit > 0 && advice->step_seconds) // a run takes one step, however short its time
        steps = fmin(steps, fmax(floor(limit / advice->step_seconds), 1));
    else if (s->model->adapts && s->options->minutes && !s->options->steps)
        steps = 0; // as many as fit, which is not known
    advice->run_steps = (int64_t)steps;
    advice->run_seconds = steps * advice->step_seconds;
}

static void report(vf_training_plan *plan) {
    vf_session *s = &plan->session;
    saving_list savings = {s, plan->corpus};
    voicefit_item escapes[MAX_ESCAPES];
    if (!find_savings(&savings))
        return;
    vf_advice advice = {plan->costliest, savings.items, savings.count, escapes};
    advice.escape_count = s->runner.arena.offload ? find_escapes(escapes, s, plan->corpus) : 0;
    advice.step_seconds = vf_estimate_step_seconds(plan);
    estimate_run(&advice, s);
    vf_check_amount_of_speech(plan->corpus, s);
    vf_report(s, vf_corpus_clips(plan->corpus), advice);
}

void vf_dry_run(voicefit_job *job, const char *model, const char *data) {
    vf_resumption resumption;
    vf_resume_begin(&resumption, job, model, job->options.out);
    vf_training_plan plan = vf_training_plan_for(job, VF_PLAN_FOR_DEVICE);
    vf_session *s = &plan.session;
    vf_corpus corpus = {0};
    bool is_open = vf_session_join(s, job) && vf_resume_open(&resumption, s, &corpus, model, data);
    bool is_planned = is_open && vf_training_plan_fit(&plan, &corpus, job->options.memory) &&
                      vf_agree_on_plans(&plan);
    if (is_planned && vf_is_rank_zero(&s->comm))
        report(&plan);
    else if (is_planned)
        vf_fits_or_blame(s, &plan.costliest);
    vf_comm_finalize(&s->comm, s->error);
    vf_training_plan_close(&plan);
    vf_corpus_close(&corpus);
    vf_resume_end(&resumption);
}
