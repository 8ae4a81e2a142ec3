#include "train/loop.h"

#include "train/adaptation.h"
#include "train/batch_file.h"
#include "train/data_parallel.h"
#include "train/preflight.h"

enum { SKIPS_THAT_STOP = 5, MAX_BATCHES_SAVED = 25 };

// The wait for the next samples grows with the run's age, between these two. It is longer where
// they would otherwise take more than their share of the time.
#define SHORTEST_WAIT_SECONDS 30
#define LONGEST_WAIT_SECONDS 300
#define MAX_SHARE_OF_TIME 0.03

// Counts time where --minutes will end the run first. Until a step is timed, the flags must tell.
static void estimate_rest(const vf_trainer *t, voicefit_progress *p) {
    const vf_options *o = t->plan.session.options;
    double time_left = fmax(t->deadline - vf_seconds_now(), 0);
    p->total = t->last_step;
    p->seconds_left = t->step_seconds * (double)(t->last_step - p->done);
    if (isinf(time_left) || (t->step_seconds ? p->seconds_left <= time_left : o->steps > 0))
        return;
    p->time_limit = 60 * o->minutes;
    p->seconds_left = time_left < t->step_seconds ? 0 : fmin(time_left, p->time_limit);
    p->total = t->step_seconds ? p->done + (int64_t)(p->seconds_left / t->step_seconds) : 0;
}

static bool report_progress(vf_trainer *t, voicefit_progress progress) {
    vf_session *s = &t->plan.session;
    estimate_rest(t, &progress);
    if (vf_trainer_is_rank_zero(t) && !vf_run_check_lock(t->run, s->error))
        return false;
    if (vf_trainer_is_rank_zero(t) && progress.json &&
        !vf_run_add_metrics(t->run, progress.json, s->error))
        return false;
    vf_monitor_add_metrics(&t->monitor, &progress);
    t->stopping |= !vf_session_progress(s, progress);
    return !vf_trainer_is_rank_zero(t) || vf_run_check_name(t->run, s->error);
}

static bool load_next(vf_trainer *t, int64_t step, vf_error *error) {
    const vf_batch *batch = vf_loader_next(t->plan.loader, t->plan.session.log, error);
    t->next = (vf_step_request){step, vf_epoch_of_step(t, step), batch};
    return batch != NULL;
}

// The planner's thread works on the next step all through this one.
static void begin_planning_next(void *context) {
    vf_trainer *t = context;
    const vf_lengths *lengths = vf_loader_expected_lengths(t->plan.loader);
    if (lengths)
        vf_dynamic_graph_prepare_next(t->plan.session.step, lengths, t->next.number + 1);
}

// The host's part of the next step, while the device works on this one. A loader that has failed
// fails again after the step, which must not be left half done.
static bool prepare_next(void *context, vf_error *error) {
    (void)error; // it is the session's
    vf_trainer *t = context;
    vf_session *s = &t->plan.session;
    if (!load_next(t, t->next.number + 1, &(vf_error){0}))
        return true;
    t->next.is_uploaded = vf_upload_step(s, &t->next);
    if (t->next.is_uploaded && !s->step->planner)
        vf_dynamic_graph_prepare_next(s->step, t->next.batch->lengths, t->next.number);
    return t->next.is_uploaded;
}

// That of `skips` steps ago, all of which changed nothing.
static vf_train_state state_before(const vf_trainer *t, int skips) {
    const vf_session *s = &t->plan.session;
    int64_t step = t->step - skips;
    return (vf_train_state){step,
                            s->skipped_steps - skips,
                            vf_epoch_of_step(t, step + 1),
                            s->checkpoint.origin,
                            s->checkpoint.train_state.had_extras,
                            vf_milliseconds_used(t)};
}

bool vf_trainer_save(vf_trainer *t, int skips) {
    return vf_checkpointer_save(&t->checkpointer, state_before(t, skips));
}

bool vf_trainer_save_if_due(vf_trainer *t, bool validates) {
    return vf_checkpointer_save_if_due(&t->checkpointer, state_before(t, 0),
                                       t->step_seconds + (validates ? t->validation_seconds : 0));
}

static void name_clips(const vf_trainer *t, const vf_batch *batch) {
    const vf_session *s = &t->plan.session;
    const vf_dataset *d = &t->corpus.dataset;
    vf_buffer room = {0};
    vf_row row;
    for (int i = 0; i < batch->count && vf_dataset_row(d, batch->clips[i], &row, &room, s->error);
         i++)
        vf_logf(s->log, "  clip %d: %s, %.1f s from %.1f s", i, row.path,
                d->clips.items[batch->clips[i]].seconds, row.span.start);
    vf_free(room.items);
}

// The batch is loaded again, since a discrete device's next one may have taken its place. That one
// is then uploaded again too, with the hyperparameters that it now has.
static bool report_non_finite(vf_trainer *t, int64_t step, const char *non_finite) {
    vf_session *s = &t->plan.session;
    if (!vf_trainer_is_rank_zero(t)) {
        t->next.is_uploaded = false;
        vf_loader_seek(t->plan.loader, step + 1, false);
        return true;
    }
    vf_loader_seek(t->plan.loader, step, true);
    if (!load_next(t, step, s->error))
        return false;
    vf_logf(s->log, "warning: step %" PRId64 " was not applied: %s is not finite. Its clips:", step,
            non_finite);
    name_clips(t, t->next.batch);
    if (t->batches_saved++ >= MAX_BATCHES_SAVED)
        return s->error->status == VF_OK;
    char *path = vf_run_file(t->run, "skipped", step, ".safetensors", s->error);
    bool ok = path && vf_batch_write(t->next.batch, s->model, step, path, s->error);
    if (ok)
        vf_logf(s->log, "saved its batch as %s, for `voicefit replay %s`.",
                vf_path_shown(path).text, s->type->name);
    ok = ok &&
         (t->batches_saved > 1 || vf_trainer_save(t, 1)); // so that one can be replayed exactly
    vf_free(path);
    return ok;
}

static bool fetch_batch(vf_trainer *t, int64_t step) {
    vf_session *s = &t->plan.session;
    bool ok = t->next.is_uploaded || load_next(t, step, s->error);
    for (int broken = -1; ok && !vf_has_same_batch(s, t->next.batch);) {
        vf_loader_pause(t->plan.loader);
        ok = s->error->status == VF_OK && vf_share_broken_clips(s, &t->corpus.dataset, &broken);
        vf_loader_seek(t->plan.loader, step, false);
        ok = ok && load_next(t, step, s->error);
    }
    return ok;
}

static bool check_broken_clips(vf_trainer *t) {
    int known = t->broken_clips;
    t->broken_clips = t->corpus.dataset.blamed;
    return t->broken_clips == known ||
           vf_check_skipped_clips(&t->corpus, &t->plan.session, t->plan.session.error);
}

bool vf_trainer_step(vf_trainer *t) {
    vf_session *s = &t->plan.session;
    int64_t step = t->step + 1;
    double began = vf_seconds_now();
    if (!fetch_batch(t, step) || !check_broken_clips(t) || !vf_advance_schedule(t))
        return false;
    vf_step_request request = t->next;
    request.began = began;
    request.on_planned = step < t->last_step && s->step->planner ? begin_planning_next : NULL;
    request.on_queued = step < t->last_step ? prepare_next : NULL;
    request.context = t;
    request.dropout_step = step;
    vf_step_result result;
    bool ok = vf_take_step(s, request, &result), is_skipped = *result.non_finite.text;
    vf_dynamic_graph_wait_for_planner(s->step);
    t->is_state_torn = result.has_begun && !result.is_complete;
    if (result.is_complete) {
        t->step = step;
        t->skips_in_a_row = is_skipped ? t->skips_in_a_row + 1 : 0;
        t->step_seconds +=
            (result.seconds - t->step_seconds) / (double)vf_min(step - t->first_step, 50);
    }
    ok = ok && (!is_skipped || report_non_finite(t, step, result.non_finite.text)) &&
         report_progress(t,
                         (voicefit_progress){VOICEFIT_STEP, step, .losses = result.losses,
                                             .loss_count = result.loss_count, .json = result.line});
    if (!s->step->planner)
        vf_dynamic_graph_release(s->step);
    return ok;
}

static bool may_go_on(void *context) {
    vf_trainer *t = context;
    return report_progress(t, (voicefit_progress){VOICEFIT_VALIDATING, t->step}) && !t->stopping;
}

static vf_validation validation_of(vf_trainer *t) {
    return (vf_validation){vf_validation_data(&t->corpus), t->corpus.validation, may_go_on, t};
}

static bool write_samples(vf_trainer *t, const vf_validation *v) {
    return vf_write_samples(&t->plan.samples, v, &t->corpus.sample_texts, t->step, &t->monitor);
}

// The line of metrics comes last, since it is what marks a validation as done.
static bool validate(vf_trainer *t) {
    vf_session *s = &t->plan.session;
    vf_validation v = validation_of(t);
    double began = vf_seconds_now();
    vf_loader_pause(t->plan.loader);
    if (!vf_fit_speaking_rate(t) || !vf_evaluate(&t->plan.evaluator, &v))
        return false;
    if (!v.clips_used)
        return s->error->status == VF_OK;
    if (!vf_checkpointer_save_if_best(&t->checkpointer, state_before(t, 0), v.result))
        return false;
    vf_monitor_set_best(&t->monitor, t->run->record.best_step, t->run->record.best_error);
    if (!write_samples(t, &v))
        return false;
    t->validation_seconds = vf_seconds_now() - began;
    voicefit_loss loss = {"validation", v.result};
    char line[VF_LINE_BYTES];
    json_t *metrics =
        json_pack("{s:I, s:o}", "step", (json_int_t)t->step, loss.name, vf_metric(loss.value));
    return vf_metrics_line(metrics, line, s->error) &&
           report_progress(t, (voicefit_progress){VOICEFIT_VALIDATION, t->step, .losses = &loss,
                                                  .loss_count = 1, .json = line});
}

static bool sample(vf_trainer *t) {
    vf_validation v = validation_of(t);
    if (!t->plan.samples.evaluator)
        return true;
    vf_loader_pause(t->plan.loader);
    if (!write_samples(t, &v))
        return false;
    vf_monitor_refresh(&t->monitor);
    return t->plan.session.error->status == VF_OK;
}

static bool do_and_wind_clock(vf_trainer *t, bool (*work)(vf_trainer *)) {
    double began = vf_seconds_now();
    bool ok = work(t);
    double now = vf_seconds_now();
    double wait = fmin(fmax(now - t->began, SHORTEST_WAIT_SECONDS), LONGEST_WAIT_SECONDS);
    t->samples_due = now + fmax(wait, (now - began) / MAX_SHARE_OF_TIME);
    return ok;
}

bool vf_trainer_validate(vf_trainer *t) {
    return do_and_wind_clock(t, validate);
}

bool vf_trainer_begin_samples(vf_trainer *t) {
    t->began = vf_seconds_now();
    t->samples_due = t->began + SHORTEST_WAIT_SECONDS;
    return t->step != VF_BASE_STEP || !t->has_base_voice || sample(t);
}

bool vf_trainer_sample_if_due(vf_trainer *t) {
    double now = vf_seconds_now();
    bool is_end_near = now + t->validation_seconds + SHORTEST_WAIT_SECONDS > t->deadline;
    if (now < t->samples_due || is_end_near || !t->corpus.validation.end)
        return true;
    return do_and_wind_clock(t, vf_validates_by_clock(t) ? validate : sample);
}

bool vf_check_divergence(const vf_trainer *t, bool is_last) {
    const vf_session *s = &t->plan.session;
    int64_t good = t->step - t->skips_in_a_row;
    if (!vf_trainer_is_rank_zero(t) ||
        (t->skips_in_a_row < SKIPS_THAT_STOP && !(is_last && good == t->first_step)))
        return true;
    return VF_FAIL(
        s->error, VF_FAILED,
        "steps %" PRId64 " to %" PRId64 " were not finite, so training has stopped. %s "
        "Check the clips named above, or lower learning_rate and start a new --out, with "
        "--init from a checkpoint that was still learning.",
        good + 1, t->step,
        good > s->checkpoint.origin.step ? "The newest checkpoint holds the state from before them."
                                         : "No step was good.");
}

// The input was good enough to train on, so whatever has ended the run is a failure.
void vf_save_after_failure(vf_trainer *t) {
    vf_session *s = &t->plan.session;
    vf_error cause = *s->error;
    if (t->step == t->first_step)
        return;
    cause.status = cause.status == VF_BAD_INPUT ? VF_FAILED : cause.status;
    *s->error = (vf_error){0};
    if (!t->is_state_torn && !t->checkpointer.has_failed &&
        !vf_trainer_save(t, t->skips_in_a_row) && strcmp(s->error->message, cause.message) != 0)
        vf_logf(s->log, "the run could not be saved: %s", s->error->message);
    *s->error = cause;
}
