// A graph whose shapes change from run to run, within a bound.
//
// Each run is planned for its own shapes, so that short clips do not pay for long ones. That search
// may fail, but the least plan for clips that are all of the largest extent runs any of them.
#ifndef VF_TRAIN_SESSION_ROUTINE_H
#define VF_TRAIN_SESSION_ROUTINE_H

#include "models/model.h"
#include "plan/arena.h"

// The nodes of a graph, but for its shapes.
typedef struct {
    const vf_model *model;
    vf_graph_builder *build;
    int clips;
    bool drops, traced, scans_keep;
    int segment_frames; // of its scans; 0 for the usual
    vf_share share;     // this rank's; zeroed for all
} vf_sketch;

// Replaces `graph`, which may be zeroed. Dropout depends on the model's seed and on `step`.
bool vf_sketch_build(vf_sketch sketch, vf_graph *graph, const vf_store *store,
                     const vf_extent *extents, int64_t step, vf_error *error);

// A zeroed one is closed. vf_routine_close is due even after a failure.
typedef struct {
    vf_sketch sketch;
    const vf_arena *arena;
    vf_plan least;
    int64_t host_bytes;    // held for good
    int64_t shaping_bytes; // a bound on what it holds besides, until vf_routine_rest

    vf_graph graph;
    vf_plan fitted; // zeroed if `least` is to run
} vf_routine;

bool vf_routine_open(vf_routine *r, vf_sketch sketch, const vf_arena *arena, vf_extent largest,
                     vf_error *error);
void vf_routine_close(vf_routine *r);

// Builds and plans it for these clips, within the arena, which has been taken.
bool vf_routine_shape(vf_routine *r, const vf_extent *extents, int64_t step, vf_error *error);
void vf_routine_rest(vf_routine *r);

static inline const vf_plan *vf_routine_plan(const vf_routine *r) {
    return r->fitted.clips ? &r->fitted : &r->least;
}

// Runs it as it was last shaped. `results` gets the outputs one after another.
bool vf_routine_rerun(const vf_routine *r, const void *const *inputs, float *results,
                      vf_error *error);
// Shapes it, runs it and lets it rest.
bool vf_routine_run(vf_routine *r, const vf_extent *extents, const void *const *inputs,
                    float *results, vf_error *error);

// What some routines need together, when they run one at a time.
typedef struct {
    int64_t space_bytes, host_bytes, shaping_bytes, annex_bytes;
} vf_tally;

void vf_tally_routine(vf_tally *tally, const vf_routine *r);

#endif
