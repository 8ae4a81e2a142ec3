// State that stays on the device from one run of a graph to the next, for graphs of one clip. It is
// written with vf_index_copy. See runtime/runner.h for how long it lasts.
#pragma once

#include "graph/ops.h"

// State that gains rows, up to `max_rows`, where the budget has room for them.
static inline int vf_pool_declare(vf_params *params, int64_t rows, int64_t max_rows, int channels,
                                  const char *name) {
    vf_param state = {
        .role = VF_STATE, .shape = vf_shared_shape(rows, channels), .pool = {rows, max_rows}};
    return vf_params_add(params, state, "state.%s", name);
}

static inline int vf_state_declare(vf_params *params, int64_t rows, int channels,
                                   const char *name) {
    return vf_pool_declare(params, rows, rows, channels, name);
}

// Its first rows.
static inline vf_tensor vf_state_read(vf_graph *graph, int state, int64_t rows) {
    vf_tensor numbers = vf_arange(graph, vf_even_shape(graph, rows, 1));
    return vf_gather(graph, vf_read(graph, state), numbers);
}

static inline void vf_state_write(vf_graph *graph, int state, vf_tensor x) {
    vf_index_copy(graph, state, x, VF_NONE);
}

static inline void vf_state_clear(vf_graph *graph, int state) {
    vf_assign(graph, state, vf_fill(graph, graph->params->items[state].shape, 0));
}
