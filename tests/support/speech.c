#include "support/speech.h"

#include "session/weights.h"

static graph_hook *current_hook;
static void *hook_context;

bool real_run(vf_runner *r, const char *graph, vf_lengths lengths,
              vf_error *error) __asm__("__real_vf_run");
bool hooked_run(vf_runner *r, const char *graph, vf_lengths lengths,
                vf_error *error) __asm__("__wrap_vf_run");

bool hooked_run(vf_runner *r, const char *graph, vf_lengths lengths, vf_error *error) {
    bool ok = real_run(r, graph, lengths, error);
    graph_hook *hook = current_hook;
    current_hook = NULL; // a hook that fails its test does not return
    if (ok && hook)
        hook(hook_context, r, graph);
    current_hook = hook;
    return ok;
}

void plan_generation(vf_session *s) {
    CHECK_OK(vf_open_weights_files(s, &s->runner, s->weights_files, s->error) &&
                 vf_model_plan(s->model, &s->runner, VF_GENERATE, s->model->max_speech, s->error),
             *s->error);
}

vf_sink generate_with(vf_session *s, vf_request request, graph_hook *hook, void *context) {
    return generate_into(s, request, (vf_sink){0}, hook, context);
}

vf_sink generate_into(vf_session *s, vf_request request, vf_sink sink, graph_hook *hook,
                      void *context) {
    current_hook = hook;
    hook_context = context;
    bool ok = s->type->generate(s->model, &s->runner, &request, &sink, s->error);
    current_hook = NULL;
    hook_context = NULL;
    CHECK_OK(ok, *s->error);
    return sink;
}
