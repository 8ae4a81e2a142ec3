#include "train/step.h"

#include "base/words.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    const vf_graph *graph;
    const vf_step_request *request;
    vf_step_result *result;
} collector;

static bool collect(void *context, const vf_arena *arena, const vf_emission *output,
                    vf_error *error) {
    const collector *c = context;
    const char *name = c->graph->outputs.items[output->port].name;
    if (vf_starts_with(name, VF_LOSS_PREFIX) && c->result->loss_count < VF_MAX_LOSSES) {
        float value = 0;
        if (!vf_arena_read(arena, output->offset, &value, sizeof value, error))
            return false;
        name += strlen(VF_LOSS_PREFIX);
        if (!isfinite(value))
            return VF_FAIL(error, VF_FAILED,
                           "the loss %s is not finite at step %" PRId64
                           ", so training has stopped; "
                           "checkpoints from earlier steps are intact. Lower learning_rate.",
                           name, c->request->number);
        c->result->losses[c->result->loss_count++] = (voicefit_loss){name, value};
    }
    return !c->request->sink || c->request->sink(c->request->context, arena, output, error);
}

char *vf_metrics_line(json_t *metrics, vf_error *error) {
    // Nine digits tell every float32 from its neighbours.
    char *line = vf_json_text(metrics, JSON_REAL_PRECISION(9), error);
    json_decref(metrics);
    return line;
}

static double in_microseconds(double seconds) {
    return round(seconds * 1e6) / 1e6;
}

typedef struct {
    float rates[VF_RATE_COUNT];
    const void *ports[VF_MAX_FIELDS + 1];
} step_inputs;

static void gather_inputs(const vf_session *s, const vf_step_request *request,
                          step_inputs *inputs) {
    int fields = s->graph.inputs.count - 1;
    s->kind->rates(s->model, request->number, request->epoch, inputs->rates);
    for (int f = 0; f < fields; f++)
        inputs->ports[f] = request->batch->fields[f];
    inputs->ports[fields] = inputs->rates;
}

bool vf_post_step(const vf_session *s, const vf_step_request *request) {
    step_inputs inputs;
    gather_inputs(s, request, &inputs);
    return vf_post(&s->arena, &s->graph, request->number, inputs.ports, s->error);
}

static bool pass_time(void *context, vf_error *error) {
    const vf_step_request *request = ((const collector *)context)->request;
    return !request->meanwhile || request->meanwhile(request->context, error);
}

bool vf_take_step(vf_session *s, vf_step_request request, vf_step_result *result) {
    *result = (vf_step_result){0};
    double longest = request.batch->longest_seconds; // `meanwhile` may give the batch back
    step_inputs inputs;
    gather_inputs(s, &request, &inputs);
    vf_ports ports = {inputs.ports, collect, &(collector){&s->graph, &request, result}};
    if (s->arena.backend->is_remote) {
        ports.posted_step = request.number;
        ports.meanwhile = pass_time;
    }
    if ((ports.posted_step && !request.posted && !vf_post_step(s, &request)) ||
        !vf_execute(&s->arena, &s->plan, &s->graph, ports, s->error))
        return false;

    result->seconds = vf_seconds_now() - request.began;
    json_t *losses = json_object();
    for (int i = 0; i < result->loss_count; i++)
        vf_json_put(losses, result->losses[i].name, json_real(result->losses[i].value), s->error);
    json_t *metrics =
        json_pack("{s:I, s:f, s:I, s:i, s:f, s:o}", "step", (json_int_t)request.number, "seconds",
                  in_microseconds(result->seconds), "rss", (json_int_t)vf_resident_bytes(), "clips",
                  s->graph.clips, "longest", in_microseconds(longest), "losses", losses);
    if (s->device_bytes)
        vf_json_put(metrics, "device_bytes", json_integer(s->device_bytes), s->error);
    result->line = vf_metrics_line(metrics, s->error);
    return s->error->status == VF_OK;
}
