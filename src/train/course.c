#include "train/course.h"

// Whose headers take under a second to read.
enum { FEW_CLIPS = 600 };

bool vf_course_fit(vf_course *course, vf_corpus *corpus, int64_t request) {
    vf_session *s = &course->session;
    if (!vf_session_build_step(s, corpus->batch_size, false))
        return false;
    course->loading = (vf_loader_settings){
        .dataset = &corpus->dataset,
        .sampling = {corpus->dataset.clips.items, corpus->training_clips, corpus->batch_size,
                     s->model->seed, !s->job->options.no_length_groups},
        .level = s->model->level,
        .field_count = s->graph.inputs.count - 1,
        .make_example = s->kind->make_example,
        .context = s->model};
    for (int f = 0; f < course->loading.field_count; f++)
        course->loading.field_floats[f] = vf_unit_floats(s->graph.inputs.items[f].shape);
    s->needs.loader_bytes = vf_dataset_host_bytes(&corpus->dataset) +
                            vf_dataset_host_bytes(&corpus->other) +
                            vf_loader_host_bytes(&course->loading);
    s->needs.reading_bytes = vf_max(corpus->dataset.reading_bytes, corpus->other.reading_bytes);

    if (corpus->validation.end) {
        if (!vf_validator_open(&course->validator, s->model, &s->arena, s->error))
            return false;
        // The heap keeps what the loader's thread and this one free apart, so each counts a
        // decoder.
        s->needs.loader_bytes += vf_validator_host_bytes(&course->validator) + VF_RECORDING_BYTES +
                                 vf_validation_data(corpus)->extra_bytes;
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

static bool may_fit(const vf_session *s, const vf_corpus *listed) {
    int64_t request = s->job->options.memory;
    if (request <= 0 || listed->dataset.clips.count <= FEW_CLIPS)
        return true;
    // Dividing would reorder the clips, and only their numbers matter here.
    vf_corpus guess = *listed;
    guess.training_clips = listed->dataset.clips.count;
    guess.batch_size = (int)vf_min(s->model->batch_size, guess.training_clips);
    guess.validation.end = !s->job->options.validation || listed->other.path;
    vf_budget budget;
    return !budget_with(s, &guess, NULL, s->threads, request, &budget) ||
           vf_budget_fits(budget, s->error);
}

bool vf_corpus_open(vf_corpus *corpus, const vf_session *s, const char *data, const char *run,
                    bool refuses_early) {
    return vf_corpus_list(corpus, s, data) && (!refuses_early || may_fit(s, corpus)) &&
           vf_corpus_measure(corpus, s, run);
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
