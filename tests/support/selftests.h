// The steps of a vf_selftest, each failing the test if it fails.
#pragma once

#include "runtime/selftest/selftest.h"
#include "support/testing.h"

static inline void end_graph(vf_selftest *t) {
    CHECK_OK(vf_graph_end(&t->graph), t->error);
}

// Ends it with a loss on `y`, whose gradients for all weights are the outputs.
static inline vf_selftest *end_with_gradients(vf_selftest *t, vf_tensor y) {
    vf_graph *g = &t->graph;
    vf_tensor loss = vf_new_loss(g);
    vf_add_mse_to_constant(g, loss, 1, y, 0);
    vf_autograd tape = vf_autograd_for(g, (vf_param_range){0, t->params_used});
    vf_autograd_backward(&tape, loss, VF_NONE);
    for (int slot = 0; slot < t->params_used; slot++)
        vf_selftest_output(t, vf_autograd_take_grad(&tape, g->current[slot]));
    vf_autograd_free(&tape);
    end_graph(t);
    return t;
}

static inline void open_arena(vf_selftest *t, vf_arena *arena, vf_cpu_options options) {
    CHECK_OK(vf_arena_open(arena, vf_cpu_open(options, &t->error), &t->params, &t->error),
             t->error);
}

static inline vf_plan plan_within(vf_selftest *t, const vf_arena *arena, int64_t bytes) {
    vf_plan plan;
    CHECK_OK(vf_plan_min_memory(&plan, &t->graph, arena->space, &t->error) &&
                 vf_plan_improve(&plan, &t->graph, arena->space, bytes, &t->error),
             t->error);
    return plan;
}

// The offload store is in the scratch folder, and every parameter may go there.
static inline vf_plan min_plan_with_offload(vf_selftest *t, vf_arena *arena,
                                            vf_cpu_options options) {
    vf_plan plan;
    open_arena(t, arena, options);
    CHECK_OK(vf_arena_enable_offload(arena, 0, &t->error) &&
                 vf_plan_min_memory(&plan, &t->graph, arena->space, &t->error),
             t->error);
    arena->offload->folder = ".";
    return plan;
}

static inline vf_selftest_results run_unplanned(vf_selftest *t) {
    vf_selftest_results results;
    CHECK_OK(vf_selftest_run_unplanned(t, &results), t->error);
    return results;
}

static inline vf_selftest_results run_planned(vf_selftest *t, vf_arena *arena,
                                              const vf_plan *plan) {
    vf_selftest_results results;
    CHECK_OK(vf_selftest_run(t, arena, plan, &results), t->error);
    return results;
}

static inline void check_results(vf_selftest *t, const vf_selftest_results *got,
                                 const vf_selftest_results *want, double share) {
    CHECK_OK(vf_selftest_compare(t, got, want, share), t->error);
}
