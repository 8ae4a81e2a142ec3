#include "session/session.h"

#include "checkpoint/import.h"
#include "os/system.h"
#include "runtime/device_choice.h"

static const vf_log silence;

vf_session vf_session_for(voicefit_job *job, vf_device_use device_use) {
    vf_resources room = vf_available_resources("");
    return (vf_session){.job = job,
                        .options = &job->options,
                        .error = &job->error,
                        .log = &job->log,
                        .device_use = device_use,
                        .device = vf_cpu_device(),
                        .room = room,
                        .comm = vf_comm_single(),
                        .own_log = job->log,
                        .threads = job->options.threads ? (int)job->options.threads : room.threads};
}

vf_session vf_session_like(const vf_session *s, vf_error *error) {
    vf_session like = {s->job,
                       s->options,
                       error,
                       &silence,
                       .device = s->device,
                       .room = s->room,
                       .threads = s->threads,
                       .comm = s->comm,
                       .speech_limit = s->speech_limit,
                       .type = s->type,
                       .run_folder = s->run_folder,
                       .steps_ahead = s->steps_ahead};
    like.device.gpu = NULL; // the connection stays with `s`
    if (vf_config_begin(&like.config, s->type->config, &silence, error))
        vf_config_overlay(&like.config, s->config.values, "the config");
    return like;
}

void vf_session_close(vf_session *s) {
    vf_runner_close(&s->runner);
    vf_device_close(&s->device);
    vf_model_close(s->model);
    vf_config_free(&s->config);
    vf_checkpoint_close(&s->checkpoint);
    for (int c = 0; c < VF_MAX_COMPONENTS; c++)
        vf_checkpoint_close(&s->weights_files[c]);
    *s = (vf_session){0};
}

static bool declare_model(vf_session *s, unsigned phases) {
    s->model_bytes = 0;
    int64_t *outer = vf_charge_to(&s->model_bytes);
    s->model = vf_model_open(s->type, &s->config, phases, s->speech_limit, &s->runner);
    vf_charge_to(outer);
    return s->model != NULL;
}

static void mention_missing_instructions(const vf_session *s) {
    vf_backend *backend = s->runner.arena.backend;
    vf_precision precision = s->runner.params.numerics.precision;
    if (precision == VF_PRECISION_TF32 && !s->device.facts.has_tensor_cores)
        vf_logf(s->log,
                "%s has no tensor cores for TF32, so --precision tf32 computes in float32 there.",
                backend->name);
    if (precision == VF_PRECISION_BF16 && s->log->write && !backend->has_native_bf16(backend))
        vf_logf(s->log,
                "%s has no bf16 instructions that voicefit can use, so --precision bf16 saves "
                "memory there but is slower than float32.",
                backend->name);
}

// The tighter of the flags that bound the host's memory, or else what is free there.
static void limit_heap(const vf_session *s) {
    const vf_options *o = s->options;
    int64_t bytes = s->room.bytes;
    if (o->memory > 0 && !s->device.family)
        bytes = vf_min(bytes, o->memory);
    if (o->host_memory > 0)
        bytes = vf_min(bytes, o->host_memory);
    vf_limit_heap_to(bytes, s->device.family ? s->device.host_bytes : 0,
                     s->device.family ? "--host-memory" : "--memory");
}

static bool choose_device(vf_session *s) {
    char own[VF_DEVICE_ID_BYTES];
    const char *name = s->options->device ? s->options->device : vf_env("VOICEFIT_DEVICE");
    name = name && *name ? name : NULL;
    if (s->comm.transport)
        name = vf_device_of_rank(name, s->comm.rank_info.machine_rank, own);
    if (!vf_choose_device(&s->device, name, s->device_use == VF_USE_DEVICE, &s->own_log, s->error))
        return false;
    int64_t nccl_bytes = s->comm.transport && s->device.family ? s->device.family->nccl_bytes : 0;
    s->device.context_bytes += nccl_bytes;
    s->device.host_bytes += nccl_bytes;
    limit_heap(s);
    return true;
}

bool vf_session_open_model(vf_session *s, unsigned phases) {
    if (!declare_model(s, phases))
        return false;
    if (vf_checkpoint_path(&s->checkpoint) && !vf_checkpoint_is_ours(&s->checkpoint) &&
        !vf_import_complete(&s->checkpoint.weights, &s->runner.params, s->log, s->error))
        return false;
    if (s->device_use != VF_NO_DEVICE && !choose_device(s))
        return false;
    if (!vf_session_lay_out(s))
        return false;
    mention_missing_instructions(s);
    return true;
}

bool vf_session_reopen_model(vf_session *s, unsigned phases) {
    vf_runner_close(&s->runner);
    vf_model_close(s->model);
    s->config.log = &silence; // what there is to say of the config has been said
    bool ok = declare_model(s, phases);
    s->config.log = s->log;
    return ok && vf_session_lay_out(s);
}

bool vf_session_lay_out(vf_session *s) {
    vf_backend *backend = vf_device_backend(&s->device, s->threads, s->error);
    bool ok = vf_runner_lay_out(&s->runner, backend, s->error);
    s->runner.arena.profile = s->job->profile;
    s->runner.arena.comm = s->comm.transport ? &s->comm : NULL;
    s->step = NULL;
    return ok;
}

bool vf_refuse_to_train(const vf_session *s, const vf_error *fault) {
    if (fault->status != VF_OK && s->device_use == VF_USE_DEVICE)
        return vf_propagate(s->error, fault);
    if (fault->status != VF_OK)
        vf_logf(s->log, "training would be refused: %s", fault->message);
    return true;
}

bool vf_session_progress(const vf_session *s, voicefit_progress progress) {
    progress.resident = vf_resident_bytes();
    progress.budget = s->budget.bytes;
    progress.held = s->device.family ? s->device_bytes : progress.resident;
    return !s->job->on_progress || s->job->on_progress(s->job->progress_context, &progress);
}

bool vf_session_may_go_on(const vf_session *s, voicefit_progress progress) {
    return vf_session_progress(s, progress) ||
           VF_FAIL(s->error, VF_FAILED, "stopped on request; nothing was written.");
}
