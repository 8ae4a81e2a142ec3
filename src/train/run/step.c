#include "train/run/step.h"

#include "nn/diagonal.h"
#include "train/exchange/sequel.h"

#include <stdio.h>
#include <string.h>

_Static_assert((int)VF_MAX_FIELDS < VF_MAX_POSTED, "a parcel holds the fields and the rates");

typedef struct {
    const vf_step_request *request;
    vf_step_result *result;
    float verdict[VF_RATE_COUNT];
} collector;

// Outputs come in the plan's order, which follows the budget. Losses keep the model's.
static int losses_before(const vf_graph *graph, int port) {
    int count = 0;
    for (int i = 0; i < port; i++)
        count += vf_starts_with(graph->outputs.items[i].name, VF_LOSS_PREFIX);
    return count;
}

static bool collect(void *context, const vf_arena *arena, const vf_emission *output,
                    vf_error *error) {
    collector *c = context;
    const char *name = c->request->graph->outputs.items[output->port].name;
    if (strcmp(name, VF_VERDICT_NAME) == 0)
        return vf_arena_read(arena, output->offset, c->verdict, sizeof c->verdict, error);
    if (strcmp(name, VF_ALIGNMENT_NAME) == 0 &&
        !vf_arena_read(arena, output->offset, &c->result->alignment, sizeof(float), error))
        return false;
    int place = losses_before(c->request->graph, output->port);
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
static void name_flaw(vf_step_result *result, const vf_store *store, int veto) {
    vf_sentence *flaw = &result->flaw;
    if (veto > 0)
        snprintf(flaw->text, sizeof flaw->text, "the gradient of %s",
                 store->slots.items[veto - 1].name);
    for (int i = 0; i < result->loss_count; i++)
        if (!isfinite(result->losses[i].value))
            snprintf(flaw->text, sizeof flaw->text, "the loss %s", result->losses[i].name);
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
                  request->graph->clips, "longest", in_microseconds(longest), "losses", losses);
    if (!(result->alignment < 0))
        vf_json_put(metrics, VF_ALIGNMENT_NAME,
                    vf_metric(fabs(round(1e4 * result->alignment) / 1e4)), s->error);
    if (s->device_bytes)
        vf_json_put(metrics, "device_bytes", json_integer(s->device_bytes), s->error);
    if (*result->flaw.text)
        vf_json_put(metrics, "skipped", json_true(), s->error);
    return vf_metrics_line(metrics, result->line, s->error);
}

static vf_parcel parcel_of(const vf_session *s, const vf_batch *batch, const float *rates) {
    int fields = s->model->examples.fields.count;
    vf_parcel parcel = {fields + 1};
    for (int f = 0; f < fields; f++) {
        parcel.data[f] = batch->fields[f];
        parcel.bytes[f] = batch->floats[f] * (int64_t)sizeof(float);
    }
    parcel.data[fields] = rates;
    parcel.bytes[fields] = sizeof(float[VF_RATE_COUNT]);
    return parcel;
}

void vf_size_inboxes(vf_session *s, int clips, vf_extent total) {
    vf_batch fullest = {0};
    for (int f = 0; f < s->model->examples.fields.count; f++)
        fullest.floats[f] = vf_field_floats(&s->model->examples.fields.items[f], clips, total);
    vf_parcel parcel = parcel_of(s, &fullest, NULL);
    s->arena.inbox_bytes = vf_inbox_bytes(&s->arena, &parcel);
}

static vf_parcel inputs_of(const vf_session *s, const vf_step_request *request, float *rates) {
    vf_rates_of_step(s, request->number, request->epoch, rates);
    return parcel_of(s, request->batch, rates);
}

bool vf_post_step(const vf_session *s, const vf_step_request *request) {
    float rates[VF_RATE_COUNT];
    vf_parcel parcel = inputs_of(s, request, rates);
    return vf_post(&s->arena, request->number, &parcel, s->error);
}

static bool pass_time(void *context, vf_error *error) {
    const vf_step_request *request = ((const collector *)context)->request;
    return !request->meanwhile || request->meanwhile(request->context, error);
}

bool vf_take_step(vf_session *s, vf_step_request request, vf_step_result *result) {
    *result = (vf_step_result){.alignment = -1};
    double longest = request.batch->longest_seconds; // `meanwhile` may give the batch back
    vf_profile_other(s->arena.profile, "loading and planning", vf_seconds_now() - request.began);
    float rates[VF_RATE_COUNT];
    vf_parcel parcel = inputs_of(s, &request, rates);
    collector c = {&request, result};
    vf_ports ports = {parcel.data, collect, &c};
    if (s->arena.backend->is_remote) {
        ports.posted_step = request.number;
        ports.meanwhile = pass_time;
    }
    if ((ports.posted_step && !request.posted && !vf_post_step(s, &request)) ||
        !vf_execute(&s->arena, request.plan, request.graph, ports, s->error))
        return false;
    result->is_complete = true;
    name_flaw(result, &s->store, (int)c.verdict[VF_RATE_VETO]);
    s->skipped_steps += *result->flaw.text != 0;
    result->seconds = vf_seconds_now() - request.began;
    return write_line(s, &request, result, longest) && s->error->status == VF_OK;
}
