#include "train/session.h"

#include "plan/check.h"

vf_session vf_session_for(voicefit_job *job) {
    vf_room room = vf_system_room("");
    return (vf_session){.job = job,
                        .error = &job->error,
                        .log = &job->log,
                        .room = room,
                        .threads = job->options.threads ? (int)job->options.threads : room.cores};
}

void vf_session_close(vf_session *s) {
    vf_plan_free(&s->plan);
    vf_transfer_close(&s->transfer);
    vf_graph_free(&s->graph);
    vf_arena_close(&s->arena);
    if (s->model)
        s->kind->close(s->model);
    vf_store_free(&s->store);
    vf_config_free(&s->config);
    vf_voice_close(&s->voice);
    *s = (vf_session){0};
}

static bool settle_kind(vf_session *s, const char *model, const char *voice) {
    s->kind = model ? vf_model_kind_named(model, s->error) : NULL;
    if ((model && !s->kind) || (voice && !vf_voice_open(&s->voice, voice, s->error)))
        return false;
    if (!s->kind)
        s->kind = s->voice.kind;
    return s->kind || VF_FAIL(s->error, VF_BAD_INPUT,
                              "%s holds no model that voicefit knows. A HiFi-GAN's tensors have "
                              "names such as generator.conv_pre.bias.",
                              vf_voice_path(&s->voice));
}

static bool overlay_flag(vf_config *config, const char *flag, const char *key, int64_t value) {
    json_t *values = json_object();
    bool ok = vf_json_put(values, key, json_integer(value), config->error) &&
              vf_config_overlay(config, values, flag);
    json_decref(values);
    return ok;
}

bool vf_session_configure(vf_session *s, const char *model, const char *voice) {
    const vf_options *o = &s->job->options;
    vf_config *config = &s->config;
    bool ok =
        settle_kind(s, model, voice) && vf_config_begin(config, &s->kind->schema, s->log, s->error);
    if (ok && o->config)
        ok = vf_config_overlay_named(config, o->config);
    else if (ok && voice)
        ok = vf_voice_overlay_config(&s->voice, config);
    for (int i = 0; ok && i < o->assignments.count; i++)
        ok = vf_config_assign(config, o->assignments.items[i], "--set");
    return ok &&
           (!o->batch_size || overlay_flag(config, "--batch-size", "batch_size", o->batch_size)) &&
           (!o->seeded || overlay_flag(config, "--seed", "seed", o->seed));
}

bool vf_session_open_model(vf_session *s, vf_purpose purpose) {
    s->store.error = s->error;
    s->model = s->kind->open(&s->config, purpose, &s->store);
    return s->model &&
           vf_arena_open(&s->arena, vf_cpu_open((vf_cpu_options){.threads = s->threads}, s->error),
                         &s->store, s->error);
}

bool vf_session_build_step(vf_session *s, int clips, bool traced) {
    if (!vf_graph_begin(&s->graph, &s->store, clips, s->error))
        return false;
    s->graph.traced = traced;
    s->kind->build_step(s->model, &s->graph);
    return vf_graph_end(&s->graph) &&
           vf_transfer_open(&s->transfer, &s->store, traced ? &s->graph : NULL, s->error);
}

bool vf_session_refit(vf_session *s, int64_t request) {
    vf_space space = s->arena.space;
    vf_plan_free(&s->plan);
    int64_t mark = vf_heap_mark();
    if (!vf_plan_least(&s->plan, &s->graph, space, s->error))
        return false;
    // The search for a better plan does the same work again, while holding this one.
    s->needs.planning_bytes = vf_heap_rise(mark) + vf_plan_host_bytes(&s->plan);
    s->budget = vf_budget_for(request, vf_peak_bytes(&s->arena, s->needs, &s->plan), s->room);
    if (s->budget.bytes < s->budget.minimum)
        return true;
    int64_t room = vf_plan_room(&s->arena, s->needs, s->budget.bytes);
    return vf_plan_improve(&s->plan, &s->graph, space, room, s->error) &&
           vf_plan_check(&s->plan, &s->graph, space, s->error);
}

bool vf_session_fit(vf_session *s, int64_t request) {
    s->needs.loader_bytes += s->model->host_bytes;
    s->needs.runtime_bytes += vf_runtime_bytes(&s->arena) + vf_graph_host_bytes(&s->graph) +
                              vf_transfer_host_bytes(&s->transfer);
    return vf_session_refit(s, request);
}

bool vf_session_may_write(const vf_session *s, const char *out, const char *input) {
    const char *inputs[] = {input, vf_voice_path(&s->voice), s->job->options.config};
    for (int i = 0; i < VF_COUNT(inputs); i++)
        if (inputs[i] && vf_same_file(out, inputs[i]))
            return VF_FAIL(
                s->error, VF_BAD_INPUT,
                "--out %s would replace a file that this command reads. Give another name.", out);
    return true;
}
