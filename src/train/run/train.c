// `train`: the step loop, with validation, checkpoints and resuming. Every rank runs it, and only
// the leader has the run's folder open.
#include "train/exchange/sequel.h"
#include "train/outputs.h"
#include "train/run/batch_file.h"
#include "train/run/checkpointer.h"
#include "train/run/codes.h"
#include "train/run/course.h"
#include "train/run/resume.h"
#include "train/run/run_flags.h"
#include "train/run/step.h"
#include "train/run/teamwork.h"
#include "train/run/vetting.h"
#include "train/session/weights.h"
#include "train/speech/codec_file.h"
#include "watch/run_page.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { VALIDATE_EVERY = 1000, SKIPS_THAT_STOP = 5, MOST_BATCHES_SAVED = 25 };

typedef struct {
    vf_resumption resumption;
    vf_run_folder *run; // the resumption's
    vf_course course;
    vf_corpus corpus;
    vf_checkpointer checkpointer;
    vf_watcher watcher;
    vf_loader *loader;
    vf_step_request next; // if `posted`, its batch is on the device already

    int64_t first_step, last_step; // it goes on after the first
    int64_t step;                  // the last that is complete
    double deadline;               // by vf_seconds_now
    double step_seconds;           // a moving average
    double validation_seconds;     // of the last one
    int skips_in_a_row, batches_saved;
    int broken_clips;     // when they were last counted
    bool owes_validation; // of the first step, since an earlier process was cut off
    bool is_state_torn;   // by a step that failed halfway
    bool stopping;        // the caller has asked to
} training;

static bool leads(const training *t) {
    return vf_leads(&t->course.session.team);
}

// With another number of ranks the rounding changes anyway, and so does each one's part of a
// machine.
static int64_t remembered_budget(const training *t) {
    const vf_seat *seat = &t->course.session.team.seat;
    return t->run->step && t->run->record.default_budgets.count == seat->ranks
               ? t->run->record.default_budgets.items[seat->rank]
               : 0;
}

static bool remember_budgets(training *t, int64_t own) {
    vf_session *s = &t->course.session;
    t->run->record.default_budgets.count = 0;
    for (int rank = 0; rank < s->team.seat.ranks; rank++)
        if (!VF_PUSH(t->run->record.default_budgets, s->error, rank == s->team.seat.rank ? own : 0))
            return false;
    return vf_team_greatest(&s->team, t->run->record.default_budgets.items, s->team.seat.ranks,
                            s->error);
}

// A default budget is remembered, because another would give another plan, and so other rounding.
static bool fit_budget(training *t) {
    vf_session *s = &t->course.session;
    int64_t request = s->job->options.memory, remembered = remembered_budget(t);
    if (request != VF_DEFAULT_BUDGET)
        return vf_course_fit(&t->course, &t->corpus, request) && remember_budgets(t, remembered);
    if (!vf_course_fit(&t->course, &t->corpus, remembered))
        return false;
    if (remembered && s->budget.bytes >= s->budget.minimum &&
        vf_peak_bytes(&s->arena, s->needs, vf_session_plan(s)) <= s->budget.room.bytes) {
        s->budget.room.bytes =
            vf_max(s->budget.room.bytes, remembered); // the plan, at least, is free
    } else if (remembered) {
        vf_say(s->log, "the run's earlier budget of %s no longer works here; choosing a new one.",
               vf_size_text(remembered).text);
        if (!vf_course_fit(&t->course, &t->corpus, VF_DEFAULT_BUDGET))
            return false;
    }
    return remember_budgets(t, s->budget.bytes);
}

static int64_t steps_an_epoch(const training *t) {
    return t->corpus.training_clips / t->corpus.batch_size;
}

static int64_t epoch_at(const training *t, int64_t step) {
    return vf_epoch_at(&t->course.session, step, steps_an_epoch(t));
}

// A flag outranks the config.
static int64_t steps_between_validations(const training *t) {
    const vf_session *s = &t->course.session;
    int64_t flag = s->job->options.validate_every, configured = s->model->checkpoint_steps;
    return flag ? flag : configured ? configured : VALIDATE_EVERY;
}

static bool is_validation_due(const training *t) {
    return t->step == t->course.session.voice.origin.step + 1 || t->step == t->last_step ||
           t->step % steps_between_validations(t) == 0;
}

static bool settle_steps(training *t) {
    vf_session *s = &t->course.session;
    t->step = t->first_step = vf_max(t->run->step, s->voice.origin.step);
    t->last_step = vf_last_step(s, &t->corpus);
    t->checkpointer = vf_checkpointer_for(s, t->run, t->first_step);
    if (!s->resumes && !vf_sequel_has_steps_left(s, t->last_step))
        return false;
    if (!vf_agree_on_run(s, &t->corpus, t->first_step, t->last_step))
        return false;
    bool owes = s->resumes && t->step <= t->last_step && t->corpus.validation.end &&
                is_validation_due(t) && !vf_run_is_validated(t->run);
    t->owes_validation = !vf_team_all(&s->team, !owes, s->error);
    return s->error->status == VF_OK;
}

static bool prepare(training *t, const char *model, const char *data, const char *folder) {
    vf_session *s = &t->course.session;
    const vf_options *o = &s->job->options;
    if (vf_same_file(folder, data))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--out %s is the dataset, and the run's samples would be taken for clips. "
                       "Give --out a new folder.",
                       folder);
    if (!vf_is_named_output("--out", folder, s->error) ||
        !vf_resume_open(&t->resumption, s, &t->corpus, model, data) || !settle_steps(t))
        return false;
    t->broken_clips = t->corpus.dataset.blamed;
    // One record serves all ranks, so it cannot hold what they differ in.
    if (!vf_team_agrees(&s->team, vf_machine_flags_digest(t->run->record.flags), s->error))
        vf_forget_machine_flags(t->run->record.flags);
    return s->error->status == VF_OK &&
           (o->force || !leads(t) ||
            vf_run_may_replace_config(t->run, s->config.values, o->config, s->error));
}

// Its batch is not grouped by length, since it stands for all the data.
static bool start_from_data(training *t) {
    vf_session *s = &t->course.session;
    vf_loader_settings ungrouped = t->course.loading;
    ungrouped.sampling.groups_lengths = false;
    ungrouped.share = (vf_share){0}; // so that all ranks find the same clips broken
    vf_loader *loader = vf_loader_start(ungrouped, 1, s->error);
    const vf_batch *batch = loader ? vf_loader_next(loader, s->log, s->error) : NULL;
    bool ok = batch && vf_run_start(&t->course.start, batch, s->error);
    vf_loader_stop(loader);
    vf_heap_trim();
    return ok;
}

static bool lock_folder(training *t) {
    vf_session *s = &t->course.session;
    int64_t steps = t->last_step - t->first_step;
    int64_t validations = t->corpus.validation.end ? 2 + steps / steps_between_validations(t) : 0;
    return vf_checkpointer_has_room(&t->checkpointer, t->last_step, validations) &&
           vf_run_lock(t->run, s->error) && vf_run_rewind(t->run, s->log, s->error) &&
           vf_checkpointer_try_file(&t->checkpointer) &&
           vf_corpus_save_index(&t->corpus, vf_run_place(t->run), s->error);
}

// This comes after the last refusal, so that a refused command changes nothing that is remembered.
static bool record_start(training *t) {
    vf_session *s = &t->course.session;
    if (!vf_run_write_config(t->run, s->config.values, s->error))
        return false;
    vf_run_facts facts = vf_facts_of_run(s, &t->corpus, t->last_step);
    facts.folder = vf_run_place(t->run);
    // A validation that was cut off is held again, samples and all.
    vf_watcher_open(&t->watcher, facts, t->run->step - t->owes_validation,
                    s->job->options.keep == VF_KEEP_ALL);
    if (t->run->step)
        vf_say(s->log, "resuming from %s", vf_voice_path(&s->voice));
    else if (vf_codec_of(s->kind) && !vf_voice_path(&s->voice))
        vf_say(s->log,
               "starting from random weights. To fine-tune, give the published ones with --init.");
    vf_say(s->log, "%s/" VF_RUN_PAGE_NAME " shows how it is going.", t->run->path);
    return true;
}

static bool plan(training *t) {
    vf_session *s = &t->course.session;
    vf_pieces *pieces = &t->course.validator.pieces;
    return fit_budget(t) && vf_agree_on_plans(&t->course, &t->corpus) &&
           vf_report(s, vf_corpus_clips(&t->corpus), (vf_advice){t->course.costliest}) &&
           (!pieces->model || vf_pieces_widen(pieces, s->plan.bytes, s->error));
}

static bool start(training *t) {
    vf_session *s = &t->course.session;
    // The ranks meet first, so that a refusal on any of them writes nothing.
    if (!plan(t) || !vf_team_meet(&s->team, s->error) || (leads(t) && !lock_folder(t)))
        return false;
    if (!vf_encode_corpus(&t->corpus, s, vf_run_place(t->run)) ||
        !vf_weights_start(s, vf_session_plan(s)->bytes, s->resumes) || !vf_start_together(s) ||
        (leads(t) && !record_start(t)))
        return false;
    if (t->corpus.validation.end && vf_watcher_is_open(&t->watcher))
        vf_audition_start(&t->course.audition, s);
    bool is_new = !vf_voice_path(&s->voice);
    vf_tensor_file_close(&s->voice.weights);
    return (!is_new || !t->course.start.arena || start_from_data(t)) &&
           (t->loader = vf_loader_start(t->course.loading, t->first_step + 1, s->error));
}

static bool announce(training *t, voicefit_progress progress) {
    vf_session *s = &t->course.session;
    progress.total = t->last_step;
    progress.seconds_left = fmin(t->step_seconds * (double)(t->last_step - progress.done),
                                 fmax(0, t->deadline - vf_seconds_now()));
    if (leads(t) && !vf_run_check_lock(t->run, s->error))
        return false;
    if (leads(t) && progress.json && !vf_run_add_metrics(t->run, progress.json, s->error))
        return false;
    vf_watcher_note(&t->watcher, &progress);
    t->stopping |= !vf_session_progress(s, progress);
    return !leads(t) || vf_run_check_name(t->run, s->error);
}

static bool load_next(training *t, int64_t step, vf_error *error) {
    const vf_batch *batch = vf_loader_next(t->loader, t->course.session.log, error);
    t->next = (vf_step_request){step, epoch_at(t, step), batch};
    return batch != NULL;
}

// A loader that has failed fails again after the step, which must not be left half done.
static bool post_next(void *context, vf_error *error) {
    (void)error; // it is the session's
    training *t = context;
    return !load_next(t, t->next.number + 1, &(vf_error){0}) ||
           (t->next.posted = vf_post_step(&t->course.session, &t->next));
}

// That of `skips` steps ago, all of which changed nothing.
static vf_position position_before(const training *t, int skips) {
    const vf_session *s = &t->course.session;
    int64_t step = t->step - skips;
    return (vf_position){step, s->skipped_steps - skips, epoch_at(t, step + 1), s->voice.origin,
                         s->voice.position.had_extras};
}

static bool save_before(training *t, int skips) {
    return vf_checkpointer_save(&t->checkpointer, position_before(t, skips));
}

static void name_clips(const training *t, const vf_batch *batch) {
    const vf_session *s = &t->course.session;
    const vf_dataset *d = &t->corpus.dataset;
    vf_buffer room = {0};
    vf_row row;
    for (int i = 0; i < batch->count && vf_dataset_row(d, batch->clips[i], &row, &room, s->error);
         i++)
        vf_say(s->log, "  clip %d: %s, %.1f s from %.1f s", i, row.path,
               d->clips.items[batch->clips[i]].seconds, row.span.start);
    vf_free(room.items);
}

// The batch is loaded again, since a remote device's next one may have taken its place. That one is
// then posted again too, with the rates that it now has.
static bool report_flaw(training *t, int64_t step, const char *flaw) {
    vf_session *s = &t->course.session;
    if (!leads(t)) {
        t->next.posted = false;
        vf_loader_seek(t->loader, step + 1, false);
        return true;
    }
    vf_loader_seek(t->loader, step, true);
    if (!load_next(t, step, s->error))
        return false;
    vf_say(s->log, "warning: step %" PRId64 " was not applied: %s is not finite. Its clips:", step,
           flaw);
    name_clips(t, t->next.batch);
    if (t->batches_saved++ >= MOST_BATCHES_SAVED)
        return s->error->status == VF_OK;
    char *path = vf_run_file(t->run, "skipped", step, ".safetensors", s->error);
    bool ok = path && vf_batch_write(t->next.batch, s->model, step, path, s->error);
    if (ok)
        vf_say(s->log, "saved its batch as %s, for `voicefit replay %s`.", vf_path_shown(path).text,
               s->kind->name);
    ok = ok && (t->batches_saved > 1 || save_before(t, 1)); // so that one can be replayed exactly
    vf_free(path);
    return ok;
}

static bool settle_batch(training *t, int64_t step) {
    vf_session *s = &t->course.session;
    bool ok = t->next.posted || load_next(t, step, s->error);
    for (int broken = -1; ok && !vf_has_same_batch(s, t->next.batch);) {
        vf_loader_pause(t->loader);
        ok = s->error->status == VF_OK && vf_share_broken_clips(s, &t->corpus.dataset, &broken);
        vf_loader_seek(t->loader, step, false);
        ok = ok && load_next(t, step, s->error);
    }
    return ok;
}

static bool shape_step(training *t, vf_step_request *request) {
    vf_session *s = &t->course.session;
    vf_routine *routine = &t->course.step;
    if (s->fallback &&
        !vf_routine_shape(routine, request->batch->extents, request->number, s->error))
        return false;
    request->graph = s->fallback ? &routine->graph : &s->graph;
    request->plan = s->fallback ? vf_routine_plan(routine) : &s->plan;
    return true;
}

static bool vet_broken_clips(training *t) {
    int known = t->broken_clips;
    t->broken_clips = t->corpus.dataset.blamed;
    return t->broken_clips == known ||
           vf_vet_skips(&t->corpus, &t->course.session, t->course.session.error);
}

static bool learn(training *t) {
    vf_session *s = &t->course.session;
    int64_t step = t->step + 1;
    double began = vf_seconds_now();
    if (!settle_batch(t, step) || !vet_broken_clips(t))
        return false;
    vf_step_request request = t->next;
    request.began = began;
    request.meanwhile = step < t->last_step ? post_next : NULL;
    request.context = t;
    if (!shape_step(t, &request))
        return false;
    vf_step_result result;
    bool ok = vf_take_step(s, request, &result), is_skipped = *result.flaw.text;
    t->is_state_torn = !result.is_complete;
    if (result.is_complete) {
        t->step = step;
        t->skips_in_a_row = is_skipped ? t->skips_in_a_row + 1 : 0;
        t->step_seconds +=
            (result.seconds - t->step_seconds) / (double)vf_min(step - t->first_step, 50);
    }
    ok = ok && (!is_skipped || report_flaw(t, step, result.flaw.text)) &&
         announce(t, (voicefit_progress){VOICEFIT_STEP, step, .losses = result.losses,
                                         .loss_count = result.loss_count, .json = result.line});
    vf_routine_rest(&t->course.step);
    return ok;
}

static bool may_go_on(void *context) {
    training *t = context;
    return announce(t, (voicefit_progress){VOICEFIT_VALIDATING, t->step}) && !t->stopping;
}

// The line of metrics comes last, since it is what marks a validation as done.
static bool validate(training *t) {
    vf_session *s = &t->course.session;
    vf_appraiser *appraiser = &t->course.appraiser;
    vf_validation v = {vf_validation_data(&t->corpus), t->corpus.validation, s->log, may_go_on, t};
    double began = vf_seconds_now();
    vf_loader_pause(t->loader);
    if (appraiser->model ? !vf_appraise(appraiser, &v, s->error)
                         : !vf_validate(&t->course.validator, &v, s->error))
        return false;
    if (!v.clips_used)
        return s->error->status == VF_OK;
    if (!vf_checkpointer_save_if_best(&t->checkpointer, position_before(t, 0), v.result) ||
        !vf_audition_hold(&t->course.audition, &v, t->step, &t->watcher, s->error))
        return false;
    t->validation_seconds = vf_seconds_now() - began;
    voicefit_loss loss = {"validation", v.result};
    char line[VF_LINE_BYTES];
    json_t *metrics =
        json_pack("{s:I, s:o}", "step", (json_int_t)t->step, loss.name, vf_metric(loss.value));
    return vf_metrics_line(metrics, line, s->error) &&
           announce(t, (voicefit_progress){VOICEFIT_VALIDATION, t->step, .losses = &loss,
                                           .loss_count = 1, .json = line});
}

static bool is_finite_enough(const training *t, bool is_last) {
    const vf_session *s = &t->course.session;
    int64_t good = t->step - t->skips_in_a_row;
    if (!leads(t) || (t->skips_in_a_row < SKIPS_THAT_STOP && !(is_last && good == t->first_step)))
        return true;
    return VF_FAIL(
        s->error, VF_FAILED,
        "steps %" PRId64 " to %" PRId64 " were not finite, so training has stopped. %s "
        "Check the clips named above, or lower learning_rate and start a new --out, with "
        "--init from a checkpoint that was still learning.",
        good + 1, t->step,
        good > s->voice.origin.step ? "The newest checkpoint holds the state from before them."
                                    : "No step was good.");
}

// Saving comes before validation, which can be long; resuming makes up for one that was cut off.
static bool step_and_validate(training *t, bool *is_last) {
    if (!learn(t))
        return false;
    *is_last = t->step == t->last_step || vf_seconds_now() + t->step_seconds > t->deadline;
    if (!is_finite_enough(t, *is_last))
        return false;
    bool validates = *is_last || is_validation_due(t);
    double seconds_ahead = t->step_seconds + (validates ? t->validation_seconds : 0);
    if (*is_last
            ? !save_before(t, 0)
            : !vf_checkpointer_save_if_due(&t->checkpointer, position_before(t, 0), seconds_ahead))
        return false;
    return !validates || t->stopping || validate(t);
}

static bool run_steps(training *t) {
    vf_session *s = &t->course.session;
    double minutes = s->job->options.minutes;
    t->deadline = minutes && leads(t) ? vf_seconds_now() + 60 * minutes : INFINITY;
    if (t->owes_validation && !validate(t))
        return false;
    bool is_last = t->step == t->last_step;
    while (vf_team_all(&s->team, !is_last && !t->stopping, s->error)) {
        if (!step_and_validate(t, &is_last))
            return false;
        if (t->step == t->first_step + 1 && !is_last)
            vf_session_measure_device(s);
    }
    vf_session_measure_device(s);
    if (s->error->status != VF_OK || !save_before(t, 0))
        return false;
    if (t->step < t->last_step && leads(t))
        vf_say(s->log,
               "stopped after step %" PRId64 " of %" PRId64
               "; the same command goes on from there.",
               t->step, t->last_step);
    return true;
}

// The input was good enough to train on, so whatever has ended the run is a failure.
static void save_after_failure(training *t) {
    vf_session *s = &t->course.session;
    vf_error cause = *s->error;
    if (t->step == t->first_step)
        return;
    cause.status = cause.status == VF_BAD_INPUT ? VF_FAILED : cause.status;
    *s->error = (vf_error){0};
    if (!t->is_state_torn && !t->checkpointer.has_failed && !save_before(t, t->skips_in_a_row) &&
        strcmp(s->error->message, cause.message) != 0)
        vf_say(s->log, "the run could not be saved: %s", s->error->message);
    *s->error = cause;
}

static void remember_flags(training *t) {
    vf_session *s = &t->course.session;
    const vf_run_record *record = &t->run->record;
    bool has_changes = !json_equal(t->resumption.earlier_flags, record->flags) ||
                       json_object_size(record->config_changes);
    if (has_changes &&
        !(vf_run_lock(t->run, s->error) && vf_run_write_config(t->run, s->config.values, s->error)))
        return;
    vf_say(s->log, "%s is already at step %" PRId64 ". Give a higher --steps to go on.",
           t->run->path, t->run->step);
}

void vf_train(voicefit_job *job, const char *model, const char *data, const char *folder) {
    training t = {.run = &t.resumption.run};
    vf_session *s = &t.course.session;
    vf_resume_begin(&t.resumption, job, model, folder);
    *s = vf_session_for(job, VF_USE_DEVICE);
    s->log = vf_watcher_overhear(&t.watcher, &job->log);
    if (vf_session_join(s, job) && prepare(&t, model, data, folder)) {
        bool has_work = t.first_step < t.last_step || t.owes_validation;
        if (has_work && start(&t) && !run_steps(&t))
            save_after_failure(&t);
        else if (!has_work && leads(&t))
            remember_flags(&t);
    }
    vf_team_leave(&s->team, &job->error);
    vf_loader_stop(t.loader);
    // Another process may have the folder by now.
    bool holds_folder = vf_watcher_is_open(&t.watcher) && vf_run_check_lock(t.run, &(vf_error){0});
    vf_watcher_close(&t.watcher, holds_folder ? &job->error : NULL);
    vf_course_close(&t.course);
    vf_corpus_close(&t.corpus);
    vf_resume_end(&t.resumption);
}
