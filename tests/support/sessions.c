#include "support/sessions.h"

#include "base/random.h"
#include "session/resolve_config.h"
#include "session/weights.h"

static voicefit_job *job;

void open_session(vf_session *s, const char *model, const char *config) {
    open_session_with(s, model, config, "");
}

void open_session_with(vf_session *s, const char *model, const char *config, const char *settings) {
    open_session_for(s, VF_GENERATE, model, config, settings);
}

void open_session_for(vf_session *s, unsigned phases, const char *model, const char *config,
                      const char *settings) {
    job = voicefit_job_new();
    CHECK(voicefit_job_set(job, "config", config) == VOICEFIT_OK);
    for (char *word = strtok(format("%s", settings), " "); word; word = strtok(NULL, " "))
        CHECK(voicefit_job_set(job, "set", word) == VOICEFIT_OK);
    *s = vf_session_for(job, VF_NO_DEVICE);
    s->speech_limit = (vf_speech_limit){60, 100};
    CHECK_OK(vf_resolve_config(s, model, NULL) && vf_session_open_model(s, phases), job->error);
}

void close_session(vf_session *s) {
    vf_session_close(s);
    voicefit_job_free(job);
}

vf_device imagined_device(const char *name) {
    vf_device device = vf_cpu_device();
    for (int f = 0; f < VF_FAMILY_COUNT; f++)
        if (strcmp(vf_device_families[f].name, name) == 0) {
            bool is_cuda = strcmp(name, "cuda") == 0;
            device.family = &vf_device_families[f];
            device.facts = (vf_device_facts){.is_gpu = true,
                                             .has_tensor_cores = is_cuda,
                                             .multiprocessors = 28,
                                             .total_bytes = 64 * VF_GIB,
                                             .largest_buffer_bytes = is_cuda ? INT64_MAX : VF_GIB,
                                             .free_bytes = VF_UNKNOWN_BYTES};
        }
    snprintf(device.id, sizeof device.id, "%s", name);
    return device;
}

void add_test_graph(vf_session *s, vf_graph_builder *build, vf_lengths lengths) {
    vf_graph_spec spec = {"test", build, s->model, 1, .max_lengths = lengths};
    CHECK_OK(vf_runner_add(&s->runner, spec, 0, VF_ALL_BUFFERS, s->error), *s->error);
}

float step_size_of(const vf_session *s, int64_t update, int64_t epoch) {
    vf_hyperparams groups[VF_WEIGHT_GROUPS];
    float packed[VF_HYPER_COUNT];
    for (int group = 0; group < VF_WEIGHT_GROUPS; group++)
        groups[group] = s->type->schedule(s->model, group, update, epoch);
    vf_adamw_pack(groups, update, 0, packed);
    return packed[VF_HYPER_STEP_SIZE];
}

void start_with_random_weights(vf_session *s, int64_t space_bytes, float spread) {
    s->plan.bytes = vf_max(space_bytes, vf_needs_of(&s->runner).space_bytes);
    CHECK_OK(vf_transfer_open(&s->runner.transfer, &s->runner.params, NULL, s->error) &&
                 vf_weights_start(s, false),
             *s->error);
    for (int i = 0; spread && i < s->runner.params.count; i++) {
        const vf_param *slot = &s->runner.params.items[i];
        if (vf_is_on_demand(slot->role))
            continue;
        int64_t offset = s->runner.arena.param_offsets[i], bytes = vf_shape_bytes(slot->shape);
        float *values = scratch_alloc(bytes, 1);
        CHECK(vf_arena_read(&s->runner.arena, offset, values, bytes, s->error));
        for (int64_t j = 0; slot->role != VF_CONSTANT && j < vf_elements(slot->shape); j++)
            values[j] += spread * vf_random_signed((uint64_t)i, (uint64_t)j);
        CHECK(vf_arena_write(&s->runner.arena, offset, values, bytes, s->error));
    }
}
