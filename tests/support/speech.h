// A model's `generate` run inside the test, which can watch each of its graphs.
#pragma once

#include "support/sessions.h"

// Called after each run of a graph. It may change the graph's outputs.
typedef void graph_hook(void *context, vf_runner *runner, const char *graph);

void plan_generation(vf_session *s);
// `hook` may be null.
vf_sink generate_with(vf_session *s, vf_request request, graph_hook *hook, void *context);
vf_sink generate_into(vf_session *s, vf_request request, vf_sink sink, graph_hook *hook,
                      void *context);
