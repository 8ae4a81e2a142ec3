// A graph whose shapes may change from run to run, up to lengths that are known beforehand.
//
// Each run is planned for its own shapes, so that short clips do not pay for long ones. That search
// may fail, but the minimum plan for the maximum lengths runs any clips, and is kept as a fallback.
// Where the shapes never change, the fallback itself is improved once, and runs every time.
#pragma once

#include "os/worker.h"
#include "runtime/arena.h"
#include "runtime/lengths.h"

struct vf_model;

// Adds a graph's nodes. `lengths` has an entry for each of the graph's clips.
typedef void vf_graph_builder(const struct vf_model *model, vf_graph *graph,
                              const vf_lengths *lengths);

// What graphs that run one at a time need together.
typedef struct {
    int64_t space_bytes, offload_bytes, replanning_bytes;
    int64_t planning_bytes;
} vf_needs;

// All that decides the nodes of a graph, and a bound on its shapes.
typedef struct {
    const char *name;
    vf_graph_builder *build;
    const struct vf_model *model;
    int clips;
    vf_shard shard; // this rank's; zeroed for all
    vf_lengths max_lengths;
    const vf_lengths *fixed_lengths; // each clip's, if the shapes never change
    uint64_t seed;                   // of dropout
    bool drops, traced, scans_keep;  // see vf_graph
    int segment_frames;              // of its scans; 0 for the default

    // If the host's memory for its plans shares their budget, a larger micro-batch may need less in
    // all. The fallback then takes the one that adds least to what the run needs anyway.
    bool weighs_host_memory;
    vf_needs anyway;
    bool prepares_next; // so the host's memory must hold two runs' graphs and plans
    bool is_outlined;   // its fallback is only an outline, so it cannot run
} vf_graph_spec;

// A zeroed one is closed. vf_dynamic_graph_close is due even after a failure.
typedef struct {
    vf_graph_spec spec;
    const vf_arena *arena;
    int64_t reserved_bytes; // at the start of the arena's space, which its plans leave alone
    vf_plan fallback;
    // Bounds on what it holds on the host for a while: before the arena is taken, and afterwards.
    int64_t startup_bytes, replanning_bytes;
    int64_t planning_bytes; // where shapes change, the bound while it looked for its fallback

    vf_graph graph;
    vf_plan plan; // zeroed if the fallback is to run
    struct {
        vf_graph graph;
        vf_plan plan;
        vf_lengths *lengths;
        int64_t step;
        bool is_prepared;
    } next;
    vf_worker *planner; // that prepares it; null if the caller does
} vf_dynamic_graph;

// Finds the fallback, and leaves the graph built for the maximum lengths.
bool vf_dynamic_graph_open(vf_dynamic_graph *g, vf_graph_spec spec, const vf_arena *arena,
                           int64_t reserved_bytes, vf_error *error);
void vf_dynamic_graph_close(vf_dynamic_graph *g);

// Builds the graph for these clips. Its dropout depends on `step`.
bool vf_dynamic_graph_build(vf_dynamic_graph *g, const vf_lengths *lengths, int64_t step,
                            vf_error *error);
// Looks for a faster plan of the graph as it is built, within so much of the arena's space.
bool vf_dynamic_graph_improve(vf_dynamic_graph *g, int64_t bytes, vf_error *error);
// Both of those, as far as is needed, within the arena as it was taken. The plan is then verified.
bool vf_dynamic_graph_prepare(vf_dynamic_graph *g, const vf_lengths *lengths, int64_t step,
                              vf_error *error);
// Does that work for the next run beside the present one, for vf_dynamic_graph_prepare to take over
// if it is given the same arguments. A failure is left for that to meet again.
void vf_dynamic_graph_prepare_next(vf_dynamic_graph *g, const vf_lengths *lengths, int64_t step);
// Gives that work to a thread, whose heap holds `replanning_bytes` more. `g` must then not move.
bool vf_dynamic_graph_start_planner(vf_dynamic_graph *g, vf_error *error);
// Until this returns, that thread reads the model, the parameters' table and the arena's layout.
void vf_dynamic_graph_wait_for_planner(const vf_dynamic_graph *g);
bool vf_dynamic_graph_verify(const vf_dynamic_graph *g, vf_error *error);
// Frees what was built for one run.
void vf_dynamic_graph_release(vf_dynamic_graph *g);

static inline const vf_plan *vf_plan_of(const vf_dynamic_graph *g) {
    return g->plan.clips ? &g->plan : &g->fallback;
}
