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
