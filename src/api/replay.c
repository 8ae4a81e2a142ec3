// `replay`: steps on one stored batch, for comparing with the original trainer, and for looking
// into a step that was not finite.
#include "api/commands.h"
#include "formats/checksum.h"
#include "session/continuation.h"
#include "session/fit.h"
#include "session/outputs.h"
#include "session/resolve_config.h"
#include "session/weights.h"
#include "train/batch_file.h"
#include "train/report.h"
#include "train/step.h"

typedef struct {
    vf_session session;
    vf_tensor_file stored, result;
    vf_batch batch;
    int64_t batch_bytes;
    int64_t step, steps; // of the replay, from 1
    int recorded_outputs;
} replay;

static bool adopt_batch(replay *r, const char *path) {
    vf_session *s = &r->session;
    int64_t wanted = s->options->batch_size;
    const vf_upstream_format *upstream = s->type->upstream;
    s->config.batch = &r->stored;
    if (!vf_safetensors_open(&r->stored, path, s->error))
        return false;
    if (upstream && upstream->adopt_batch && !upstream->adopt_batch(&s->config, &r->stored))
        return false;
    int clips = vf_stored_batch_clips(&r->stored, s->error);
    // The config of a model that accumulates says how the clips are cut into batches.
    if (vf_key_for(s->type->config, VF_KEY_GRAD_ACCUM_STEPS))
        return clips;
    if (clips && wanted && wanted != clips)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s holds %d clips, not %" PRId64 ". Leave --batch-size out.", path, clips,
                       wanted);
    return clips && vf_config_put(&s->config, vf_key_for(s->type->config, VF_KEY_BATCH_SIZE),
                                  json_integer(clips), path);
}

static bool open_workload(void *context) {
    replay *r = context;
    vf_session *s = &r->session;
    vf_lengths total = {0}, largest = {0};
    for (int clip = 0; clip < r->batch.count; clip++) {
        total = vf_lengths_sum(total, r->batch.lengths[clip]);
        largest = vf_lengths_max(largest, r->batch.lengths[clip]);
    }
    if (!vf_checkpoint_path(&s->checkpoint) && !vf_plan_data_init(s, r->batch.count, largest))
        return false;
    s->usage.loader_bytes = r->batch_bytes;
    vf_size_staging_buffers(s, r->batch.count, total);
    vf_graph_spec step = vf_step_spec(s, r->batch.count, largest);
    step.fixed_lengths = r->batch.lengths;
    step.traced = true;
    s->step = vf_runner_add(&s->runner, step, 0, VF_NO_BUFFERS, s->error);
    return s->step != NULL;
}

static bool may_write(const vf_session *s, const char *out, const char *batch) {
    return vf_check_not_overwriting(out, batch, s->error) &&
           vf_may_write(s, "--out", out, VF_FORMAT_SAFETENSORS);
}

static bool prepare(replay *r, const char *model, const char *batch, const char *out) {
    vf_session *s = &r->session;
    const vf_options *o = s->options;
    s->takes_ids = true;
    if (o->models)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--models is for a synthesis. Give --steps 0, or leave it out.");
    if (!vf_resolve_config(s, model, o->init))
        return false;
    r->steps = o->steps ? o->steps - s->checkpoint.origin.step : 1;
    s->steps_ahead = r->steps;
    if (!vf_continuation_has_steps_left(s, s->checkpoint.origin.step + r->steps) ||
        !adopt_batch(r, batch))
        return false;
    if (!vf_session_open_model(s, VF_TRAIN | VF_DATA_INIT) || (out && !may_write(s, out, batch)) ||
        !vf_weights_match(s, false))
        return false;

    s->model->batch_size = vf_stored_batch_clips(&r->stored, s->error);
    int64_t *outer = vf_charge_to(&r->batch_bytes);
    bool is_read = vf_batch_read(&r->batch, s->model, &r->stored, s->error);
    vf_charge_to(outer);
    if (!is_read || !vf_session_fit(s, &(vf_workload){open_workload, .context = r}, o->memory))
        return false;
    vf_offer_spare_memory(s);
    return vf_report(s, r->batch.count, (vf_advice){0});
}

static bool is_loss(const vf_port *port) {
    return vf_starts_with(port->name, VF_LOSS_PREFIX);
}

// Its first tensors are the graph's outputs, less found_inf, which is the last of those.
static bool create_result(replay *r, const char *out) {
    const vf_session *s = &r->session;
    for (int i = 0; i < s->step->graph.outputs.count - 1; i++) {
        const vf_port *port = &s->step->graph.outputs.items[i];
        vf_axes axes = is_loss(port) ? (vf_axes){1, {r->steps}, 1} : port->axes;
        if (!vf_tensor_file_find(&r->result, port->name) &&
            !vf_safetensors_declare(&r->result, "", port->name, axes.rank, axes.sizes, s->error))
            return false;
    }
    r->recorded_outputs = r->result.tensors.count;
    return vf_weights_declare(s, &r->result, "weight/", false, s->error) &&
           vf_checksum_reserve(&r->result, s->error) &&
           vf_safetensors_create(&r->result, out, s->error);
}

// Outputs of each clip that have four axes lie one after another along the first, under one name.
static vf_file_tensor place_of(const replay *r, const vf_port *port) {
    vf_file_tensor place = *vf_tensor_file_find(&r->result, port->name);
    if (!port->shape.clips || place.rank < 4)
        return place;
    place.elements /= place.sizes[0];
    place.sizes[0] = place.sizes[1];
    for (const vf_port *other = r->session.step->graph.outputs.items; other < port; other++)
        if (strcmp(other->name, port->name) == 0)
            place.offset += place.elements * (int64_t)sizeof(float);
    return place;
}

// Outputs go straight to their places in the file.
static bool write_output(void *context, const vf_arena *arena, const vf_output_rows *output,
                         vf_error *error) {
    replay *r = context;
    const vf_port *port = &r->session.step->graph.outputs.items[output->port];
    const vf_file_tensor place = place_of(r, port), *tensor = &place;
    float loss = 0;
    if (is_loss(port))
        return vf_arena_read(arena, output->offset, &loss, sizeof loss, error) &&
               vf_tensor_file_write(&r->result, tensor, r->step - 1, 1, &loss, error);
    return r->step > 1 || vf_transfer_output(&r->session.runner.transfer, arena, output,
                                             port->axes.kernel_size, &r->result, tensor, error);
}

static bool take_step(replay *r, vf_step_result *result) {
    vf_session *s = &r->session;
    vf_step_request request = {s->checkpoint.origin.step + r->step,
                               s->checkpoint.origin.epoch,
                               .batch = &r->batch,
                               .began = vf_seconds_now(),
                               .dropout_step = vf_stored_batch_step(&r->stored) + r->step - 1,
                               .sink = r->recorded_outputs ? write_output : NULL,
                               .context = r};
    if (!vf_take_step(s, request, result))
        return false;
    voicefit_progress progress = {VOICEFIT_STEP,
                                  r->step,
                                  r->steps,
                                  .seconds_left = result->seconds * (double)(r->steps - r->step),
                                  .losses = result->losses,
                                  .loss_count = result->loss_count,
                                  .json = result->line};
    return vf_session_may_go_on(s, progress);
}

// A step that is not finite does not end them, so that the result shows what went wrong.
static bool run_steps(replay *r) {
    bool ok = true;
    for (r->step = 1; ok && r->step <= r->steps; r->step++) {
        vf_step_result result = {0};
        ok = take_step(r, &result);
        if (ok && *result.non_finite.text)
            vf_logf(r->session.log, "step %" PRId64 " was not applied: %s is not finite.",
                    r->session.checkpoint.origin.step + r->step, result.non_finite.text);
    }
    return ok;
}

static void run(replay *r, const char *model, const char *batch, const char *out) {
    vf_session *s = &r->session;
    if (!prepare(r, model, batch, out) || (out && !create_result(r, out)))
        return;
    if (!vf_weights_start(s, false))
        return;
    if (!vf_checkpoint_path(&s->checkpoint) && !vf_init_from_data(s, &r->batch))
        return;
    if (run_steps(r) && out &&
        vf_weights_write(s, &r->result, r->recorded_outputs, false, s->error))
        vf_checksum_commit(&r->result, s->error);
}

void vf_replay_steps(voicefit_job *job, const char *model, const char *batch, const char *out) {
    replay r = {.session = vf_session_for(job, VF_USE_DEVICE)};
    vf_session *s = &r.session;
    run(&r, model, batch, out);
    if (s->skipped_steps >
        (s->checkpoint.is_continued ? s->checkpoint.train_state.skipped_steps : 0))
        vf_error_set(s->error, VF_FAILED,
                     "%s gives numbers that are not finite. %s shows which outputs and gradients.",
                     batch, out ? out : "A result from --out");
    vf_batch_free(&r.batch);

    vf_tensor_file_close(&r.result);
    vf_tensor_file_close(&r.stored);
    vf_session_close(s);
}
