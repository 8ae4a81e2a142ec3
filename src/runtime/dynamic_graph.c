#include "runtime/dynamic_graph.h"

#include "plan/check.h"

#include <limits.h>

static bool is_fixed(const vf_dynamic_graph *g) {
    return g->spec.fixed_lengths != NULL;
}

bool vf_dynamic_graph_build(vf_dynamic_graph *g, const vf_lengths *lengths, int64_t step,
                            vf_error *error) {
    const vf_graph_spec *spec = &g->spec;
    vf_graph *graph = &g->graph;
    vf_graph_free(graph);
    vf_plan_free(&g->plan);
    if (!vf_graph_begin(graph, g->arena->params, spec->clips, error))
        return false;
    graph->shard = spec->shard.clips ? spec->shard : graph->shard;
    graph->traced = spec->traced;
    graph->drops = spec->drops;
    graph->scans_keep = spec->scans_keep;
    graph->segment_frames = spec->segment_frames ? spec->segment_frames : graph->segment_frames;
    graph->dropout_key = vf_random(vf_random_key(spec->seed, "dropout"), (uint64_t)step);
    spec->build(spec->model, graph, lengths);
    return vf_graph_end(graph) && vf_fold_casts(graph, g->arena->backend->takes_bf16);
}

// A plan for one run must fit the fallback's tables, so finding it takes no more memory either.
static vf_space space_of(const vf_dynamic_graph *g) {
    vf_space space = g->arena->space;
    space.base += g->reserved_bytes;
    space.min_bytes = g->reserved_bytes ? 0 : space.min_bytes;
    space.max_length = is_fixed(g) ? 0 : g->fallback.steps.capacity + g->fallback.copies.capacity;
    return space;
}

static int64_t footprint(const vf_dynamic_graph *g) {
    return vf_max(g->fallback.bytes, g->spec.anyway.space_bytes) +
           vf_plan_table_bytes(&g->fallback) +
           vf_max(g->replanning_bytes, g->spec.anyway.replanning_bytes);
}

// What building a graph has allocated: at its peak, and in the end.
typedef struct {
    int64_t peak_bytes, graph_bytes;
} build_cost;

// A micro-batch that the fallback might have.
typedef struct {
    int micro_batch;
    int64_t table_bytes, search_bytes; // as allowed for
    int64_t min_footprint;             // as far as is known; INT64_MAX once it has been tried
} candidate;

typedef struct {
    build_cost building;
    candidate items[sizeof(int) * CHAR_BIT];
    int count;
} candidate_list;

// A search for a better plan does the same work again, while it holds its best so far.
static int64_t replanning_bytes(build_cost building, int64_t search_bytes, int64_t table_bytes) {
    int64_t peak_bytes = vf_max(building.peak_bytes, building.graph_bytes + search_bytes);
    return (peak_bytes + table_bytes) * 5 / 4; // the heap leaves gaps
}

// The part of a footprint that is not the arena's.
static int64_t host_bytes(const vf_dynamic_graph *g, build_cost building, const candidate *c) {
    return c->table_bytes + vf_max(replanning_bytes(building, c->search_bytes, c->table_bytes),
                                   g->spec.anyway.replanning_bytes);
}

static void set_bound(const vf_dynamic_graph *g, build_cost building, candidate *c, int64_t bytes) {
    c->min_footprint = vf_max(bytes, g->spec.anyway.space_bytes) + host_bytes(g, building, c);
}

// Halving the micro-batch doubles a plan's tables, which in a narrow model soon outweigh its
// tensors. The sizes are powers of two, so that a larger batch has no choice that a smaller lacks.
static void list_candidates(candidate_list *list, const vf_dynamic_graph *g) {
    const vf_graph *graph = &g->graph;
    vf_space space = space_of(g);
    int clips = g->spec.weighs_host_memory ? graph->shard.clips : 1;
    for (int64_t size = 1; size < 2 * (int64_t)clips; size *= 2) {
        int micro_batch = (int)vf_min(size, clips);
        candidate *c = &list->items[list->count++];
        *c = (candidate){micro_batch, vf_min_plan_table_bytes(graph, micro_batch, space),
                         vf_min_plan_search_bytes(graph, micro_batch, space)};
        if (clips > 1)
            set_bound(g, list->building, c,
                      vf_min_plan_bound(graph, micro_batch, space, &(vf_error){0}));
    }
}

// Of those but `other`, the one that may still take least. Null if none may beat the fallback.
static candidate *most_promising(candidate_list *list, const vf_dynamic_graph *g,
                                 const candidate *other) {
    int64_t least = g->fallback.clips ? footprint(g) : INT64_MAX;
    candidate *found = NULL;
    for (candidate *c = list->items; c < list->items + list->count; c++)
        if (c != other && c->min_footprint < least) {
            found = c;
            least = c->min_footprint;
        }
    return found;
}

// The most that a candidate may take of the arena, and still be the most promising.
static int64_t bytes_to_beat(candidate_list *list, const vf_dynamic_graph *g, const candidate *c) {
    const candidate *rival = most_promising(list, g, c);
    if (!rival && !g->fallback.clips)
        return INT64_MAX;
    return (rival ? rival->min_footprint : footprint(g)) - host_bytes(g, list->building, c);
}

static void count_host_memory(vf_dynamic_graph *g, build_cost building, int64_t search_bytes) {
    int64_t table_bytes = vf_plan_table_bytes(&g->fallback);
    if (is_fixed(g)) {
        g->startup_bytes = search_bytes + table_bytes;
        g->replanning_bytes =
            g->graph.dropout_sites ? building.peak_bytes - building.graph_bytes : 0;
    } else {
        g->replanning_bytes = replanning_bytes(building, search_bytes, table_bytes);
        if (g->spec.prepares_next)
            g->replanning_bytes += building.graph_bytes + table_bytes;
        g->fallback.tables_apart = true;
    }
}

// Makes its minimum plan the fallback, if that is the smallest so far. Where the formula puts it
// behind another, only its bound is raised.
static void try_candidate(vf_dynamic_graph *g, candidate_list *list, candidate *c, bool searches,
                          vf_error *error) {
    vf_dynamic_graph trial = {g->spec, g->arena, g->reserved_bytes, .graph = g->graph};
    int64_t mark = vf_heap_mark(), max_bytes = bytes_to_beat(list, g, c);
    c->min_footprint = INT64_MAX;
    if (!vf_plan_min_memory_at(&trial.fallback, &g->graph, c->micro_batch, space_of(&trial),
                               searches ? max_bytes : -1, error))
        return;
    count_host_memory(&trial, list->building, vf_max(vf_heap_rise(mark), c->search_bytes));
    if (searches && trial.fallback.is_outline) {
        set_bound(g, list->building, c, trial.fallback.bytes);
    } else if (!g->fallback.clips || footprint(&trial) < footprint(g)) {
        vf_plan_free(&g->fallback);
        *g = trial;
        return;
    }
    vf_plan_free(&trial.fallback);
}

// Best first, so that most often only one micro-batch is searched.
static void find_fallback(vf_dynamic_graph *g, build_cost building, bool searches,
                          vf_error *error) {
    candidate_list list = {building};
    vf_error fault = {0}; // of a single clip at a time
    list_candidates(&list, g);
    for (candidate *c; (c = most_promising(&list, g, NULL));)
        try_candidate(g, &list, c, searches, c == list.items ? &fault : &(vf_error){0});
    if (!g->fallback.clips)
        vf_propagate(error, &fault);
    if (!is_fixed(g))
        g->planning_bytes =
            vf_min(replanning_bytes(building, list.items[0].search_bytes, 0), footprint(g));
}

bool vf_dynamic_graph_open(vf_dynamic_graph *g, vf_graph_spec spec, const vf_arena *arena,
                           int64_t reserved_bytes, vf_error *error) {
    *g = (vf_dynamic_graph){spec, arena, reserved_bytes};
    vf_lengths *lengths = vf_alloc(spec.clips, sizeof *lengths, error);
    for (int clip = 0; lengths && clip < spec.clips; clip++)
        lengths[clip] = is_fixed(g) ? spec.fixed_lengths[clip] : spec.max_lengths;
    int64_t held = vf_heap_held(), mark = vf_heap_mark();
    if (lengths && vf_dynamic_graph_build(g, lengths, 0, error))
        find_fallback(g, (build_cost){vf_heap_rise(mark), vf_heap_held() - held}, !spec.is_outlined,
                      error);
    vf_free(lengths);
    if (is_fixed(g))
        vf_charge(-vf_plan_table_bytes(&g->fallback)); // the plan's footprint counts them
    return error->status == VF_OK;
}

void vf_dynamic_graph_release(vf_dynamic_graph *g) {
    if (!is_fixed(g))
        vf_graph_free(&g->graph);
    vf_plan_free(&g->plan);
}

static void drop_next(vf_dynamic_graph *g) {
    vf_graph_free(&g->next.graph);
    vf_plan_free(&g->next.plan);
    g->next.is_prepared = false;
}

void vf_dynamic_graph_close(vf_dynamic_graph *g) {
    vf_worker_stop(g->planner);
    drop_next(g);
    vf_free(g->next.lengths);
    vf_graph_free(&g->graph);
    vf_plan_free(&g->plan);
    vf_plan_free(&g->fallback);
    *g = (vf_dynamic_graph){0};
}

bool vf_dynamic_graph_improve(vf_dynamic_graph *g, int64_t bytes, vf_error *error) {
    return vf_plan_improve(is_fixed(g) ? &g->fallback : &g->plan, &g->graph, space_of(g),
                           bytes - g->reserved_bytes, error);
}

bool vf_dynamic_graph_verify(const vf_dynamic_graph *g, vf_error *error) {
    return vf_plan_check(vf_plan_of(g), &g->graph, space_of(g), error);
}

static size_t lengths_bytes(const vf_dynamic_graph *g) {
    return (size_t)g->spec.clips * sizeof(vf_lengths);
}

void vf_dynamic_graph_wait_for_planner(const vf_dynamic_graph *g) {
    if (g->planner)
        vf_worker_wait(g->planner);
}

// False if what was prepared is for another run. A planner frees what it has allocated, so it is
// left the last run's graph and plan, or those that are of no use.
static bool take_next(vf_dynamic_graph *g, const vf_lengths *lengths, int64_t step,
                      vf_error *error) {
    vf_dynamic_graph_wait_for_planner(g);
    bool is_same = g->next.is_prepared && g->next.step == step &&
                   memcmp(g->next.lengths, lengths, lengths_bytes(g)) == 0;
    if (is_same) {
        vf_graph spent_graph = g->graph;
        vf_plan spent_plan = g->plan;
        g->graph = g->next.graph;
        g->graph.error = error;
        g->plan = g->next.plan;
        g->next.graph = spent_graph;
        g->next.plan = spent_plan;
    }
    g->next.is_prepared = false;
    if (!g->planner)
        drop_next(g);
    return is_same;
}

bool vf_dynamic_graph_prepare(vf_dynamic_graph *g, const vf_lengths *lengths, int64_t step,
                              vf_error *error) {
    if (is_fixed(g)) // only the keys of its dropout change
        return !g->graph.dropout_sites || vf_dynamic_graph_build(g, lengths, step, error);
    if (take_next(g, lengths, step, error))
        return true;
    return vf_dynamic_graph_build(g, lengths, step, error) &&
           vf_dynamic_graph_improve(g, g->arena->space_bytes, error) &&
           vf_dynamic_graph_verify(g, error);
}

static void plan_next(void *context) {
    vf_dynamic_graph *g = context;
    drop_next(g);
    vf_error fault = {0};
    vf_dynamic_graph other = {g->spec, g->arena, g->reserved_bytes, g->fallback};
    g->next.is_prepared = vf_dynamic_graph_prepare(&other, g->next.lengths, g->next.step, &fault);
    g->next.graph = other.graph;
    g->next.graph.error = NULL;
    g->next.plan = other.plan;
}

bool vf_dynamic_graph_start_planner(vf_dynamic_graph *g, vf_error *error) {
    g->planner = vf_worker_start(plan_next, g, error);
    return g->planner != NULL;
}

void vf_dynamic_graph_prepare_next(vf_dynamic_graph *g, const vf_lengths *lengths, int64_t step) {
    if (!g->spec.prepares_next || is_fixed(g))
        return;
    vf_dynamic_graph_wait_for_planner(g);
    if (!g->next.lengths && !(g->next.lengths = vf_alloc(1, lengths_bytes(g), &(vf_error){0})))
        return;
    memcpy(g->next.lengths, lengths, lengths_bytes(g));
    g->next.step = step;
    if (g->planner)
        vf_worker_begin(g->planner);
    else
        plan_next(g);
}
