// `replay`: steps on one stored batch, for comparing with the original trainer.
#include "base/words.h"
#include "train/course.h"
#include "train/step.h"
#include "train/weights.h"

#include <inttypes.h>

typedef struct {
    vf_session session;
    vf_safetensors stored, result; // the result's first tensors are the graph's outputs
    vf_batch batch;
    int64_t step, steps;
} replay;

static bool read_field(replay *r, int field) {
    vf_session *s = &r->session;
    const vf_port *port = &s->graph.inputs.items[field];
    const vf_file_tensor *tensor = vf_safetensors_find(&r->stored, port->name);
    if (!tensor || !vf_has_sizes(tensor, port->axes.rank, port->axes.sizes))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s: \"%s\" is %s, but this config needs %s. Give the config that the batch "
                       "was made with (--config).",
                       r->stored.file.path, port->name,
                       tensor ? vf_sizes_text(tensor->rank, tensor->sizes).text : "absent",
                       vf_sizes_text(port->axes.rank, port->axes.sizes).text);
    float *values = r->batch.fields[field] = vf_alloc(tensor->elements, sizeof(float), s->error);
    s->needs.loader_bytes += vf_bytes_of(values);
    return values && vf_transfer_to_host(&s->transfer, values, port->shape, port->axes.taps,
                                         &r->stored, tensor, s->error);
}

static bool prepare(replay *r, const char *model, const char *batch, const char *out) {
    vf_session *s = &r->session;
    const vf_options *o = &s->job->options;
    if (!vf_session_configure(s, model, o->init) || (out && !vf_session_may_write(s, out, batch)) ||
        !vf_safetensors_open(&r->stored, batch, s->error) ||
        !s->kind->adopt_batch(&s->config, &r->stored) ||
        !vf_session_open_model(s, VF_FOR_TRAINING) || !vf_weights_match(s, false))
        return false;
    int clips = s->model->batch_size;
    if (o->batch_size && o->batch_size != clips)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s holds %d clips, not %" PRId64 ". Leave --batch-size out.", batch, clips,
                       o->batch_size);
    bool ok = vf_session_build_step(s, clips, true);
    for (int field = 0; ok && field < s->graph.inputs.count - 1; field++)
        ok = read_field(r, field);
    r->batch.longest_seconds = s->model->example_seconds;
    return ok && vf_session_fit(s, o->memory) && vf_report(s, clips, NULL, 0);
}

static bool is_loss(const vf_port *port) {
    return vf_starts_with(port->name, VF_LOSS_PREFIX);
}

static bool create_result(replay *r, const char *out) {
    const vf_session *s = &r->session;
    for (int i = 0; i < s->graph.outputs.count; i++) {
        const vf_port *port = &s->graph.outputs.items[i];
        vf_axes axes = is_loss(port) ? (vf_axes){1, {r->steps}, 1} : port->axes;
        if (!vf_safetensors_declare(&r->result, "", port->name, axes.rank, axes.sizes, s->error))
            return false;
    }
    return vf_weights_declare(s, &r->result, "weight/", false) &&
           vf_safetensors_create(&r->result, out, s->error);
}

// Outputs go straight to their places in the file, so that gradients need never be held together.
static bool write_output(void *context, const vf_arena *arena, const vf_emission *output,
                         vf_error *error) {
    replay *r = context;
    const vf_port *port = &r->session.graph.outputs.items[output->port];
    if (!is_loss(port) && r->step > 1)
        return true;
    return vf_transfer_to_file(&r->session.transfer, arena, output->offset, output->shape,
                               port->axes.taps, &r->result, &r->result.tensors.items[output->port],
                               is_loss(port) ? r->step - 1 : output->first_clip, error);
}

static bool run_steps(replay *r, bool recorded) {
    vf_session *s = &r->session;
    bool ok = true;
    for (r->step = 1; ok && r->step <= r->steps; r->step++) {
        vf_step_request request = {r->step, .batch = &r->batch, .began = vf_seconds_now(),
                                   .sink = recorded ? write_output : NULL, .context = r};
        vf_step_result result;
        ok = vf_take_step(s, request, &result);
        voicefit_progress progress = {VOICEFIT_STEP,
                                      r->step,
                                      r->steps,
                                      .seconds_left = result.seconds * (double)(r->steps - r->step),

                                      .losses = result.losses,
                                      .loss_count = result.loss_count,
                                      .json = result.line};
        ok = ok && (vf_session_progress(s, progress) ||
                    VF_FAIL(s->error, VF_FAILED, "stopped on request; nothing was written."));
        vf_free(result.line);
    }
    return ok;
}

void vf_replay(voicefit_job *job, const char *model, const char *batch, const char *out) {
    replay r = {.session = vf_session_for(job, VF_USE_DEVICE),
                .steps = vf_max(job->options.steps, 1)};
    vf_session *s = &r.session;
    if (prepare(&r, model, batch, out) && (!out || create_result(&r, out)) &&
        vf_weights_start(s, s->plan.bytes, false) && run_steps(&r, out != NULL) && out &&
        vf_weights_write(s, &r.result, s->graph.outputs.count, false))
        vf_file_commit(&r.result.file, s->error);
    for (int field = 0; field < VF_MAX_FIELDS; field++)
        vf_free(r.batch.fields[field]);
    vf_safetensors_close(&r.result);
    vf_safetensors_close(&r.stored);
    vf_session_close(s);
}
