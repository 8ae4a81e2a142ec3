// `train`: the step loop, with validation, checkpoints and resuming. Every rank runs it, and only
// the leader has the run's folder open.
#include "train/exchange/sequel.h"
#include "train/run/batch_file.h"
#include "train/run/codes.h"
#include "train/run/course.h"
#include "train/run/resume.h"
#include "train/run/run_folder.h"
#include "train/run/step.h"
#include "train/run/teamwork.h"
#include "train/run/tuning.h"
#include "train/session/spill.h"
#include "train/session/weights.h"
#include "train/speech/codec_file.h"
#include "watch/run_page.h"

#include <inttypes.h>
#include <math.h>

// The original's.
enum { VALIDATE_EVERY = 1000, SAVE_EVERY = 5000 };

enum { CHECKPOINTS_KEPT = 3, SKIPS_THAT_STOP = 5, MOST_BATCHES_SAVED = 25 };

typedef struct {
    vf_course course;
    vf_corpus corpus;
    vf_run_folder run;
    vf_watcher watcher;
    vf_loader *loader;
    vf_step_request next;          // if `posted`, its batch is on the device already
    int64_t first_step, last_step; // it goes on after the first
    double deadline;               // by vf_seconds_now
    double step_seconds;           // a moving average
    int64_t step, saved_step;
    int skips_in_a_row, batches_saved;
    bool stopping; // the caller has asked to
} training;

static bool leads(const training *t) {
    return vf_leads(&t->course.session.team);
}

// With another number of ranks the rounding changes anyway, and so does each one's part of a
// machine.
static int64_t remembered_budget(const training *t) {
    const vf_seat *seat = &t->course.session.team.seat;
    return t->run.step && t->run.default_budgets.count == seat->ranks
               ? t->run.default_budgets.items[seat->rank]
               : 0;
}

static bool remember_budgets(training *t, int64_t own) {
    vf_session *s = &t->course.session;
    t->run.default_budgets.count = 0;
    for (int rank = 0; rank < s->team.seat.ranks; rank++)
        if (!VF_PUSH(t->run.default_budgets, s->error, rank == s->team.seat.rank ? own : 0))
            return false;
    return vf_team_greatest(&s->team, t->run.default_budgets.items, s->team.seat.ranks, s->error);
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

static bool settle_steps(training *t) {
    const vf_session *s = &t->course.session;
    t->first_step = vf_max(t->run.step, s->voice.origin.step);
    t->last_step = vf_last_step(s, &t->corpus);
    return s->resumes || vf_sequel_has_steps_left(s, t->last_step);
}

static bool prepare(training *t, const char *model, const char *data, const char *folder) {
    vf_session *s = &t->course.session;
    const vf_options *o = &s->job->options;
    if (vf_same_file(folder, data))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--out %s is the dataset, and the run's samples would be taken for clips. "
                       "Give --out a new folder.",
                       folder);
    if (!vf_run_inspect(&t->run, folder, s->error))
        return false;
    bool resuming = t->run.step > 0;
    s->resumes = resuming;
    s->fine_tunes = !resuming;
    if (!vf_session_configure(s, model, resuming ? folder : o->init))
        return false;
    t->run.step = resuming ? s->voice.shelved_step : 0;
    if (!vf_session_open_model(s, VF_FOR_TRAINING) ||
        (resuming && !vf_may_resume(s, t->run.step)) || !vf_weights_match(s, resuming) ||
        !vf_corpus_open(&t->corpus, s, data, folder, true))
        return false;
    uint32_t fingerprint = vf_dataset_fingerprint(&t->corpus.dataset);
    if (resuming && t->run.data && t->run.data != fingerprint)
        vf_say(s->log,
               "warning: these are not the clips that %s was last trained on. Going on, with "
               "another shuffle, validation set and length of epoch.",
               folder);
    t->run.data = fingerprint;
    if (resuming)
        vf_warn_of_other_mels(s->log, folder, t->run.mels, t->corpus.dataset.mels_fingerprint);
    t->run.mels = t->corpus.dataset.mels_fingerprint;
    return settle_steps(t) && vf_agree_on_run(s, &t->corpus, t->first_step, t->last_step);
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

// A flag outranks the config.
static int64_t interval(const training *t, int64_t flag, int64_t usual) {
    int64_t configured = t->course.session.model->checkpoint_steps;
    return flag ? flag : configured ? configured : usual;
}

static int64_t kept(const training *t) {
    int64_t flag = t->course.session.job->options.keep;
    return flag ? flag : CHECKPOINTS_KEPT;
}

// Keeping all has no end, so only the next is counted then.
static bool has_room_on_disk(const training *t) {
    const vf_session *s = &t->course.session;
    int64_t every = interval(t, s->job->options.save_every, SAVE_EVERY);
    int64_t saves =
        kept(t) == VF_KEEP_ALL ? 1 : vf_ceil_div(t->last_step, every) - t->first_step / every;
    return vf_shelf_has_room(t->run.path, saves, kept(t), vf_checkpoint_bytes(s),
                             vf_spill_bytes_beside(s, t->run.path), s->error);
}

static bool open_folder(training *t) {
    vf_session *s = &t->course.session;
    if (!has_room_on_disk(t) || !vf_run_begin(&t->run, s->config.values, s->log, s->error))
        return false;
    // A validation that was cut off is held again, samples and all.
    vf_watcher_open(&t->watcher, vf_facts_of_run(s, &t->corpus, t->last_step),
                    t->run.validated ? t->run.step : t->run.step - 1, kept(t) == VF_KEEP_ALL);
    return vf_corpus_save_index(&t->corpus, t->run.path, s->error);
}

static void say_how_it_starts(const training *t) {
    const vf_session *s = &t->course.session;
    if (t->run.step)
        vf_say(s->log, "resuming from %s", vf_voice_path(&s->voice));
    else if (vf_codec_of(s->kind) && !vf_voice_path(&s->voice))
        vf_say(s->log,
               "starting from random weights. To fine-tune, give the published ones with --init.");
    vf_say(s->log, "%s/" VF_RUN_PAGE_NAME " shows how it is going.", t->run.path);
}

static bool start(training *t) {
    vf_session *s = &t->course.session;
    vf_pieces *pieces = &t->course.validator.pieces;
    if (!fit_budget(t) || !vf_agree_on_plans(&t->course, &t->corpus) ||
        !vf_report(s, vf_corpus_clips(&t->corpus), (vf_advice){t->course.costliest}) ||
        (pieces->model && !vf_pieces_widen(pieces, s->plan.bytes, s->error)) ||
        !vf_team_meet(&s->team, s->error) || // so that a refusal on any rank writes nothing
        (leads(t) && !open_folder(t)) || !vf_encode_corpus(&t->corpus, s, t->run.path) ||
        !vf_weights_start(s, vf_session_plan(s)->bytes, t->run.step > 0) || !vf_start_together(s))
        return false;
    if (leads(t))
        say_how_it_starts(t);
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
    if (progress.json && leads(t) && !vf_run_record(&t->run, progress.json, s->error))
        return false;
    vf_watcher_note(&t->watcher, &progress);
    t->stopping |= !vf_session_progress(s, progress);
    return true;
}

static bool load_next(training *t, int64_t step) {
    vf_session *s = &t->course.session;
    t->next =
        (vf_step_request){step, epoch_at(t, step), vf_loader_next(t->loader, s->log, s->error)};
    return t->next.batch != NULL;
}

static bool post_next(void *context, vf_error *error) {
    (void)error; // it is the session's
    training *t = context;
    return load_next(t, t->next.number + 1) &&
           (t->next.posted = vf_post_step(&t->course.session, &t->next));
}

// Saves the state as that of `skips` steps ago, all of which changed nothing. The metrics reach the
// disk first, so that a checkpoint is never ahead of them.
static bool save_before(training *t, int skips) {
    vf_session *s = &t->course.session;
    if (t->step - skips <= t->saved_step || !leads(t))
        return true;
    t->saved_step = t->step - skips;
    vf_position position = {t->saved_step, s->skipped_steps - skips, epoch_at(t, t->saved_step + 1),
                            s->voice.origin, s->voice.position.had_extras};
    return vf_file_sync(&t->run.metrics, s->error) &&
           vf_checkpoint_save(s, t->run.path, position) &&
           vf_shelf_thin(t->run.path, kept(t), t->run.best_step, s->error);
}

static bool save(training *t) {
    return save_before(t, 0);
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
    if (!load_next(t, step))
        return false;
    vf_say(s->log, "warning: step %" PRId64 " was not applied: %s is not finite. Its clips:", step,
           flaw);
    name_clips(t, t->next.batch);
    if (t->batches_saved++ >= MOST_BATCHES_SAVED)
        return s->error->status == VF_OK;
    char *path = vf_run_file(&t->run, "skipped", step, ".safetensors", s->error);
    bool ok = path && vf_batch_write(t->next.batch, s->model, step, path, s->error);
    if (ok)
        vf_say(s->log, "saved its batch as %s, for `voicefit replay %s`.", path, s->kind->name);
    ok = ok && (t->batches_saved > 1 || save_before(t, 1)); // so that one can be replayed exactly
    vf_free(path);
    return ok;
}

static bool settle_batch(training *t, int64_t step) {
    vf_session *s = &t->course.session;
    bool ok = t->next.posted || load_next(t, step);
    for (int broken = -1; ok && !vf_has_same_batch(s, t->next.batch);) {
        vf_loader_pause(t->loader);
        ok = s->error->status == VF_OK && vf_share_broken_clips(s, &t->corpus.dataset, &broken);
        vf_loader_seek(t->loader, step, false);
        ok = ok && load_next(t, step);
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

static bool learn(training *t, int64_t step) {
    vf_session *s = &t->course.session;
    double began = vf_seconds_now();
    if (!settle_batch(t, step))
        return false;
    vf_step_request request = t->next;
    request.began = began;
    request.meanwhile = step < t->last_step ? post_next : NULL;
    request.context = t;
    vf_step_result result = {0};
    bool ok = shape_step(t, &request) && vf_take_step(s, request, &result) &&
              (!*result.flaw.text || report_flaw(t, step, result.flaw.text));
    if (ok) {
        t->skips_in_a_row = *result.flaw.text ? t->skips_in_a_row + 1 : 0;
        t->step_seconds +=
            (result.seconds - t->step_seconds) / (double)vf_min(step - t->first_step, 50);
        ok = announce(t, (voicefit_progress){VOICEFIT_STEP, step, .losses = result.losses,
                                             .loss_count = result.loss_count, .json = result.line});
    }
    vf_routine_rest(&t->course.step);
    vf_free(result.line);
    return ok;
}

static bool may_go_on(void *context) {
    training *t = context;
    return announce(t, (voicefit_progress){VOICEFIT_VALIDATING, t->step}) && !t->stopping;
}

static bool validate(training *t, int64_t step) {
    vf_session *s = &t->course.session;
    vf_appraiser *appraiser = &t->course.appraiser;
    vf_validation v = {vf_validation_data(&t->corpus), t->corpus.validation, s->log, may_go_on, t};
    vf_loader_pause(t->loader);
    if (appraiser->model ? !vf_appraise(appraiser, &v, s->error)
                         : !vf_validate(&t->course.validator, &v, s->error))
        return false;
    if (!v.clips_used)
        return true;
    if (!vf_audition_hold(&t->course.audition, &v, step, &t->watcher, s->error) ||
        (t->saved_step == step && !vf_run_note_error(&t->run, step, v.result, s->error)))
        return false;
    voicefit_loss loss = {"validation", v.result};
    char *line = vf_metrics_line(
        json_pack("{s:I, s:o}", "step", (json_int_t)step, loss.name, vf_metric(loss.value)),
        s->error);
    bool ok = line && announce(t, (voicefit_progress){VOICEFIT_VALIDATION, step, .losses = &loss,
                                                      .loss_count = 1, .json = line});
    vf_free(line);
    return ok;
}

// The skipped steps have changed nothing, so the state is still that of the last good one.
static bool give_up(training *t) {
    vf_session *s = &t->course.session;
    int64_t good = t->step - t->skips_in_a_row;
    return save_before(t, t->skips_in_a_row) &&
           VF_FAIL(
               s->error, VF_FAILED,
               "steps %" PRId64 " to %" PRId64 " were not finite, so training has stopped. %s "
               "Check the clips named above, or lower learning_rate and start a new --out, with "
               "--init from a checkpoint that was still learning.",
               good + 1, t->step,
               good > s->voice.origin.step
                   ? "The newest checkpoint holds the state from before them."
                   : "No step was good.");
}

static bool is_due(const training *t, int64_t flag, int64_t usual) {
    return t->step && t->step % interval(t, flag, usual) == 0;
}

static bool is_validated(const training *t) {
    return t->step == t->course.session.voice.origin.step + 1 ||
           is_due(t, t->course.session.job->options.validate_every, VALIDATE_EVERY);
}

// Saving comes before validation, which can be long; resuming makes up for one that was cut off.
static bool run_steps(training *t) {
    vf_session *s = &t->course.session;
    const vf_options *o = &s->job->options;
    t->deadline = o->minutes && leads(t) ? vf_seconds_now() + 60 * o->minutes : INFINITY;
    t->step = t->saved_step = t->first_step;
    bool ok = !t->run.step || t->run.validated || !is_validated(t) || validate(t, t->step),
         last = false;
    while (ok && vf_team_all(&s->team, !last && !t->stopping, s->error)) {
        ok = learn(t, ++t->step);
        last = t->step == t->last_step || vf_seconds_now() + t->step_seconds > t->deadline;
        if (ok && leads(t) &&
            (t->skips_in_a_row == SKIPS_THAT_STOP ||
             (last && t->skips_in_a_row == t->step - t->first_step)))
            return give_up(t);
        if (ok && (last || is_due(t, o->save_every, SAVE_EVERY)))
            ok = save(t);
        if (ok && !t->stopping && (last || is_validated(t)))
            ok = validate(t, t->step);
        if (t->step == t->first_step + 1 && !last)
            vf_session_measure_device(s);
    }
    vf_session_measure_device(s);
    if (s->error->status != VF_OK || !save(t))
        return false;
    if (t->step < t->last_step && leads(t))
        vf_say(s->log,
               "stopped after step %" PRId64 " of %" PRId64
               "; the same command goes on from there.",
               t->step, t->last_step);
    return true;
}

void vf_train(voicefit_job *job, const char *model, const char *data, const char *folder) {
    training t = {.course = {.session = vf_session_for(job, VF_USE_DEVICE)}};
    t.course.session.log = vf_watcher_overhear(&t.watcher, &job->log);
    if (vf_session_join(&t.course.session, job) && prepare(&t, model, data, folder)) {
        if (t.run.step < t.last_step && start(&t))
            run_steps(&t);
        else if (t.run.step >= t.last_step && leads(&t))
            vf_say(&job->log, "%s is already at step %" PRId64 ". Give a higher --steps to go on.",
                   folder, t.run.step);
    }
    vf_team_leave(&t.course.session.team, &job->error);
    vf_loader_stop(t.loader);
    vf_watcher_close(&t.watcher, &job->error);
    vf_run_close(&t.run);
    vf_course_close(&t.course);
    vf_corpus_close(&t.corpus);
}
