#include "train/training_plan.h"

#include "session/text.h"
#include "session/weights.h"
#include "train/data_parallel.h"
#include "train/host_threads.h"
#include "train/preprocess.h"
#include "train/ram_disk.h"
#include "train/step.h"

// Whose headers take under a second to read.
enum { FEW_CLIPS = 600 };
#define WORTHWHILE_COST 0.99
#define ENDLESS_STEPS 1000000000 // for a run that only the clock ends

vf_training_plan vf_training_plan_for(voicefit_job *job, vf_device_use device_use) {
    vf_training_plan plan = {vf_session_for(job, device_use)};
    plan.session.speech_limit = VF_SAMPLE_LIMIT;
    return plan;
}

// Samples that need a network besides the one in training are never worth spilling for, nor a
// refusal.
static bool are_samples_optional(const vf_session *s) {
    for (const vf_component *c = s->type->components; c->name; c++)
        if (c->file && c->phases & VF_GENERATE)
            return true;
    return s->type->embed_speaker != NULL;
}

static bool open_loader(vf_training_plan *plan, vf_lengths largest) {
    vf_session *s = &plan->session;
    vf_corpus *corpus = plan->corpus;
    vf_loader_settings *l = &plan->loading;
    *l = (vf_loader_settings){
        .dataset = &corpus->dataset,
        .sampling = {corpus->dataset.clips.items, corpus->training_clips, corpus->batch_size,
                     s->model->seed, !s->options->no_length_groups, corpus->languages.items,
                     corpus->languages.count},
        .spec = s->model->examples,
        .room = largest, // a broken clip's stand-in may be in the batch already
        .shard = vf_shard_of(s, corpus->batch_size)};
    plan->workload.heaviest = plan->heaviest =
        vf_alloc(corpus->batch_size, sizeof(vf_lengths), s->error);
    if (!plan->heaviest)
        return false;
    for (int i = 0; s->type->text && i < corpus->batch_size; i++) {
        // The longest clips may fall to any rank. Where clips are drawn, one may fill the batch.
        vf_lengths *lengths = &plan->heaviest[(l->shard.first + i) % corpus->batch_size];
        *lengths = vf_padded_lengths(corpus, corpus->heaviest[l->sampling.languages ? 0 : i]);
        l->room = vf_lengths_sum(l->room, *lengths);
    }
    vf_size_staging_buffers(s, corpus->batch_size, l->room);
    vf_charge(vf_dataset_index_bytes(&corpus->dataset) + vf_dataset_index_bytes(&corpus->other) +
              VF_MONITOR_BYTES);
    plan->loader = vf_loader_open(*l, s->error);
    return plan->loader != NULL;
}

static bool open_validation(vf_training_plan *plan) {
    vf_session *s = &plan->session;
    vf_corpus *corpus = plan->corpus;
    // The heap keeps what the loader's thread and this one free apart, so each counts a decoder.
    vf_charge(VF_RECORDING_BYTES + vf_validation_data(corpus)->extra_bytes);
    if (!vf_evaluator_open(&plan->evaluator, s,
                           vf_padded_lengths(corpus, corpus->largest_validation.lengths)))
        return false;
    if (are_samples_optional(s) && !plan->has_optional_samples)
        return true;
    return vf_sample_writer_open(&plan->samples, &plan->evaluator);
}

static bool name_costliest(vf_training_plan *plan) {
    vf_session *s = &plan->session;
    vf_corpus *corpus = plan->corpus;
    const vf_graph_def *eval = plan->evaluator.graph;
    if (eval && vf_runner_graph(&s->runner, eval->name)->fallback.bytes > s->step->fallback.bytes)
        return vf_name_costly_clips(&plan->costliest, vf_validation_data(corpus),
                                    &corpus->largest_validation, s->error);
    return vf_name_costly_clips(&plan->costliest, &corpus->dataset, &corpus->largest_training,
                                s->error);
}

// Once the other graphs are planned. Until the arena is taken, its room serves the start.
static vf_graph_spec step_spec(const vf_training_plan *plan, vf_lengths largest) {
    const vf_session *s = &plan->session;
    vf_graph_spec step = vf_step_spec(s, plan->corpus->batch_size, largest);
    step.fixed_lengths = s->type->text ? NULL : plan->heaviest;
    step.segment_frames = plan->scans.segment_frames;
    step.scans_keep = plan->scans.keeps_gates;
    step.weighs_host_memory = !step.fixed_lengths && !s->device.family;
    step.prepares_next = s->runner.arena.backend->is_discrete;
    step.is_outlined = s->outlines_step;
    step.anyway = vf_needs_of(&s->runner);
    step.anyway.space_bytes =
        vf_max(step.anyway.space_bytes, s->usage.startup_bytes - s->runner.arena.space.base);
    return step;
}

// Initialisation from data is planned even for a run that resumes, so that its budget gives the
// same plans.
static bool open_workload(void *context) {
    vf_training_plan *plan = context;
    vf_session *s = &plan->session;
    const vf_corpus *corpus = plan->corpus;
    vf_lengths largest = vf_padded_lengths(corpus, corpus->largest_training.lengths);
    vf_charge(corpus->lasting_text_bytes + corpus->sample_texts.bytes + vf_ram_disk_bytes(s));
    s->usage.startup_bytes = vf_max(corpus->dataset.reading_bytes, corpus->other.reading_bytes) +
                             vf_max(corpus->passing_text_bytes, corpus->preprocessing_bytes);

    int64_t *runtime = vf_charge_to(&s->usage.loader_bytes);
    bool ok = open_loader(plan, largest) && (!corpus->validation.end || open_validation(plan));
    vf_charge_to(runtime);
    if (!ok)
        return false;

    if (!vf_plan_data_init(s, corpus->batch_size, largest))
        return false;
    if (s->model->adapts && !vf_model_plan(s->model, &s->runner, VF_ADAPT, largest, s->error))
        return false;
    s->step = vf_runner_add(&s->runner, step_spec(plan, largest), 0, VF_NO_BUFFERS, s->error);
    if (!s->step)
        return false;
    vf_charge_to(NULL); // the lengths of paths must not decide a plan
    ok = !s->type->text || name_costliest(plan);
    vf_charge_to(runtime);
    return ok;
}

static void close_workload(void *context) {
    vf_training_plan *plan = context;
    vf_loader_close(plan->loader);
    vf_sample_writer_close(&plan->samples);
    vf_evaluator_close(&plan->evaluator);
    vf_costly_clips_free(&plan->costliest);
    vf_free(plan->heaviest);
    plan->loader = NULL;
    plan->heaviest = NULL;
}

static bool set_budget(vf_training_plan *plan, int64_t request, int64_t ceiling) {
    plan->workload = (vf_workload){open_workload, close_workload, plan, .ceiling = ceiling};
    return vf_session_set_budget(&plan->session, &plan->workload, request);
}

static bool speed_up(vf_training_plan *plan) {
    return vf_session_speed_up(&plan->session, &plan->workload);
}

void vf_training_plan_close(vf_training_plan *plan) {
    close_workload(plan);
    vf_session_close(&plan->session);
}

typedef struct {
    vf_budget budget;
    double cost;         // of the heaviest step
    bool is_whole;       // whether that takes all its clips at once
    int64_t batch_bytes; // the part of the minimum budget that grows with the batch
} dry_run;

static dry_run outcome_of(const vf_training_plan *plan) {
    const vf_session *s = &plan->session;
    const vf_dynamic_graph *step = s->step;
    const vf_fields *fields = &plan->loading.spec.fields;
    dry_run run = {s->budget, s->runs_fallback ? INFINITY : s->plan.cost,
                   !s->runs_fallback && s->plan.micro_batch == s->plan.clips,
                   step->spec.fixed_lengths
                       ? step->startup_bytes
                       : step->replanning_bytes + vf_plan_table_bytes(&step->fallback)};
    for (int f = 0; f < fields->count; f++)
        run.batch_bytes += 2 * (int64_t)sizeof(float) *
                           vf_field_floats(&fields->items[f], step->spec.clips, plan->loading.room);
    return run;
}

// Fits a silent copy of the session, with a change. False if that fails.
static bool run_dry(const vf_session *s, vf_corpus *corpus, vf_change c, int64_t request,
                    dry_run *run) {
    vf_error fault = {0};
    vf_training_plan other = {vf_session_like(s, &fault), corpus, .scans = c.scans,
                              .has_optional_samples = c.has_optional_samples};
    other.session.threads = c.threads ? c.threads : s->threads;
    other.session.never_spills = c.never_spills;
    for (int i = 0; i < VF_COUNT(c.assignments) && c.assignments[i] && fault.status == VF_OK; i++)
        vf_config_assign(&other.session.config, c.assignments[i], VF_SET_FLAG);
    bool ok = fault.status == VF_OK && vf_session_open_model(&other.session, VF_TRAINING_PHASES) &&
              set_budget(&other, request, c.ceiling);
    if (ok && other.session.budget.bytes >= other.session.budget.minimum)
        ok = speed_up(&other);
    *run = ok ? outcome_of(&other) : (dry_run){0};
    run->budget.device = run->budget.device ? s->device.id : NULL;
    vf_training_plan_close(&other);
    return ok;
}

int64_t vf_minimum_with(const vf_session *s, vf_corpus *corpus, vf_change change) {
    dry_run run;
    bool ok = run_dry(s, corpus, change, 1, &run);
    return ok && (!change.ceiling || run.budget.minimum <= change.ceiling) ? run.budget.minimum : 0;
}

// Longer segments form the weights' gradients less often, and scans that keep their gates compute
// less again. Both hold more at once, and so may make a budget divide the batch. Zeroed if nothing
// beats the default.
static vf_scan_choice best_scans(const vf_training_plan *plan) {
    enum { DEFAULT = VF_DEFAULT_SEGMENT_FRAMES };
    // By rising cost, if the batch stays whole.
    static const vf_scan_choice choices[] = {
        {2 * DEFAULT, true}, {DEFAULT, true}, {2 * DEFAULT}, {DEFAULT / 2}};
    const vf_session *s = &plan->session;
    dry_run present = outcome_of(plan), run;
    double min_cost = WORTHWHILE_COST * present.cost;
    vf_scan_choice best = {0};
    for (int i = 0; i < VF_COUNT(choices); i++) {
        vf_change c = {.scans = choices[i],
                       .never_spills = !s->runner.arena.offload,
                       .has_optional_samples = plan->has_optional_samples,
                       .ceiling = VF_FORMULA_ONLY};
        if (present.is_whole != (c.scans.segment_frames >= DEFAULT) ||
            !run_dry(s, plan->corpus, c, s->budget.bytes, &run))
            continue;
        if (!vf_budget_fits(run.budget, &(vf_error){0}) || !(run.cost < min_cost))
            continue;
        best = c.scans;
        min_cost = run.cost;
        if (run.is_whole)
            break;
    }
    return best;
}

// Dry runs must keep to the budget too.
static bool has_room_for_dry_runs(const vf_session *s) {
    vf_budget b = s->budget;
    int64_t spare_bytes = b.device ? (b.host_limit ? b.host_limit : b.host_room) - b.host_minimum
                                   : b.bytes - b.minimum;
    return b.bytes >= b.minimum && spare_bytes >= 2 * s->step->replanning_bytes;
}

// Sets the same budget after a change of the plan's choices. The minimum stays that without it.
static bool reset_budget(vf_training_plan *plan) {
    vf_session *s = &plan->session;
    int64_t minimum = s->budget.minimum, unspilled_minimum = s->unspilled_minimum;
    bool ok = set_budget(plan, s->budget.bytes, 0);
    s->budget.minimum = minimum;
    s->unspilled_minimum = unspilled_minimum;
    return ok;
}

static bool tune_scans(vf_training_plan *plan) {
    vf_session *s = &plan->session;
    if (!s->has_scans || plan->keeps_default_scans || !has_room_for_dry_runs(s))
        return true;
    vf_budget budget = s->budget;
    double cost = outcome_of(plan).cost;
    bool offloads = s->runner.arena.offload != NULL;
    plan->scans = best_scans(plan);
    if (!plan->scans.segment_frames)
        return true;
    if (!reset_budget(plan) || !speed_up(plan))
        return false;
    bool fits = vf_peak_bytes(&s->runner.arena, s->usage, &s->plan) <= budget.bytes &&
                (offloads || !s->runner.arena.offload);
    if (fits && outcome_of(plan).cost < cost)
        return true;
    // The dry runs went by the formula, and this minimum plan has not kept to it.
    plan->scans = (vf_scan_choice){0};
    s->budget = budget;
    return reset_budget(plan) && speed_up(plan);
}

// Sets `samples_minimum`, or zeroes it if they cannot be planned.
static void plan_with_samples(vf_training_plan *plan, int64_t request, int64_t ceiling) {
    vf_session *s = &plan->session;
    plan->has_optional_samples = s->never_spills = true;
    plan->samples_minimum = set_budget(plan, request, ceiling) ? s->budget.minimum : 0;
    plan->has_optional_samples = plan->samples_minimum && vf_budget_fits(s->budget, s->error);
    *s->error = (vf_error){0};
    s->never_spills = false;
}

// Tries the same budget with samples, and goes back if they do not fit.
static bool add_optional_samples(vf_training_plan *plan) {
    vf_session *s = &plan->session;
    vf_budget budget = s->budget;
    if (!plan->samples_minimum || plan->samples_minimum > budget.bytes ||
        !vf_budget_fits(budget, &(vf_error){0}))
        return true;
    int64_t unspilled_minimum = s->unspilled_minimum;
    plan_with_samples(plan, budget.bytes, 0);
    s->budget = plan->has_optional_samples ? s->budget : budget;
    s->budget.minimum = budget.minimum;
    s->unspilled_minimum = unspilled_minimum;
    return plan->has_optional_samples || reset_budget(plan);
}

// A budget that suffices is fitted without a look at spilling, which only a report or a refusal
// needs.
static void find_minimum(vf_session *s, vf_corpus *corpus) {
    bool starts = s->device_use == VF_USE_DEVICE && vf_budget_fits(s->budget, &(vf_error){0});
    if (starts || s->runner.arena.offload || s->budget.bytes < s->budget.minimum)
        return;
    s->unspilled_minimum = s->budget.minimum;
    if (!vf_is_offloading_an_option(s))
        return;
    vf_change offloading = {.ceiling = s->budget.minimum - 1};
    int64_t minimum = vf_minimum_with(s, corpus, offloading);
    s->budget.minimum = minimum ? minimum : s->budget.minimum;
}

// Where planning itself breaks the budget, the minimum is scaled up from a smaller batch's.
static void add_estimate_to_refusal(vf_training_plan *plan) {
    enum { DIVISOR = 8 };
    vf_session *s = &plan->session;
    int batch_size = plan->corpus->batch_size;
    close_workload(plan);
    vf_runner_close(&s->runner);
    vf_corpus smaller = *plan->corpus;
    dry_run run;
    do {
        smaller.batch_size /= DIVISOR;
        if (smaller.batch_size < s->comm.rank_info.ranks)
            return;
    } while (!run_dry(s, &smaller, (vf_change){0}, 1, &run));
    int64_t estimate = run.budget.minimum +
                       run.batch_bytes * (batch_size - smaller.batch_size) / smaller.batch_size;
    if (estimate <= s->options->memory)
        return;
    vf_error refusal = *s->error;
    *s->error = (vf_error){0};
    vf_error_set(s->error, refusal.status,
                 "%s By an estimate, give --memory %s; --batch-size %d would need %s.",
                 refusal.message, vf_size_flag(estimate).text, smaller.batch_size,
                 vf_size_flag(run.budget.minimum).text);
}

int64_t vf_last_step(const vf_session *s, const vf_corpus *corpus) {
    if (s->options->steps)
        return s->options->steps;
    if (s->model->adapts && s->options->minutes)
        return ENDLESS_STEPS;
    if (s->model->steps)
        return s->model->steps;
    int64_t epochs = vf_max(s->model->epochs - s->checkpoint.origin.epoch, 0);
    int64_t steps = epochs * (corpus->training_clips / corpus->batch_size);
    return vf_max(s->checkpoint.origin.step + steps, s->model->min_steps);
}

bool vf_training_plan_fit(vf_training_plan *plan, vf_corpus *corpus, int64_t request) {
    vf_session *s = &plan->session;
    s->steps_ahead = vf_last_step(s, corpus) -
                     (s->resumes ? s->checkpoint.step_in_name : s->checkpoint.origin.step);
    plan->corpus = corpus;
    plan->scans = (vf_scan_choice){0};
    plan->has_optional_samples = false;
    plan->samples_minimum = 0;
    if (are_samples_optional(s) && corpus->validation.end)
        plan_with_samples(plan, 1, VF_FORMULA_ONLY); // which rules tight budgets out
    if (!set_budget(plan, request, 0) || !add_optional_samples(plan) || !speed_up(plan)) {
        if (vf_heap_limit_now().was_exceeded && !s->device.family)
            add_estimate_to_refusal(plan);
        return false;
    }
    if (!tune_scans(plan))
        return false;
    find_minimum(s, corpus);
    vf_offer_spare_memory(s);
    vf_host_threads threads = vf_add_host_threads(s, &corpus->dataset);
    plan->loading.threads = threads.loaders;
    plan->has_planner = threads.has_planner;
    if (plan->samples.evaluator)
        vf_synthesizer_grow_chunks(&plan->samples.synthesizer, s->plan.bytes, s->error);
    return s->error->status == VF_OK;
}

static bool keep_default_scans(vf_training_plan *plan) {
    plan->keeps_default_scans = true;
    return !plan->scans.segment_frames ||
           vf_training_plan_fit(plan, plan->corpus, plan->session.budget.bytes);
}

bool vf_agree_on_plans(vf_training_plan *plan) {
    vf_session *s = &plan->session;
    // Scans decide the order in which gradients are finished.
    if (!vf_comm_all_equal(&s->comm,
                           2U * (unsigned)plan->scans.segment_frames + plan->scans.keeps_gates,
                           s->error) &&
        (s->error->status != VF_OK || !keep_default_scans(plan)))
        return false;
    // Where one flag serves all ranks, a plan or a refusal names what would do for each.
    uint64_t flag = vf_random((uint64_t)s->options->memory, s->device.family != NULL);
    if (!vf_comm_all_equal(&s->comm, flag, s->error))
        return s->error->status == VF_OK;
    bool names_minimum = s->budget.bytes < s->budget.minimum ||
                         (s->device_use != VF_USE_DEVICE && s->options->memory != VF_MIN_BUDGET);
    int64_t unheard = 0;
    return vf_comm_all_reduce_max(&s->comm, names_minimum ? &s->budget.minimum : &unheard, 1,
                                  s->error);
}

static bool may_fit(const vf_session *s, const vf_corpus *listed) {
    int64_t request = s->options->memory;
    if (request <= 0 || s->type->text || listed->dataset.clips.count <= FEW_CLIPS)
        return true;
    // Dividing would reorder the clips, and only their numbers matter here.
    vf_corpus guess = *listed;
    guess.training_clips = listed->dataset.clips.count;
    guess.batch_size = (int)vf_min(s->model->batch_size, guess.training_clips);
    guess.validation.end =
        vf_is_rank_zero(&s->comm) && (!s->options->validation || listed->other.path);
    dry_run p;
    if (!run_dry(s, &guess, (vf_change){0}, request, &p) ||
        vf_budget_fits(p.budget, &(vf_error){0}))
        return true;
    if (p.budget.bytes >= p.budget.minimum)
        p.budget.minimum = vf_minimum_with(s, &guess, (vf_change){0});
    return vf_budget_fits(p.budget, s->error);
}

bool vf_corpus_open(vf_corpus *corpus, vf_session *s, const char *data, const char *run,
                    bool refuses_early) {
    s->run_folder = run;
    s->room.bytes += vf_ram_disk_bytes_taken(s); // the budget covers them
    if (!vf_corpus_list(corpus, s, data) ||
        (corpus->dataset.has_several_speakers && !vf_gain_speakers(s)))
        return false;
    return vf_weights_match(s, s->resumes) && (!refuses_early || may_fit(s, corpus)) &&
           vf_corpus_measure(corpus, s, run) && vf_plan_preprocessing(corpus, s);
}
