#include "train/step.h"

#include "nn/guided_attention.h"
#include "session/continuation.h"
#include "train/data_parallel.h"

_Static_assert((int)VF_MAX_FIELDS < VF_MAX_UPLOADS,
               "an upload holds the fields and the hyperparameters");

vf_graph_spec vf_step_spec(const vf_session *s, int clips, vf_lengths max_lengths) {
    vf_graph_spec spec = vf_spec_of(s->model, vf_graph_for(s->type, VF_TRAIN), clips, max_lengths);
    spec.shard = vf_shard_of(s, clips);
    spec.drops = !s->options->no_dropout;
    return spec;
}

bool vf_plan_data_init(vf_session *s, int clips, vf_lengths max_lengths) {
    if (!s->model->data_init_passes)
        return true;
    vf_graph_spec spec =
        vf_spec_of(s->model, vf_graph_for(s->type, VF_DATA_INIT), clips, max_lengths);
    spec.shard = vf_shard_of(s, clips);
    return vf_runner_add(&s->runner, spec, 0, VF_NO_BUFFERS, s->error) != NULL;
}

bool vf_init_from_data(vf_session *s, const vf_batch *batch) {
    if (!s->model->data_init_passes)
        return true;
    vf_dynamic_graph *g = vf_runner_graph(&s->runner, vf_graph_for(s->type, VF_DATA_INIT)->name);
    const vf_ports ports = {(const void *const *)batch->fields};
    bool ok = vf_dynamic_graph_prepare(g, batch->lengths, 0, s->error);
    for (int pass = 0; ok && pass < s->model->data_init_passes; pass++)
        ok = vf_execute(&s->runner.arena, vf_plan_of(g), &g->graph, ports, s->error);
    vf_dynamic_graph_release(g);
    return ok;
}

typedef struct {
    const vf_graph *graph;
    const vf_step_request *request;
    vf_step_result *result;
    float found_inf[VF_HYPER_COUNT];
} collector;

// Outputs come in the plan's order, which follows the budget. Losses keep the model's.
static int losses_before(const vf_graph *graph, int port) {
    int count = 0;
    for (int i = 0; i < port; i++)
        count += vf_starts_with(graph->outputs.items[i].name, VF_LOSS_PREFIX);
    return count;
}

static bool collect(void *context, const vf_arena *arena, const vf_output_rows *output,
                    vf_error *error) {
    collector *c = context;
    const char *name = c->graph->outputs.items[output->port].name;
    if (strcmp(name, VF_FOUND_INF_NAME) == 0)
        return vf_arena_read(arena, output->offset, c->found_inf, sizeof c->found_inf, error);
    if (strcmp(name, VF_ALIGNMENT_NAME) == 0 &&
        !vf_arena_read(arena, output->offset, &c->result->alignment, sizeof(float), error))
        return false;
    int place = losses_before(c->graph, output->port);
    if (vf_starts_with(name, VF_LOSS_PREFIX) && place < VF_MAX_LOSSES) {
        float value = 0;
        if (!vf_arena_read(arena, output->offset, &value, sizeof value, error))
            return false;
        c->result->loss_count++;
        c->result->losses[place] = (voicefit_loss){name + strlen(VF_LOSS_PREFIX), value};
    }
    return !c->request->sink || c->request->sink(c->request->context, arena, output, error);
}

// A loss says more than the gradients that it spoils, and a part of one more than the total.
static void name_non_finite(vf_step_result *result, const vf_params *params, int culprit) {
    vf_sentence *non_finite = &result->non_finite;
    if (culprit > 0)
        snprintf(non_finite->text, sizeof non_finite->text, "the gradient of %s",
                 params->items[culprit - 1].name);
    for (int i = 0; i < result->loss_count; i++)
        if (!isfinite(result->losses[i].value))
            snprintf(non_finite->text, sizeof non_finite->text, "the loss %s",
                     result->losses[i].name);
}

json_t *vf_metric(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

bool vf_metrics_line(json_t *metrics, char line[VF_LINE_BYTES], vf_error *error) {
    // Nine digits tell every float32 from its neighbours.
    size_t bytes = json_dumpb(metrics, line, VF_LINE_BYTES - 1, JSON_REAL_PRECISION(9));
    json_decref(metrics);
    line[vf_min((int64_t)bytes, VF_LINE_BYTES - 1)] = 0;
    return bytes || vf_json_out_of_memory(error);
}

static double in_microseconds(double seconds) {
    return round(seconds * 1e6) / 1e6;
}

static bool write_line(const vf_session *s, const vf_step_request *request, vf_step_result *result,
                       double longest) {
    json_t *losses = json_object();
    for (int i = 0; i < result->loss_count; i++)
        vf_json_put(losses, result->losses[i].name, vf_metric(result->losses[i].value), s->error);
    json_t *metrics =
        json_pack("{s:I, s:f, s:I, s:i, s:f, s:o}", "step", (json_int_t)request->number, "seconds",
                  in_microseconds(result->seconds), "rss", (json_int_t)vf_resident_bytes(), "clips",
                  s->step->spec.clips, "longest", in_microseconds(longest), "losses", losses);
    if (!(result->alignment < 0))
        vf_json_put(metrics, VF_ALIGNMENT_NAME,
                    vf_metric(fabs(round(1e4 * result->alignment) / 1e4)), s->error);
    if (s->device_bytes)
        vf_json_put(metrics, "device_bytes", json_integer(s->device_bytes), s->error);
    if (*result->non_finite.text)
        vf_json_put(metrics, "skipped", json_true(), s->error);
    return vf_metrics_line(metrics, result->line, s->error);
}

static vf_host_inputs host_inputs(const vf_session *s, const vf_batch *batch,
                                  const float *hyperparams) {
    int fields = s->model->examples.fields.count;
    vf_host_inputs inputs = {fields + 1};
    for (int f = 0; f < fields; f++) {
        inputs.data[f] = batch->fields[f];
        inputs.bytes[f] = batch->floats[f] * (int64_t)sizeof(float);
    }
    inputs.data[fields] = hyperparams;
    inputs.bytes[fields] = sizeof(float[VF_HYPER_COUNT]);
    return inputs;
}

void vf_size_staging_buffers(vf_session *s, int clips, vf_lengths total) {
    vf_batch fullest = {0};
    for (int f = 0; f < s->model->examples.fields.count; f++)
        fullest.floats[f] = vf_field_floats(&s->model->examples.fields.items[f], clips, total);
    vf_host_inputs inputs = host_inputs(s, &fullest, NULL);
    s->runner.arena.staging_bytes = vf_staging_bytes(&s->runner.arena, &inputs);
}

static vf_host_inputs inputs_of(const vf_session *s, const vf_step_request *request,
                                float *hyperparams) {
    vf_hyperparams_of_step(s, request->number, request->epoch, hyperparams);
    return host_inputs(s, request->batch, hyperparams);
}

bool vf_upload_step(const vf_session *s, const vf_step_request *request) {
    float hyperparams[VF_HYPER_COUNT];
    vf_host_inputs inputs = inputs_of(s, request, hyperparams);
    return vf_upload_inputs(&s->runner.arena, request->number, &inputs, s->error);
}

static bool pass_time(void *context, vf_error *error) {
    const vf_step_request *request = ((const collector *)context)->request;
    return !request->on_queued || request->on_queued(request->context, error);
}

bool vf_take_step(vf_session *s, vf_step_request request, vf_step_result *result) {
    *result = (vf_step_result){.alignment = -1};
    double longest = request.batch->longest_seconds; // `on_queued` may give the batch back
    vf_runner_release(&s->runner);
    if (!vf_dynamic_graph_prepare(s->step, request.batch->lengths, request.dropout_step, s->error))
        return false;
    vf_profile_other(s->runner.arena.profile, "loading and planning",
                     vf_seconds_now() - request.began);
    if (request.on_planned)
        request.on_planned(request.context);
    float hyperparams[VF_HYPER_COUNT];
    vf_host_inputs inputs = inputs_of(s, &request, hyperparams);
    collector c = {&s->step->graph, &request, result};
    vf_ports ports = {inputs.data, collect, &c};
    if (s->runner.arena.backend->is_discrete) {
        ports.uploaded_step = request.number;
        ports.on_queued = pass_time;
    }
    if (ports.uploaded_step && !request.is_uploaded && !vf_upload_step(s, &request))
        return false;
    result->has_begun = true;
    if (!vf_execute(&s->runner.arena, vf_plan_of(s->step), c.graph, ports, s->error))
        return false;
    result->is_complete = true;
    name_non_finite(result, &s->runner.params, (int)c.found_inf[VF_HYPER_FOUND_INF]);
    s->skipped_steps += *result->non_finite.text != 0;
    result->seconds = vf_seconds_now() - request.began;
    return write_line(s, &request, result, longest) && s->error->status == VF_OK;
}
