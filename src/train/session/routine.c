#include "train/session/routine.h"

#include "plan/check.h"

bool vf_sketch_build(vf_sketch sketch, vf_graph *graph, const vf_store *store,
                     const vf_extent *extents, int64_t step, vf_error *error) {
    vf_graph_free(graph);
    if (!vf_graph_begin(graph, store, sketch.clips, error))
        return false;
    graph->share = sketch.share.clips ? sketch.share : graph->share;
    graph->traced = sketch.traced;
    graph->drops = sketch.drops;
    graph->scans_keep = sketch.scans_keep;
    graph->segment_frames = sketch.segment_frames ? sketch.segment_frames : VF_USUAL_SEGMENT_FRAMES;
    graph->dropout_key = vf_random(vf_random_key(sketch.model->seed, "dropout"), (uint64_t)step);
    sketch.build(sketch.model, graph, extents);
    return vf_graph_end(graph);
}

// No plan may be longer than the least one, so that finding it takes no more memory either.
static vf_space space_of(const vf_routine *r) {
    vf_space space = r->arena->space;
    space.least_bytes = 0;
    space.most_length = vf_plan_length(&r->least);
    return space;
}

static int64_t least_bytes(const vf_routine *r) {
    return r->least.bytes + r->host_bytes + r->shaping_bytes;
}

// Keeps the least plan in parts of this size if it is the best so far. Returns what the host holds
// for it, or 0 if the device cannot hold its tensors.
static int64_t try_parts(vf_routine *r, int micro_batch, int64_t building_bytes, vf_error *error) {
    vf_routine trial = {r->sketch, r->arena};
    vf_error fault = {0};
    int64_t mark = vf_heap_mark();
    if (!vf_plan_least_in_parts(&trial.least, &r->graph, micro_batch, space_of(&trial), &fault)) {
        if (micro_batch == 1 && !r->least.clips)
            vf_pass_on(error, &fault);
        return 0;
    }
    trial.least.tables_apart = true;
    trial.host_bytes = vf_plan_host_bytes(&trial.least);
    // A search holds its best plan as well, and the heap leaves gaps.
    int64_t rise = vf_max(building_bytes, vf_graph_host_bytes(&r->graph) + vf_heap_rise(mark));
    trial.shaping_bytes = (rise + trial.host_bytes) * 5 / 4;
    if (!r->least.clips || least_bytes(&trial) < least_bytes(r)) {
        vf_plan_free(&r->least);
        trial.graph = r->graph;
        *r = trial;
    } else {
        vf_plan_free(&trial.least);
    }
    return trial.host_bytes + trial.shaping_bytes;
}

// Halving the parts doubles a plan's tables, which in a narrow model soon outweigh its tensors. A
// remote device's budget does not count them.
static void find_least(vf_routine *r, int64_t building_bytes, vf_error *error) {
    bool is_remote = r->arena->backend->is_remote;
    for (int size = is_remote ? 1 : r->graph.share.clips;; size = (size + 1) / 2) {
        int64_t host_bytes = try_parts(r, size, building_bytes, error);
        if (size == 1 || (host_bytes && 2 * host_bytes >= least_bytes(r)))
            return;
    }
}

bool vf_routine_open(vf_routine *r, vf_sketch sketch, const vf_arena *arena, vf_extent largest,
                     vf_error *error) {
    *r = (vf_routine){sketch, arena};
    vf_extent *extents = vf_alloc(sketch.clips, sizeof *extents, error);
    for (int clip = 0; extents && clip < sketch.clips; clip++)
        extents[clip] = largest;
    int64_t mark = vf_heap_mark();
    if (extents && vf_sketch_build(sketch, &r->graph, arena->store, extents, 0, error))
        find_least(r, vf_heap_rise(mark), error);
    vf_free(extents);
    vf_routine_rest(r);
    return error->status == VF_OK;
}

void vf_routine_rest(vf_routine *r) {
    vf_graph_free(&r->graph);
    vf_plan_free(&r->fitted);
}

void vf_routine_close(vf_routine *r) {
    vf_routine_rest(r);
    vf_plan_free(&r->least);
    *r = (vf_routine){0};
}

bool vf_routine_shape(vf_routine *r, const vf_extent *extents, int64_t step, vf_error *error) {
    vf_routine_rest(r);
    return vf_sketch_build(r->sketch, &r->graph, r->arena->store, extents, step, error) &&
           vf_plan_improve(&r->fitted, &r->graph, space_of(r), r->arena->space_bytes, error) &&
           vf_plan_check(vf_routine_plan(r), &r->graph, space_of(r), error);
}

typedef struct {
    const vf_graph *graph;
    float *results;
} collector;

static bool collect(void *context, const vf_arena *arena, const vf_emission *output,
                    vf_error *error) {
    const collector *c = context;
    int64_t at = output->shape.clips ? output->shape.starts[0] * output->shape.channels : 0;
    for (int port = 0; port < output->port; port++)
        at += vf_elements(c->graph->outputs.items[port].shape);
    return vf_arena_read(arena, output->offset, c->results + at, vf_shape_bytes(output->shape),
                         error);
}

bool vf_routine_rerun(const vf_routine *r, const void *const *inputs, float *results,
                      vf_error *error) {
    return vf_execute(r->arena, vf_routine_plan(r), &r->graph,
                      (vf_ports){inputs, collect, &(collector){&r->graph, results}}, error);
}

bool vf_routine_run(vf_routine *r, const vf_extent *extents, const void *const *inputs,
                    float *results, vf_error *error) {
    bool ok = vf_routine_shape(r, extents, 0, error) && vf_routine_rerun(r, inputs, results, error);
    vf_routine_rest(r);
    return ok;
}

void vf_tally_routine(vf_tally *tally, const vf_routine *r) {
    tally->space_bytes = vf_max(tally->space_bytes, r->least.bytes);
    tally->annex_bytes = vf_max(tally->annex_bytes, r->least.annex_bytes);
    tally->host_bytes += r->host_bytes;
    tally->shaping_bytes = vf_max(tally->shaping_bytes, r->shaping_bytes);
}
