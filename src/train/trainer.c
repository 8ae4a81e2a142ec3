#include "train/trainer.h"

#include "infer/speaker.h"
#include "session/companions.h"
#include "session/continuation.h"
#include "session/offload.h"
#include "session/outputs.h"
#include "session/weights.h"
#include "train/adaptation_settings.h"
#include "train/data_parallel.h"
#include "train/preflight.h"
#include "train/preprocess.h"
#include "train/run_flags.h"

enum { VALIDATE_EVERY = 1000 };
// Of weights on the disk, above which a sample would take too long.
#define MAX_BYTES_A_FRAME (16 * VF_MIB)

// With another number of ranks the rounding changes anyway, and so does each one's part of a
// machine.
static int64_t remembered_budget(const vf_trainer *t) {
    const vf_rank_info *place = &t->plan.session.comm.rank_info;
    return t->run->step && t->run->record.default_budgets.count == place->ranks
               ? t->run->record.default_budgets.items[place->rank]
               : 0;
}

static bool remember_budgets(vf_trainer *t, int64_t own) {
    vf_session *s = &t->plan.session;
    t->run->record.default_budgets.count = 0;
    for (int rank = 0; rank < s->comm.rank_info.ranks; rank++)
        if (!VF_PUSH(t->run->record.default_budgets, s->error,
                     rank == s->comm.rank_info.rank ? own : 0))
            return false;
    return vf_comm_all_reduce_max(&s->comm, t->run->record.default_budgets.items,
                                  s->comm.rank_info.ranks, s->error);
}

// A default budget is remembered, because another would give another plan, and so other rounding.
static bool fit_budget(vf_trainer *t) {
    vf_session *s = &t->plan.session;
    int64_t request = s->options->memory, remembered = remembered_budget(t);
    if (request != VF_DEFAULT_BUDGET)
        return vf_training_plan_fit(&t->plan, &t->corpus, request) &&
               remember_budgets(t, remembered);
    if (!vf_training_plan_fit(&t->plan, &t->corpus, remembered))
        return false;
    if (remembered && s->budget.bytes >= s->budget.minimum &&
        vf_peak_bytes(&s->runner.arena, s->usage, &s->plan) <= s->budget.room.bytes) {
        s->budget.room.bytes =
            vf_max(s->budget.room.bytes, remembered); // the plan, at least, is free
    } else if (remembered) {
        vf_logf(s->log, "the run's earlier budget of %s no longer works here; choosing a new one.",
                vf_size_text(remembered).text);
        if (!vf_training_plan_fit(&t->plan, &t->corpus, VF_DEFAULT_BUDGET))
            return false;
    }
    return remember_budgets(t, s->budget.bytes);
}

static int64_t steps_an_epoch(const vf_trainer *t) {
    return t->corpus.training_clips / t->corpus.batch_size;
}

int64_t vf_epoch_of_step(const vf_trainer *t, int64_t step) {
    return vf_epoch_at(&t->plan.session, step, steps_an_epoch(t));
}

// A flag outranks the config.
static int64_t steps_between_validations(const vf_trainer *t) {
    const vf_session *s = &t->plan.session;
    int64_t flag = s->options->validate_every, configured = s->model->checkpoint_steps;
    return flag ? flag : configured ? configured : VALIDATE_EVERY;
}

bool vf_is_validation_due(const vf_trainer *t) {
    return t->step == t->plan.session.checkpoint.origin.step + 1 || t->step == t->last_step ||
           t->step % steps_between_validations(t) == 0;
}

// Whoever counts the steps gets metrics and a best checkpoint that do not depend on timing.
bool vf_validates_by_clock(const vf_trainer *t) {
    const vf_options *o = t->plan.session.options;
    return !o->steps && !o->validate_every;
}

static bool resolve_steps(vf_trainer *t) {
    vf_session *s = &t->plan.session;
    t->step = t->first_step = vf_max(t->run->step, s->checkpoint.origin.step);
    t->last_step = vf_is_out_of_time(s) ? t->first_step : vf_last_step(s, &t->corpus);
    t->checkpointer = vf_checkpointer_for(s, t->run, t->first_step);
    if (!s->resumes && !vf_continuation_has_steps_left(s, t->last_step))
        return false;
    if (!vf_agree_on_run(s, &t->corpus, t->first_step, t->last_step))
        return false;
    bool owes = s->resumes && t->step <= t->last_step && t->corpus.validation.end &&
                vf_is_validation_due(t) && !vf_run_is_validated(t->run);
    t->owes_validation = !vf_comm_all_true(&s->comm, !owes, s->error);
    return s->error->status == VF_OK;
}

bool vf_trainer_open(vf_trainer *t, voicefit_job *job, const char *model, const char *data,
                     const char *folder) {
    vf_session *s = &t->plan.session;
    const vf_options *o = &job->options;
    t->run = &t->resumption.run;
    vf_resume_begin(&t->resumption, job, model, folder);
    t->plan = vf_training_plan_for(job, VF_USE_DEVICE);
    s->log = vf_monitor_logger(&t->monitor, &job->log);
    if (!vf_session_join(s, job))
        return false;
    if (vf_same_file(folder, data))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--out %s is the dataset, and the run's samples would be taken for clips. "
                       "Give --out a new folder.",
                       folder);
    if (!vf_is_named_output("--out", folder, s->error) ||
        !vf_resume_open(&t->resumption, s, &t->corpus, model, data) || !resolve_steps(t))
        return false;
    t->broken_clips = t->corpus.dataset.blamed;
    // One record serves all ranks, so it cannot hold what they differ in.
    if (!vf_comm_all_equal(&s->comm, vf_machine_flags_digest(t->run->record.flags), s->error))
        vf_forget_machine_flags(t->run->record.flags);
    return s->error->status == VF_OK &&
           (o->force || !vf_trainer_is_rank_zero(t) ||
            (vf_run_may_replace_config(t->run, s->config.values, o->config, s->error) &&
             vf_may_keep_companions(s, folder)));
}

// Its batch is not grouped by length, since it stands for all the data.
static bool init_from_data(vf_trainer *t) {
    vf_session *s = &t->plan.session;
    vf_loader_settings ungrouped = t->plan.loading;
    ungrouped.sampling.groups_lengths = false;
    ungrouped.shard = (vf_shard){0}; // so that all ranks find the same clips broken
    if (!vf_loader_start(t->plan.loader, ungrouped, 1, s->error))
        return false;
    const vf_batch *batch = vf_loader_next(t->plan.loader, s->log, s->error);
    return batch && vf_init_from_data(s, batch);
}

static bool lock_folder(vf_trainer *t) {
    vf_session *s = &t->plan.session;
    int64_t steps = t->last_step - t->first_step;
    int64_t apart = vf_validates_by_clock(t) ? 1 : steps_between_validations(t);
    int64_t validations = t->corpus.validation.end ? 2 + steps / apart : 0;
    return vf_checkpointer_has_room(&t->checkpointer, t->last_step, validations) &&
           vf_run_lock(t->run, s->error) && vf_run_rewind(t->run, s->log, s->error) &&
           vf_checkpointer_try_file(&t->checkpointer) &&
           vf_corpus_save_index(&t->corpus, vf_run_place(t->run), s->error);
}

// This comes after the last refusal, so that a refused command changes nothing that is remembered.
static bool record_start(vf_trainer *t) {
    vf_session *s = &t->plan.session;
    if (!vf_run_write_config(t->run, s->config.values, s->error) ||
        !vf_keep_companions(s, vf_run_place(t->run)))
        return false;
    vf_run_facts facts = vf_facts_of_run(s, &t->corpus, t->last_step);
    facts.folder = vf_run_place(t->run);
    vf_monitor_set_best(&t->monitor, t->run->record.best_step, t->run->record.best_error);
    // A validation that was cut off is held again, samples and all.
    vf_monitor_open(&t->monitor, facts,
                    t->run->step ? t->run->step - t->owes_validation : VF_BASE_STEP - 1,
                    s->options->keep == VF_KEEP_ALL);
    if (t->run->step)
        vf_logf(s->log, "resuming from %s", vf_checkpoint_path(&s->checkpoint));
    else if (s->model->is_for_fine_tuning && !vf_checkpoint_path(&s->checkpoint))
        vf_logf(s->log,
                "starting from random weights. To fine-tune, give the published ones with --init.");
    vf_logf(s->log, "%s/" VF_RUN_PAGE_NAME " shows how it is going.", t->run->path);
    return true;
}

bool vf_trainer_plan(vf_trainer *t) {
    vf_session *s = &t->plan.session;
    if (!fit_budget(t) || !vf_agree_on_plans(&t->plan))
        return false;
    if (!vf_report(s, vf_corpus_clips(&t->corpus), (vf_advice){t->plan.costliest}))
        return false;
    if (t->resumption.no_fit.status != VF_OK)
        return vf_propagate(s->error, &t->resumption.no_fit);
    return vf_check_amount_of_speech(&t->corpus, s);
}

// Where the samples cannot be made after all, says why.
static void start_samples(vf_trainer *t) {
    vf_session *s = &t->plan.session;
    int64_t minimum = t->plan.samples_minimum;
    vf_error fault = {0};
    if (!t->plan.samples.evaluator && minimum > s->budget.bytes)
        vf_error_set(&fault, VF_NO_FIT, "they need --memory %s.", vf_size_flag(minimum).text);
    else if (!t->plan.samples.evaluator)
        vf_error_set(&fault, VF_NO_FIT, "they need a larger budget.");
    else if (s->type->is_autoregressive && vf_spilled_weight_bytes(s) > MAX_BYTES_A_FRAME)
        vf_error_set(&fault, VF_NO_FIT, "each frame would read the spilled weights again.");
    else
        vf_open_weights_files(s, &s->runner, s->weights_files, &fault);
    if (fault.status == VF_OK)
        return;
    vf_logf(s->log, "warning: writing no samples: %s `voicefit speak` makes one from a checkpoint.",
            fault.message);
    vf_sample_writer_close(&t->plan.samples);
}

bool vf_trainer_start(vf_trainer *t) {
    vf_session *s = &t->plan.session;
    // The ranks meet first, so that a refusal on any of them writes nothing.
    if (!vf_comm_barrier(&s->comm, s->error) || (vf_trainer_is_rank_zero(t) && !lock_folder(t)))
        return false;
    const char *folder = vf_run_place(t->run);
    if (!vf_preprocess(&t->corpus, s, folder))
        return false;
    if (vf_trainer_is_rank_zero(t) && s->type->embed_speaker &&
        !vf_keep_recordings(&t->corpus.dataset, t->corpus.training_clips, folder, s->error))
        return false;

    if (!vf_keep_library_choices(&s->device, folder, s->error) ||
        !vf_weights_start(s, s->resumes) || !vf_broadcast_weights(s))
        return false;
    if (vf_trainer_is_rank_zero(t) && !record_start(t))
        return false;
    if (t->corpus.validation.end && vf_monitor_is_open(&t->monitor))
        start_samples(t);
    bool is_new = !vf_checkpoint_path(&s->checkpoint);
    t->has_base_voice = !is_new;
    vf_tensor_file_close(&s->checkpoint.weights);
    if (is_new && s->model->data_init_passes && !init_from_data(t))
        return false;
    if (t->plan.has_planner && !vf_dynamic_graph_start_planner(s->step, s->error))
        return false;
    return vf_loader_start(t->plan.loader, t->plan.loading, t->first_step + 1, s->error);
}

void vf_trainer_remember_flags(vf_trainer *t) {
    vf_session *s = &t->plan.session;
    const vf_run_record *record = &t->run->record;
    bool has_changes = !json_equal(t->resumption.earlier_flags, record->flags) ||
                       json_object_size(record->config_changes);
    if (has_changes &&
        !(vf_run_lock(t->run, s->error) && vf_run_write_config(t->run, s->config.values, s->error)))
        return;
    vf_logf(s->log, "%s is already at step %" PRId64 ". Give a higher --%s to go on.", t->run->path,
            t->run->step, vf_is_out_of_time(s) ? "minutes" : "steps");
}

void vf_trainer_close(vf_trainer *t) {
    vf_session *s = &t->plan.session;
    vf_comm_finalize(&s->comm, s->error);
    // Another process may have the folder by now.
    bool holds_folder =
        vf_monitor_is_open(&t->monitor) && vf_run_check_lock(t->run, &(vf_error){0});
    vf_monitor_close(&t->monitor, holds_folder ? s->error : NULL);
    vf_training_plan_close(&t->plan);
    vf_corpus_close(&t->corpus);
    vf_resume_end(&t->resumption);
}
