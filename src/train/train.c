// `train`: the step loop, with validation, checkpoints and resuming.
#include "base/words.h"
#include "train/course.h"
#include "train/run_folder.h"
#include "train/step.h"
#include "train/weights.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// The original's.
enum { VALIDATE_EVERY = 1000, SAVE_EVERY = 5000 };

typedef struct {
    vf_course course;
    vf_corpus corpus;
    vf_run_folder run;
    vf_loader *loader;
    vf_step_request next; // if `posted`, its batch is on the device already
    int64_t last_step;
    double deadline;     // by vf_seconds_now
    double step_seconds; // a moving average
    int64_t step, saved_step;
    bool stopping; // the caller has asked to
} training;

static bool same_value(const vf_session *s, const char *key, const json_t *saved) {
    char *was = vf_json_text(saved, 0, s->error);
    char *is = vf_json_text(json_object_get(s->config.values, key), 0, s->error);
    bool same =
        was && is &&
        (strcmp(was, is) == 0 ||
         VF_FAIL(s->error, VF_BAD_INPUT,
                 "%s was trained with %s %s, but this command gives %s. Resume with the same "
                 "config, or start a new --out from these weights with --init.",
                 vf_voice_path(&s->voice), key, was, is));
    vf_free(was);
    vf_free(is);
    return same;
}

static bool may_resume(const vf_session *s, int64_t step) {
    vf_config saved;
    bool ok = vf_config_begin(&saved, &s->kind->schema, s->log, s->error) &&
              (s->voice.step == step || VF_FAIL(s->error, VF_BAD_INPUT,
                                                "%s is not voicefit's checkpoint of step %" PRId64
                                                ". Move it out of the folder.",
                                                vf_voice_path(&s->voice), step)) &&
              vf_voice_overlay_config(&s->voice, &saved);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(saved.values, key, value) {
        ok = ok && same_value(s, key, value);
    }
    vf_config_free(&saved);
    return ok;
}

// A default budget is remembered, because another would give another plan, and so other rounding.
static bool fit_budget(training *t) {
    vf_session *s = &t->course.session;
    int64_t request = s->job->options.memory, remembered = t->run.step ? t->run.default_budget : 0;
    if (request != VF_DEFAULT_BUDGET)
        return vf_course_fit(&t->course, &t->corpus, request);
    if (!vf_course_fit(&t->course, &t->corpus, remembered))
        return false;
    if (remembered && s->budget.bytes >= s->budget.minimum &&
        vf_peak_bytes(&s->arena, s->needs, &s->plan) <= s->budget.room.bytes) {
        s->budget.room.bytes =
            vf_max(s->budget.room.bytes, remembered); // the plan, at least, is free
    } else if (remembered) {
        vf_say(s->log, "the run's earlier budget of %s no longer works here; choosing a new one.",
               vf_size_text(remembered).text);
        if (!vf_session_refit(s, VF_DEFAULT_BUDGET))
            return false;
    }
    t->run.default_budget = s->budget.bytes;
    return true;
}

static bool prepare(training *t, const char *model, const char *data, const char *folder) {
    vf_session *s = &t->course.session;
    const vf_options *o = &s->job->options;
    if (!vf_run_inspect(&t->run, folder, s->error))
        return false;
    bool resuming = t->run.step > 0;
    if (!vf_session_configure(s, model, resuming ? folder : o->init) ||
        !vf_session_open_model(s, VF_FOR_TRAINING) || (resuming && !may_resume(s, t->run.step)) ||
        !vf_weights_match(s, resuming) || !vf_corpus_open(&t->corpus, s, data, folder, true))
        return false;
    uint32_t fingerprint = vf_dataset_fingerprint(&t->corpus.dataset);
    if (resuming && t->run.data && t->run.data != fingerprint)
        vf_say(s->log,
               "warning: these are not the clips that %s was last trained on. Going on, with "
               "another shuffle, validation set and length of epoch.",
               folder);
    t->run.data = fingerprint;
    int64_t steps_an_epoch = t->corpus.training_clips / t->corpus.batch_size;
    t->last_step = o->steps ? o->steps : s->model->epochs * steps_an_epoch;
    return true;
}

static bool start(training *t) {
    vf_session *s = &t->course.session;
    vf_pieces *pieces = &t->course.validator.pieces;
    if (!fit_budget(t) || !vf_report(s, vf_corpus_clips(&t->corpus), NULL, 0) ||
        (pieces->model && !vf_pieces_widen(pieces, s->plan.bytes, s->error)) ||
        !vf_run_begin(&t->run, s->config.values, s->log, s->error) ||
        !vf_corpus_save_index(&t->corpus, t->run.path, s->error) ||
        !vf_weights_start(s, s->plan.bytes, t->run.step > 0))
        return false;
    if (t->run.step)
        vf_say(s->log, "resuming from %s", vf_voice_path(&s->voice));
    vf_voice_close(&s->voice);
    t->loader = vf_loader_start(t->course.loading, t->run.step + 1, s->error);
    return t->loader != NULL;
}

static bool announce(training *t, voicefit_progress progress) {
    vf_session *s = &t->course.session;
    progress.total = t->last_step;
    progress.seconds_left = fmin(t->step_seconds * (double)(t->last_step - progress.done),
                                 fmax(0, t->deadline - vf_seconds_now()));
    if (progress.json && !vf_run_record(&t->run, progress.json, s->error))
        return false;
    t->stopping |= !vf_session_progress(s, progress);
    return true;
}

static bool load_next(training *t, int64_t step) {
    vf_session *s = &t->course.session;
    t->next = (vf_step_request){step, vf_epoch_of(&t->course.loading.sampling, step),
                                vf_loader_next(t->loader, s->log, s->error)};
    return t->next.batch != NULL;
}

static bool post_next(void *context, vf_error *error) {
    (void)error; // it is the session's
    training *t = context;
    return load_next(t, t->next.number + 1) &&
           (t->next.posted = vf_post_step(&t->course.session, &t->next));
}

static bool learn(training *t, int64_t step) {
    vf_session *s = &t->course.session;
    double began = vf_seconds_now();
    if (!t->next.posted && !load_next(t, step))
        return false;
    vf_step_request request = t->next;
    request.began = began;
    request.meanwhile = step < t->last_step ? post_next : NULL;
    request.context = t;
    vf_step_result result;
    bool ok = vf_take_step(s, request, &result);
    if (ok) {
        t->step_seconds +=
            (result.seconds - t->step_seconds) / (double)vf_min(step - t->run.step, 50);
        ok = announce(t, (voicefit_progress){VOICEFIT_STEP, step, .losses = result.losses,
                                             .loss_count = result.loss_count, .json = result.line});
    }
    vf_free(result.line);
    return ok;
}

static bool may_go_on(void *context) {
    training *t = context;
    return announce(t, (voicefit_progress){VOICEFIT_VALIDATING, t->step}) && !t->stopping;
}

static bool validate(training *t, int64_t step) {
    vf_session *s = &t->course.session;
    voicefit_loss loss = {.name = "validation"};
    int clips = 0;
    vf_loader_pause(t->loader);
    t->course.validator.may_go_on = may_go_on;
    t->course.validator.context = t;
    if (!vf_validate(&t->course.validator, vf_validation_data(&t->corpus), t->corpus.validation,
                     s->log, &loss.value, &clips, s->error))
        return false;
    if (!clips)
        return true;
    if (!isfinite(loss.value))
        return VF_FAIL(s->error, VF_FAILED,
                       "the validation error is not finite at step %" PRId64 ", so training has "
                       "stopped; checkpoints from earlier steps are intact. Lower learning_rate.",
                       step);
    char *line = vf_metrics_line(
        json_pack("{s:I, s:f}", "step", (json_int_t)step, loss.name, loss.value), s->error);
    bool ok = line && announce(t, (voicefit_progress){VOICEFIT_VALIDATION, step, .losses = &loss,
                                                      .loss_count = 1, .json = line});
    vf_free(line);
    return ok;
}

// The metrics reach the disk first, so that a checkpoint is never ahead of them.
static bool save(training *t) {
    vf_session *s = &t->course.session;
    bool saved = t->saved_step == t->step;
    t->saved_step = t->step;
    return saved ||
           (vf_file_sync(&t->run.metrics, s->error) && vf_checkpoint_save(s, t->run.path, t->step));
}

static bool is_validated(const vf_options *o, int64_t step) {
    return step == 1 ||
           (step && step % (o->validate_every ? o->validate_every : VALIDATE_EVERY) == 0);
}

// Saving comes before validation, which can be long; resuming makes up for one that was cut off.
static bool run_steps(training *t) {
    const vf_options *o = &t->course.session.job->options;
    t->deadline = o->minutes ? vf_seconds_now() + 60 * o->minutes : INFINITY;
    t->step = t->saved_step = t->run.step;
    bool ok = t->run.validated || !is_validated(o, t->step) || validate(t, t->step), last = false;
    while (ok && !last && !t->stopping) {
        ok = learn(t, ++t->step);
        last = t->step == t->last_step || vf_seconds_now() + t->step_seconds > t->deadline;
        if (ok && (last || t->step % (o->save_every ? o->save_every : SAVE_EVERY) == 0))
            ok = save(t);
        if (ok && !t->stopping && (last || is_validated(o, t->step)))
            ok = validate(t, t->step);
        if (t->step == t->run.step + 1 && !last)
            vf_session_measure_device(&t->course.session);
    }
    vf_session_measure_device(&t->course.session);
    return ok && save(t);
}

void vf_train(voicefit_job *job, const char *model, const char *data, const char *folder) {
    training t = {.course = {.session = vf_session_for(job, VF_USE_DEVICE)}};
    if (prepare(&t, model, data, folder)) {
        if (t.run.step >= t.last_step)
            vf_say(&job->log, "%s is already at step %" PRId64 ". Give a higher --steps to go on.",
                   folder, t.run.step);
        else if (start(&t))
            run_steps(&t);
    }
    vf_loader_stop(t.loader);
    vf_run_close(&t.run);
    vf_course_close(&t.course);
    vf_corpus_close(&t.corpus);
}
