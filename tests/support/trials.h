// The steps of a vf_trial, each failing the test if it fails.
#ifndef TESTS_TRIALS_H
#define TESTS_TRIALS_H

#include "support/testing.h"
#include "trial/trial.h"

static inline void end_graph(vf_trial *t) {
    CHECK_OK(vf_graph_end(&t->graph), t->error);
}

static inline void open_arena(vf_trial *t, vf_arena *arena, vf_cpu_options options) {
    CHECK_OK(vf_arena_open(arena, vf_cpu_open(options, &t->error), &t->store, &t->error), t->error);
}

static inline vf_plan plan_within(vf_trial *t, const vf_arena *arena, int64_t bytes) {
    vf_plan plan;
    CHECK_OK(vf_plan_least(&plan, &t->graph, arena->space, &t->error) &&
                 vf_plan_improve(&plan, &t->graph, arena->space, bytes, &t->error),
             t->error);
    return plan;
}

// The annex is in the scratch folder, and every slot may go there.
static inline vf_plan least_with_annex(vf_trial *t, vf_arena *arena, vf_cpu_options options) {
    vf_plan plan;
    open_arena(t, arena, options);
    CHECK_OK(vf_arena_add_annex(arena, 0, &t->error) &&
                 vf_plan_least(&plan, &t->graph, arena->space, &t->error),
             t->error);
    arena->annex->folder = ".";
    return plan;
}

static inline vf_trial_results run_unplanned(vf_trial *t) {
    vf_trial_results results;
    CHECK_OK(vf_trial_run_unplanned(t, &results), t->error);
    return results;
}

static inline vf_trial_results run_planned(vf_trial *t, vf_arena *arena, const vf_plan *plan) {
    vf_trial_results results;
    CHECK_OK(vf_trial_run(t, arena, plan, &results), t->error);
    return results;
}

static inline void check_results(vf_trial *t, const vf_trial_results *got,
                                 const vf_trial_results *want, double share) {
    CHECK_OK(vf_trial_compare(t, got, want, share), t->error);
}

#endif
