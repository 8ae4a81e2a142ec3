#include "train/run/course.h"

#include "base/words.h"
#include "train/run/step.h"
#include "train/session/ram_disk.h"
#include "train/session/session_text.h"
#include "train/session/spill.h"
#include "train/session/weights.h"
#include "train/speech/codec_file.h"

// Whose headers take under a second to read.
enum { FEW_CLIPS = 600 };

#define WORTHWHILE_COST 0.99

bool vf_open_start(vf_routine *start, const vf_session *s, int clips, vf_extent largest) {
    return !s->model->start_passes ||
           vf_routine_open(start,
                           (vf_sketch){s->model, s->kind->text->build_start, clips,
                                       .share = vf_share_of(s, clips)},
                           &s->arena, largest, s->error);
}

bool vf_run_start(vf_routine *start, const vf_batch *batch, vf_error *error) {
    const vf_model *model = start->sketch.model;
    const vf_ports ports = {(const void *const *)batch->fields};
    bool ok = !model || vf_routine_shape(start, batch->extents, 0, error);
    for (int pass = 0; ok && model && pass < model->start_passes; pass++)
        ok = vf_execute(start->arena, vf_routine_plan(start), &start->graph, ports, error);
    vf_routine_close(start);
    return ok;
}

static bool plan_vocoder(vf_course *course, const vf_corpus *corpus) {
    vf_session *s = &course->session;
    if (!vf_session_build_step(s, vf_step_sketch(s, corpus->batch_size), NULL) ||
        (corpus->validation.end &&
         (!vf_validator_open(&course->validator, s->model, &s->arena, s->error) ||
          !vf_audition_open_vocoder(&course->audition, s, &course->validator))))
        return false;
    vf_tally tally = {.host_bytes =
                          corpus->validation.end ? vf_validator_host_bytes(&course->validator) : 0};
    vf_tally_audition(&tally, &course->audition, s);
    s->needs.loader_bytes += tally.host_bytes;
    s->arena.space.least_bytes = course->validator.pieces.plan.bytes;
    return true;
}

static bool build_heaviest(vf_course *course, const vf_corpus *corpus, vf_extent largest) {
    vf_session *s = &course->session;
    vf_extent *extents = vf_alloc(corpus->batch_size, sizeof *extents, s->error);
    course->loading.room = largest; // a broken clip's stand-in may be in the batch already
    for (int i = 0; extents && i < corpus->batch_size; i++) {
        // The longest clips may fall to any rank.
        vf_extent *extent = &extents[(course->loading.share.first + i) % corpus->batch_size];
        *extent = vf_extent_as_cut(corpus, corpus->heaviest[i]);
        course->loading.room = vf_extent_sum(course->loading.room, *extent);
    }
    bool ok = extents && vf_session_build_step(s, course->step.sketch, extents);
    vf_free(extents);
    return ok;
}

static bool name_costliest(vf_course *course, vf_corpus *corpus) {
    bool validates = course->appraiser.routine.least.bytes > course->step.least.bytes;
    const vf_load *load = validates ? &corpus->validation_load : &corpus->training_load;
    const vf_dataset *d = validates ? vf_validation_data(corpus) : &corpus->dataset;
    vf_error *error = course->session.error;
    return vf_costly_clips_add(&course->costliest, d, load->most_frames_clip, error) &&
           (course->costliest.items[0].symbols == load->largest.symbols ||
            vf_costly_clips_add(&course->costliest, d, load->most_symbols_clip, error));
}

// The start is planned even for a run that resumes, so that its budget gives the same plans.
static bool plan_text_model(vf_course *course, vf_corpus *corpus) {
    vf_session *s = &course->session;
    vf_extent largest = vf_extent_as_cut(corpus, corpus->training_load.largest);
    if (!vf_routine_open(&course->step, vf_step_sketch(s, corpus->batch_size), &s->arena, largest,
                         s->error) ||
        !vf_open_start(&course->start, s, corpus->batch_size, largest) ||
        (corpus->validation.end &&
         !vf_appraiser_open(&course->appraiser, s->model, &s->arena,
                            vf_extent_as_cut(corpus, corpus->validation_load.largest), s->error)) ||
        (corpus->validation.end && (course->affords_codec || !vf_codec_of(s->kind)) &&
         !vf_audition_open_text(&course->audition, s, &course->appraiser)) ||
        !build_heaviest(course, corpus, largest) || !name_costliest(course, corpus))
        return false;
    vf_tally tally = {0};
    if (course->appraiser.model)
        vf_tally_appraiser(&tally, &course->appraiser);
    vf_tally_audition(&tally, &course->audition, s);
    s->needs.loader_bytes += tally.host_bytes;
    tally.host_bytes = 0;
    vf_tally_routine(&tally, &course->step);
    vf_tally_routine(&tally, &course->start);
    s->needs.runtime_bytes += tally.host_bytes + tally.shaping_bytes + corpus->lasting_text_bytes;
    s->needs.shaping_bytes = tally.shaping_bytes;
    s->needs.annex_bytes = tally.annex_bytes;
    s->arena.space.least_bytes = course->step.least.bytes = tally.space_bytes;
    s->fallback = &course->step.least;
    return true;
}

static void undo_fit(vf_course *course) {
    vf_transfer_close(&course->session.transfer);
    vf_audition_close(&course->audition);
    vf_validator_close(&course->validator);
    vf_routine_close(&course->step);
    vf_routine_close(&course->start);
    vf_appraiser_close(&course->appraiser);
    vf_costly_clips_free(&course->costliest);
}

typedef struct {
    vf_course *course;
    vf_corpus *corpus;
} fitting;

static bool attempt(void *context, int64_t request) {
    vf_course *course = ((fitting *)context)->course;
    vf_corpus *corpus = ((fitting *)context)->corpus;
    vf_session *s = &course->session;
    undo_fit(course);
    course->loading = (vf_loader_settings){
        .dataset = &corpus->dataset,
        .sampling = {corpus->dataset.clips.items, corpus->training_clips, corpus->batch_size,
                     s->model->seed, !s->job->options.no_length_groups},
        .recipe = s->model->examples,
        .share = vf_share_of(s, corpus->batch_size)};
    if (!(s->kind->text ? plan_text_model(course, corpus) : plan_vocoder(course, corpus)))
        return false;
    vf_size_inboxes(s, corpus->batch_size, course->loading.room);
    s->needs.loader_bytes += vf_dataset_host_bytes(&corpus->dataset) +
                             vf_dataset_host_bytes(&corpus->other) +
                             vf_loader_host_bytes(&course->loading) + VF_WATCHER_BYTES;
    // The heap keeps what the loader's thread and this one free apart, so each counts a decoder.
    if (corpus->validation.end)
        s->needs.loader_bytes += VF_RECORDING_BYTES + vf_validation_data(corpus)->extra_bytes;
    s->needs.runtime_bytes += vf_ram_disk_bytes(s);
    s->needs.reading_bytes = vf_max(corpus->dataset.reading_bytes, corpus->other.reading_bytes) +
                             corpus->passing_text_bytes;
    return vf_session_fit(s, request);
}

static bool fit(vf_course *course, vf_corpus *corpus, int64_t request) {
    return vf_fit_or_spill(&course->session, attempt, &(fitting){course, corpus}, request);
}

void vf_course_close(vf_course *course) {
    undo_fit(course);
    vf_session_close(&course->session);
}

static const vf_log silence;

typedef struct {
    vf_budget budget;
    double cost;         // of the heaviest step
    bool is_whole;       // whether that takes all its clips at once
    int64_t batch_bytes; // the part of the least budget that grows with the batch
} prospect;

static double heaviest_cost(const vf_session *s) {
    return s->plan.clips ? s->plan.cost : INFINITY;
}

static int64_t batch_bytes(const vf_course *course) {
    const vf_session *s = &course->session;
    const vf_loader_settings *l = &course->loading;
    int64_t plan_bytes = s->fallback ? s->needs.shaping_bytes + vf_plan_host_bytes(s->fallback)
                                     : s->needs.planning_bytes;
    return plan_bytes + 2 * vf_batch_host_bytes(&l->recipe.fields, l->sampling.batch_size, l->room);
}

// Fits a silent copy of the session, with a change. False if that fails.
static bool foresee(const vf_session *s, vf_corpus *corpus, vf_change c, int64_t request,
                    prospect *p) {
    vf_error fault = {0};
    vf_course other = {.session = {.job = s->job,
                                   .error = &fault,
                                   .log = &silence,
                                   .device = s->device,
                                   .room = s->room,
                                   .team = s->team,
                                   .threads = c.threads ? c.threads : s->threads,
                                   .never_spills = c.never_spills,
                                   .segment_frames = c.segment_frames,
                                   .scans_keep = c.scans_keep,
                                   .run_folder = s->run_folder,
                                   .steps_ahead = s->steps_ahead,
                                   .kind = s->kind}};
    other.session.device.gpu = NULL; // the connection stays with `s`
    vf_config *config = &other.session.config;
    bool ok = vf_config_begin(config, &s->kind->schema, &silence, &fault) &&
              vf_config_overlay(config, s->config.values, "the config");
    for (int i = 0; ok && i < VF_COUNT(c.assignments) && c.assignments[i]; i++)
        ok = vf_config_assign(config, c.assignments[i], "--set");
    ok = ok && vf_session_open_model(&other.session, VF_FOR_TRAINING) &&
         fit(&other, corpus, request);
    *p = (prospect){other.session.budget, heaviest_cost(&other.session),
                    other.session.plan.micro_batch == other.session.graph.share.clips,
                    ok ? batch_bytes(&other) : 0};
    p->budget.device = p->budget.device ? s->device.id : NULL;
    vf_course_close(&other);
    return ok;
}

// Longer segments form the weights' gradients less often, and scans that keep their gates compute
// less again. Both hold more at once, and so may make a budget divide the batch. Zeroed if nothing
// beats the usual.
static vf_change best_scans(const vf_session *s, vf_corpus *corpus) {
    enum { USUAL = VF_USUAL_SEGMENT_FRAMES };
    // By rising cost, if the batch stays whole.
    static const vf_change choices[] = {{.segment_frames = 2 * USUAL, .scans_keep = true},
                                        {.segment_frames = USUAL, .scans_keep = true},
                                        {.segment_frames = 2 * USUAL},
                                        {.segment_frames = USUAL / 2}};
    bool is_whole = s->plan.micro_batch == s->graph.share.clips;
    double least_cost = WORTHWHILE_COST * heaviest_cost(s);
    vf_change best = {0};
    for (int i = 0; i < VF_COUNT(choices); i++) {
        vf_change c = choices[i];
        c.never_spills = !s->arena.annex;
        prospect p;
        if (is_whole != (c.segment_frames >= USUAL) ||
            !foresee(s, corpus, c, s->budget.bytes, &p) ||
            !vf_budget_fits(p.budget, &(vf_error){0}) || !(p.cost < least_cost))
            continue;
        best = c;
        least_cost = p.cost;
        if (p.is_whole)
            break;
    }
    return best;
}

static int64_t spare_host_bytes(vf_budget b) {
    return b.device ? (b.host_limit ? b.host_limit : b.host_room) - b.host_minimum
                    : b.bytes - b.minimum;
}

// The least budget stays that of the usual scans.
static bool tune_segments(vf_course *course, vf_corpus *corpus) {
    vf_session *s = &course->session;
    vf_budget budget = s->budget;
    // Foreseeing must keep to the budget too.
    if (!vf_has_scans(&s->graph) || course->keeps_usual_scans || budget.bytes < budget.minimum ||
        spare_host_bytes(budget) < 2 * course->step.shaping_bytes)
        return true;
    vf_change c = best_scans(s, corpus);
    if (!c.segment_frames)
        return true;
    int64_t unspilled_minimum = s->unspilled_minimum;
    s->segment_frames = c.segment_frames;
    s->scans_keep = c.scans_keep;
    bool ok = fit(course, corpus, budget.bytes);
    s->budget.minimum = budget.minimum;
    s->unspilled_minimum = unspilled_minimum;
    return ok;
}

// Samples are never worth spilling for, nor a refusal.
static bool afford_codec(vf_course *course, vf_corpus *corpus) {
    vf_session *s = &course->session;
    vf_budget budget = s->budget;
    if (!vf_codec_of(s->kind) || !corpus->validation.end || s->arena.annex ||
        !vf_budget_fits(budget, &(vf_error){0}) ||
        spare_host_bytes(budget) < VF_SPARE_FOR_CODEC_AUDITION * vf_codec_audition_bytes(s))
        return s->error->status == VF_OK;
    course->affords_codec = true;
    if (!fit(course, corpus, budget.bytes))
        return false;
    course->affords_codec = !s->arena.annex && vf_budget_fits(s->budget, &(vf_error){0});
    s->budget.minimum = budget.minimum;
    return course->affords_codec || fit(course, corpus, budget.bytes);
}

// A budget that suffices is fitted without a look at spilling, which only a report or a
// refusal needs.
static void find_minimum(vf_session *s, vf_corpus *corpus) {
    bool starts = s->device_use == VF_USE_DEVICE && vf_budget_fits(s->budget, &(vf_error){0});
    if (starts || s->arena.annex || s->budget.bytes < s->budget.minimum)
        return;
    int64_t minimum = vf_minimum_with(s, corpus, (vf_change){0});
    s->unspilled_minimum = s->budget.minimum;
    s->budget.minimum = minimum ? minimum : s->budget.minimum;
}

// Where planning itself breaks the budget, the least one is scaled up from a smaller batch's.
static void add_estimate_to_refusal(vf_course *course, const vf_corpus *corpus) {
    enum { DIVISOR = 8 };
    vf_session *s = &course->session;
    undo_fit(course);
    vf_graph_free(&s->graph);
    vf_plan_free(&s->plan);
    vf_corpus smaller = *corpus;
    prospect p;
    do {
        smaller.batch_size /= DIVISOR;
        if (smaller.batch_size < s->team.seat.ranks)
            return;
    } while (!foresee(s, &smaller, (vf_change){0}, 1, &p));
    int64_t more = p.batch_bytes * (corpus->batch_size - smaller.batch_size) / smaller.batch_size;
    if (p.budget.minimum + more <= s->job->options.memory)
        return;
    vf_error refusal = *s->error;
    *s->error = (vf_error){0};
    vf_error_set(s->error, refusal.status,
                 "%s By an estimate, give --memory %s; --batch-size %d would need %s.",
                 refusal.message, vf_size_flag(p.budget.minimum + more).text, smaller.batch_size,
                 vf_size_flag(p.budget.minimum).text);
}

int64_t vf_last_step(const vf_session *s, const vf_corpus *corpus) {
    if (s->job->options.steps)
        return s->job->options.steps;
    if (s->model->steps)
        return s->model->steps;
    int64_t epochs = vf_max(s->model->epochs - s->voice.origin.epoch, 0);
    int64_t steps = epochs * (corpus->training_clips / corpus->batch_size);
    return vf_max(s->voice.origin.step + steps, s->model->min_steps);
}

bool vf_course_fit(vf_course *course, vf_corpus *corpus, int64_t request) {
    vf_session *s = &course->session;
    s->steps_ahead =
        vf_last_step(s, corpus) - (s->resumes ? s->voice.shelved_step : s->voice.origin.step);
    course->affords_codec = false;
    if (!fit(course, corpus, request)) {
        if (vf_heap_limit_now().was_exceeded && !s->device.family)
            add_estimate_to_refusal(course, corpus);
        return false;
    }
    if (!tune_segments(course, corpus) || !afford_codec(course, corpus))
        return false;
    find_minimum(s, corpus);
    return true;
}

bool vf_course_keep_usual_scans(vf_course *course, vf_corpus *corpus) {
    vf_session *s = &course->session;
    course->keeps_usual_scans = true;
    if (!s->segment_frames)
        return true;
    s->segment_frames = 0;
    s->scans_keep = false;
    return vf_course_fit(course, corpus, s->budget.bytes);
}

int64_t vf_minimum_with(const vf_session *s, vf_corpus *corpus, vf_change change) {
    prospect p;
    return foresee(s, corpus, change, 1, &p) ? p.budget.minimum : 0;
}

static bool may_fit(const vf_session *s, const vf_corpus *listed) {
    int64_t request = s->job->options.memory;
    if (request <= 0 || s->kind->text || listed->dataset.clips.count <= FEW_CLIPS)
        return true;
    // Dividing would reorder the clips, and only their numbers matter here.
    vf_corpus guess = *listed;
    guess.training_clips = listed->dataset.clips.count;
    guess.batch_size = (int)vf_min(s->model->batch_size, guess.training_clips);
    guess.validation.end =
        vf_leads(&s->team) && (!s->job->options.validation || listed->other.path);
    prospect p;
    if (!foresee(s, &guess, (vf_change){0}, request, &p) ||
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
           vf_corpus_measure(corpus, s, run);
}
