#include "train/course.h"

#include <string.h>

// The share of the clips set aside for validation, and a cap on the time that it takes.
enum { CLIPS_FOR_ONE_VALIDATED = 50, MOST_VALIDATION_CLIPS = 32 };

// Whose headers take under a second to read.
enum { FEW_CLIPS = 600 };

static void set_validation_aside(vf_corpus *c, const vf_log *log) {
    int clips = c->dataset.clips.count;
    if (clips == 1) {
        vf_say(log, "validating on the training clip, since there is no other.");
        c->validation = (vf_clip_range){0, 1};
        return;
    }
    int count = (int)vf_clamp(clips / CLIPS_FOR_ONE_VALIDATED, 1, MOST_VALIDATION_CLIPS);
    vf_dataset_set_aside(&c->dataset, count);
    c->training_clips = clips - count;
    c->validation = (vf_clip_range){c->training_clips, clips};
    vf_say(log, "setting %d aside for validation.", count);
}

static bool gather(vf_corpus *c, const vf_session *s, const char *data, bool unopened) {
    const char *validation = s->job->options.validation;
    *c = (vf_corpus){.dataset = {s->model->features.rate, unopened}};
    if (!vf_dataset_add(&c->dataset, data, s->log, s->error))
        return false;
    c->training_clips = c->dataset.clips.count;
    if (!validation) {
        set_validation_aside(c, s->log);
    } else if (strcmp(validation, "none") != 0) {
        if (!vf_dataset_add(&c->dataset, validation, s->log, s->error))
            return false;
        c->validation = (vf_clip_range){c->training_clips, c->dataset.clips.count};
    }
    c->batch_size = (int)vf_min(s->model->batch_size, c->training_clips);
    if (c->batch_size < s->model->batch_size)
        vf_say(s->log,
               "shrinking the batch from %d to %d, since there are no more clips to train on.",
               s->model->batch_size, c->batch_size);
    return true;
}

bool vf_corpus_open(vf_corpus *corpus, const vf_session *s, const char *data) {
    return gather(corpus, s, data, false);
}

bool vf_course_fit(vf_course *course, vf_corpus *corpus, int64_t request) {
    vf_session *s = &course->session;
    if (!vf_session_build_step(s, corpus->batch_size, false))
        return false;
    course->loading = (vf_loader_settings){.dataset = &corpus->dataset,
                                           .clips = corpus->training_clips,
                                           .batch_size = corpus->batch_size,
                                           .seed = s->model->seed,
                                           .level = s->model->level,
                                           .field_count = s->graph.inputs.count - 1,
                                           .make_example = s->kind->make_example,
                                           .context = s->model};
    for (int f = 0; f < course->loading.field_count; f++)
        course->loading.field_floats[f] = vf_unit_floats(s->graph.inputs.items[f].shape);
    s->needs.loader_bytes =
        vf_dataset_host_bytes(&corpus->dataset) + vf_loader_host_bytes(&course->loading);

    if (corpus->validation.end) {
        if (!vf_validator_open(&course->validator, s->model, &s->arena, s->error))
            return false;
        // The heap keeps what the loader's thread and this one free apart, so each counts a
        // decoder.
        s->needs.loader_bytes += vf_validator_host_bytes(&course->validator) + VF_RECORDING_BYTES +
                                 corpus->dataset.tag_bytes;
        s->arena.space.least_bytes = course->validator.pieces.plan.bytes;
    }
    return vf_session_fit(s, request);
}

void vf_course_close(vf_course *course) {
    vf_validator_close(&course->validator);
    vf_session_close(&course->session);
}

static const vf_log silence;

// Fits a silent copy of the session, with a change, and gives its budget. False if that fails.
static bool budget_with(const vf_session *s, vf_corpus *corpus, const char *assignment, int threads,
                        int64_t request, vf_budget *budget) {
    vf_error fault = {0};
    vf_course other = {.session = {.job = s->job,
                                   .error = &fault,
                                   .log = &silence,
                                   .device = s->device,
                                   .room = s->room,
                                   .threads = threads,
                                   .kind = s->kind}};
    other.session.device.gpu = NULL; // the connection stays with `s`
    vf_config *config = &other.session.config;
    bool ok = vf_config_begin(config, &s->kind->schema, &silence, &fault) &&
              vf_config_overlay(config, s->config.values, "the config") &&
              (!assignment || vf_config_assign(config, assignment, "--set")) &&
              vf_session_open_model(&other.session, VF_FOR_TRAINING) &&
              vf_course_fit(&other, corpus, request);
    *budget = other.session.budget;
    budget->device = budget->device ? s->device.id : NULL;
    vf_course_close(&other);
    return ok;
}

int64_t vf_minimum_with(const vf_session *s, vf_corpus *corpus, const char *assignment,
                        int threads) {
    vf_budget budget;
    return budget_with(s, corpus, assignment, threads, 1, &budget) ? budget.minimum : 0;
}

bool vf_refuse_early(const vf_session *s, const char *data) {
    int64_t request = s->job->options.memory;
    vf_session quiet = {.job = s->job, .error = &(vf_error){0}, .log = &silence, .model = s->model};
    vf_corpus listed = {0};
    vf_budget budget;
    bool judged = request > 0 && gather(&listed, &quiet, data, true) &&
                  listed.dataset.clips.count > FEW_CLIPS &&
                  budget_with(s, &listed, NULL, s->threads, request, &budget);
    vf_dataset_free(&listed.dataset);
    return judged && !vf_budget_fits(budget, s->error);
}

static json_t *items_json(const voicefit_item *items, int count, vf_error *error) {
    json_t *object = json_object();
    for (int i = 0; i < count; i++)
        vf_json_put(object, items[i].name, json_integer(items[i].bytes), error);
    return object;
}

static char *report_json(const voicefit_report *r, vf_error *error) {
    json_t *object = json_pack(
        "{s:i, s:b, s:I, s:I, s:I, s:o, s:i, s:i, s:f, s:f, s:o, s:s, s:I}", "clips", r->clips,
        "fits", r->fits, "budget", (json_int_t)r->budget, "peak", (json_int_t)r->peak, "minimum",
        (json_int_t)r->minimum, "ledger", items_json(r->ledger, r->ledger_count, error),
        "batch_size", r->batch_size, "micro_batch", r->micro_batch, "micro_batch_cost",
        r->micro_batch_cost, "recompute_cost", r->recompute_cost, "savings",
        items_json(r->savings, r->saving_count, error), "device", r->device, "host_peak",
        (json_int_t)r->host_peak);
    char *text = vf_json_text(object, JSON_INDENT(2) | JSON_REAL_PRECISION(3), error);
    json_decref(object);
    return text;
}

bool vf_report(const vf_session *s, int clips, const voicefit_item *savings, int saving_count) {
    const vf_plan *plan = &s->plan;
    voicefit_item ledger[VF_LEDGER_ITEMS];
    vf_fill_ledger(ledger, &s->arena, s->needs, plan);
    double ideal = vf_plan_ideal_cost(&s->graph);
    voicefit_report report = {
        .fits = vf_budget_fits(s->budget, &(vf_error){0}),
        .budget = s->budget.bytes,
        .peak = vf_peak_bytes(&s->arena, s->needs, plan),
        .minimum = s->budget.minimum,
        .clips = clips,
        .batch_size = s->graph.clips,
        .micro_batch = plan->micro_batch,
        .micro_batch_cost = plan->micro_batch < s->graph.clips
                                ? (plan->cost - plan->recompute_cost) / ideal - 1
                                : 0,
        .recompute_cost = plan->recompute_cost / ideal,
        .ledger = ledger,
        .ledger_count = VF_LEDGER_ITEMS,
        .savings = savings,
        .saving_count = saving_count,
        .device = s->device.id,
    };
    bool peak_is_resident = !s->device.family || s->device.facts.uses_host_memory;
    report.host_peak = s->budget.host_bytes + (peak_is_resident ? report.peak : 0);
    // With no card and no budget there is nothing to fill, so the answer is what the plan can use.
    if (s->device.family && !s->device.driver && s->job->options.memory == VF_DEFAULT_BUDGET)
        report.budget = vf_max(vf_round_up(report.peak, VF_MIB), report.minimum);
    char *json = report_json(&report, s->error);
    report.json = json;
    if (s->error->status == VF_OK && s->job->on_report)
        s->job->on_report(s->job->report_context, &report);
    vf_free(json);
    return s->error->status == VF_OK && vf_budget_fits(s->budget, s->error);
}
