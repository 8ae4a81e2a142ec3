// `replay`: steps on one stored batch, for comparing with the original trainer, and for looking
// into a step that was not finite.
#include "formats/checksum.h"
#include "train/exchange/sequel.h"
#include "train/outputs.h"
#include "train/run/batch_file.h"
#include "train/run/course.h"
#include "train/run/step.h"
#include "train/session/spill.h"
#include "train/session/weights.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    vf_session session;
    vf_sketch sketch;
    vf_routine start; // closed unless the model starts from the batch
    vf_tensor_file stored, result;
    vf_batch batch;
    int64_t step, steps; // of the replay, from 1
    int recorded_outputs;
} replay;

static bool adopt_batch(replay *r, const char *path) {
    vf_session *s = &r->session;
    int64_t wanted = s->job->options.batch_size;
    if (!vf_safetensors_open(&r->stored, path, s->error) ||
        (s->kind->adopt_batch && !s->kind->adopt_batch(&s->config, &r->stored)))
        return false;
    int clips = vf_stored_batch_clips(&r->stored, s->error);
    if (clips && wanted && wanted != clips)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s holds %d clips, not %" PRId64 ". Leave --batch-size out.", path, clips,
                       wanted);
    return clips &&
           vf_config_put(&s->config, s->kind->schema.batch_size_key, json_integer(clips), path);
}

static bool attempt_fit(void *context, int64_t request) {
    replay *r = context;
    vf_session *s = &r->session;
    vf_routine_close(&r->start);
    vf_transfer_close(&s->transfer);
    vf_extent total = {0}, largest = {0};
    for (int clip = 0; clip < r->batch.count; clip++) {
        total = vf_extent_sum(total, r->batch.extents[clip]);
        largest = vf_extent_hull(largest, r->batch.extents[clip]);
    }
    if (!vf_voice_path(&s->voice) && !vf_open_start(&r->start, s, r->batch.count, largest))
        return false;
    s->arena.space.least_bytes = r->start.least.bytes;
    s->needs.annex_bytes = r->start.least.annex_bytes;
    s->needs.runtime_bytes += r->start.host_bytes + r->start.shaping_bytes;
    s->needs.loader_bytes += vf_batch_host_bytes(&s->model->examples.fields, r->batch.count, total);
    vf_size_inboxes(s, r->batch.count, total);
    r->sketch = vf_step_sketch(s, r->batch.count);
    r->sketch.traced = true;
    return vf_session_build_step(s, r->sketch, r->batch.extents) && vf_session_fit(s, request);
}

static bool fit(replay *r) {
    vf_session *s = &r->session;
    s->steps_ahead = r->steps;
    return vf_fit_or_spill(s, attempt_fit, r, s->job->options.memory) &&
           vf_report(s, r->batch.count, (vf_advice){0});
}

static bool may_write(const vf_session *s, const char *out, const char *batch) {
    return vf_spares_input(out, batch, s->error) &&
           vf_may_write(s, "--out", out, VF_FORMAT_SAFETENSORS);
}

static bool prepare(replay *r, const char *model, const char *batch, const char *out) {
    vf_session *s = &r->session;
    const vf_options *o = &s->job->options;
    s->takes_ids = true;
    if (!vf_session_configure(s, model, o->init))
        return false;
    r->steps = o->steps ? o->steps - s->voice.origin.step : 1;
    return vf_sequel_has_steps_left(s, s->voice.origin.step + r->steps) && adopt_batch(r, batch) &&
           vf_session_open_model(s, VF_FOR_TRAINING) && (!out || may_write(s, out, batch)) &&
           vf_weights_match(s, false) && vf_batch_read(&r->batch, s->model, &r->stored, s->error) &&
           fit(r);
}

static bool is_loss(const vf_port *port) {
    return vf_starts_with(port->name, VF_LOSS_PREFIX);
}

// Its first tensors are the graph's outputs, less the verdict, which is the last of those.
static bool create_result(replay *r, const char *out) {
    const vf_session *s = &r->session;
    for (int i = 0; i < s->graph.outputs.count - 1; i++) {
        const vf_port *port = &s->graph.outputs.items[i];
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
    for (const vf_port *other = r->session.graph.outputs.items; other < port; other++)
        if (strcmp(other->name, port->name) == 0)
            place.offset += place.elements * (int64_t)sizeof(float);
    return place;
}

// Outputs go straight to their places in the file.
static bool write_output(void *context, const vf_arena *arena, const vf_emission *output,
                         vf_error *error) {
    replay *r = context;
    const vf_port *port = &r->session.graph.outputs.items[output->port];
    const vf_file_tensor place = place_of(r, port), *tensor = &place;
    float loss = 0;
    if (is_loss(port))
        return vf_arena_read(arena, output->offset, &loss, sizeof loss, error) &&
               vf_tensor_file_write(&r->result, tensor, r->step - 1, 1, &loss, error);
    return r->step > 1 || vf_transfer_output(&r->session.transfer, arena, output, port->axes.taps,
                                             &r->result, tensor, error);
}

// The graph is built again only for its dropout, so the one plan serves.
static bool take_step(replay *r, vf_step_result *result) {
    vf_session *s = &r->session;
    vf_step_request request = {s->voice.origin.step + r->step,
                               s->voice.origin.epoch,
                               .batch = &r->batch,
                               .began = vf_seconds_now(),
                               .graph = &s->graph,
                               .plan = &s->plan,
                               .sink = r->recorded_outputs ? write_output : NULL,
                               .context = r};
    if (!vf_sketch_build(r->sketch, &s->graph, &s->store, r->batch.extents,
                         vf_stored_batch_step(&r->stored) + r->step - 1, s->error) ||
        !vf_take_step(s, request, result))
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
        if (ok && *result.flaw.text)
            vf_say(r->session.log, "step %" PRId64 " was not applied: %s is not finite.",
                   r->session.voice.origin.step + r->step, result.flaw.text);
    }
    return ok;
}

void vf_replay(voicefit_job *job, const char *model, const char *batch, const char *out) {
    replay r = {.session = vf_session_for(job, VF_USE_DEVICE)};
    vf_session *s = &r.session;
    if (prepare(&r, model, batch, out) && (!out || create_result(&r, out)) &&
        vf_weights_start(s, s->plan.bytes, false) && vf_run_start(&r.start, &r.batch, s->error) &&
        run_steps(&r) && out && vf_weights_write(s, &r.result, r.recorded_outputs, false, s->error))
        vf_checksum_commit(&r.result, s->error);
    if (s->skipped_steps > (s->voice.is_continued ? s->voice.position.skipped_steps : 0))
        vf_error_set(s->error, VF_FAILED,
                     "%s gives numbers that are not finite. %s shows which outputs and gradients.",
                     batch, out ? out : "A result from --out");
    vf_batch_free(&r.batch);
    vf_routine_close(&r.start);
    vf_tensor_file_close(&r.result);
    vf_tensor_file_close(&r.stored);
    vf_session_close(s);
}
