#include "runtime/runner.h"

#include <assert.h>

static void close_graphs(vf_runner *r) {
    vf_runner_release(r);
    while (r->graph_count) {
        vf_named_graph *g = &r->graphs[--r->graph_count];
        vf_dynamic_graph_close(&g->dynamic);
        for (int i = 0; i < VF_MAX_BUFFERS; i++)
            vf_free(g->buffers[i].values);
    }
    vf_transfer_close(&r->transfer);
    vf_arena_close(&r->arena);
}

bool vf_runner_lay_out(vf_runner *r, vf_backend *backend, vf_error *error) {
    close_graphs(r);
    return vf_arena_open(&r->arena, backend, &r->params, error);
}

void vf_runner_close(vf_runner *r) {
    close_graphs(r);
    vf_params_free(&r->params);
    *r = (vf_runner){0};
}

// Gives their parameters offsets at the start of the space. Returns how much of that they take.
static int64_t place_components(vf_runner *r, unsigned components) {
    vf_arena *arena = &r->arena;
    int64_t end = arena->space.base;
    for (int c = 0; c < VF_MAX_COMPONENTS; c++) {
        vf_param_range params = r->components[c].params;
        for (int i = params.first; components >> c & 1 && i < params.end; i++) {
            int64_t bytes = vf_shape_bytes(r->params.items[i].shape);
            arena->param_offsets[i] = vf_fit_in_chunk(end, bytes, arena->backend->chunk_bytes);
            end = arena->param_offsets[i] + bytes;
        }
    }
    return end - arena->space.base;
}

static bool names_its_components(const vf_runner *r, const vf_named_graph *g) {
    for (int c = 0; c < VF_MAX_COMPONENTS; c++)
        for (int i = r->components[c].params.first; i < r->components[c].params.end; i++)
            if (g->dynamic.graph.current[i] && !(g->components >> c & 1))
                return false;
    return true;
}

static void add_buffers(vf_named_graph *g, int first, const vf_port *ports, int count,
                        vf_error *error) {
    assert(first + count <= VF_MAX_BUFFERS);
    for (int i = 0; i < count; i++) {
        snprintf(g->buffers[first + i].name, sizeof g->buffers->name, "%.31s", ports[i].name);
        g->buffers[first + i].values =
            vf_alloc_reserved(vf_elements(ports[i].shape), sizeof(float), error);
    }
}

vf_dynamic_graph *vf_runner_add(vf_runner *r, vf_graph_spec spec, unsigned components,
                                vf_buffering buffering, vf_error *error) {
    assert(r->graph_count < VF_MAX_GRAPHS && !vf_runner_graph(r, spec.name));
    vf_named_graph *g = &r->graphs[r->graph_count++];
    const vf_graph *graph = &g->dynamic.graph;
    *g = (vf_named_graph){.components = components};
    if (!vf_dynamic_graph_open(&g->dynamic, spec, &r->arena, place_components(r, components),
                               error))
        return NULL;
    assert(names_its_components(r, g));

    g->first_output = buffering == VF_ALL_BUFFERS ? graph->inputs.count : 0;
    add_buffers(g, 0, graph->inputs.items, g->first_output, error);
    if (buffering != VF_NO_BUFFERS)
        add_buffers(g, g->first_output, graph->outputs.items, graph->outputs.count, error);
    vf_dynamic_graph_release(&g->dynamic);
    return error->status == VF_OK ? &g->dynamic : NULL;
}

static vf_named_graph *find_graph(vf_runner *r, const char *name) {
    for (int i = 0; i < r->graph_count; i++)
        if (strcmp(r->graphs[i].dynamic.spec.name, name) == 0)
            return &r->graphs[i];
    return NULL;
}

// For a name that the model's own code gives.
static vf_named_graph *known_graph(vf_runner *r, const char *name) {
    vf_named_graph *g = find_graph(r, name);
    assert(g);
    return g;
}

vf_dynamic_graph *vf_runner_graph(vf_runner *r, const char *name) {
    vf_named_graph *g = find_graph(r, name);
    return g ? &g->dynamic : NULL;
}

vf_needs vf_needs_of(const vf_runner *r) {
    vf_needs needs = {0};
    for (int i = 0; i < r->graph_count; i++) {
        const vf_dynamic_graph *g = &r->graphs[i].dynamic;
        needs.replanning_bytes = vf_max(needs.replanning_bytes, g->replanning_bytes);
        needs.planning_bytes = vf_max(needs.planning_bytes, g->planning_bytes);
        if (g->spec.fixed_lengths)
            continue;
        needs.space_bytes = vf_max(needs.space_bytes, g->reserved_bytes + g->fallback.bytes);
        needs.offload_bytes = vf_max(needs.offload_bytes, g->fallback.offload_bytes);
    }
    return needs;
}

// Gives each pool up to so many rows beyond its fewest. Returns about what the graphs then need.
static int64_t resize_pools(vf_runner *r, int64_t extra_rows) {
    for (vf_param *p = r->params.items; p < r->params.items + r->params.count; p++)
        if (p->pool.max_rows > p->pool.min_rows)
            p->shape.rows = vf_min(vf_min(p->pool.min_rows + extra_rows, p->pool.max_rows),
                                   r->arena.backend->chunk_bytes / vf_row_bytes(p->shape));
    int64_t bytes = 0;
    for (const vf_named_graph *g = r->graphs; g < r->graphs + r->graph_count; g++)
        bytes = vf_max(bytes, place_components(r, g->components) + g->dynamic.fallback.bytes);
    return bytes;
}

// A plan begins where its graph's components end.
static bool move_plans(vf_runner *r, vf_error *error) {
    for (vf_named_graph *g = r->graphs; g < r->graphs + r->graph_count; g++) {
        int64_t reserved_bytes = place_components(r, g->components);
        vf_graph_spec spec = g->dynamic.spec;
        if (reserved_bytes == g->dynamic.reserved_bytes)
            continue;
        vf_dynamic_graph_close(&g->dynamic);
        if (!vf_dynamic_graph_open(&g->dynamic, spec, &r->arena, reserved_bytes, error))
            return false;
        vf_dynamic_graph_release(&g->dynamic);
    }
    return true;
}

bool vf_runner_grow_pools(vf_runner *r, int64_t space_bytes, vf_error *error) {
    enum { MAX_EXTRA_ROWS = 1 << 22 }; // rows' numbers travel as floats
    int64_t extra_rows = 0;
    for (int64_t step = MAX_EXTRA_ROWS / 2; step; step /= 2)
        extra_rows += resize_pools(r, extra_rows + step) <= space_bytes ? step : 0;
    // A plan that has moved across the end of a chunk may have grown.
    for (;; extra_rows = extra_rows * 7 / 8) {
        resize_pools(r, extra_rows);
        if (!move_plans(r, error))
            return false;
        if (!extra_rows || vf_needs_of(r).space_bytes <= space_bytes)
            return true;
    }
}

float *vf_buffer_of(vf_runner *r, const char *graph, const char *port) {
    vf_named_graph *g = known_graph(r, graph);
    int i = 0;
    while (i < VF_MAX_BUFFERS - 1 && strcmp(g->buffers[i].name, port) != 0)
        i++;
    assert(strcmp(g->buffers[i].name, port) == 0);
    return g->buffers[i].values;
}

const vf_file_tensor *vf_tensor_of(const vf_on_demand_component *component, const vf_param *param) {
    const vf_file_tensor *tensor = vf_tensor_file_find(component->file, param->name);
    return tensor ? tensor
                  : vf_tensor_file_find(component->file, param->name + strlen(component->prefix));
}

// A component stays where it is as long as those before it are the same.
static bool load_components(vf_runner *r, unsigned components, vf_error *error) {
    unsigned changed = components ^ r->resident;
    if (!changed)
        return true;
    r->resident = 0;
    place_components(r, components);
    for (int c = 0; c < VF_MAX_COMPONENTS; c++) {
        const vf_on_demand_component *component = &r->components[c];
        if (!(components >> c & 1) || !(changed & ((2U << c) - 1)) || !component->file)
            continue;
        for (int i = component->params.first; i < component->params.end; i++)
            if (!vf_transfer_to_param(&r->transfer, &r->arena, i, 0, component->file,
                                      vf_tensor_of(component, &r->params.items[i]), error))
                return false;
    }
    r->resident = components;
    return true;
}

static bool download(void *graph, const vf_arena *arena, const vf_output_rows *output,
                     vf_error *error) {
    const vf_named_graph *g = graph;
    return vf_arena_read(arena, output->offset, g->buffers[g->first_output + output->port].values,
                         vf_shape_bytes(output->shape), error);
}

// A graph that runs again with the same lengths, as a decode step does, keeps its plan.
static bool prepare(vf_runner *r, vf_named_graph *g, vf_lengths lengths, vf_error *error) {
    if (r->current == g && lengths.frames == r->lengths.frames &&
        lengths.symbols == r->lengths.symbols)
        return true;
    if (r->current)
        vf_dynamic_graph_release(&r->current->dynamic);
    r->current = vf_dynamic_graph_prepare(&g->dynamic, &lengths, 0, error) ? g : NULL;
    r->lengths = lengths;
    return r->current != NULL;
}

bool vf_run_on(vf_runner *r, const char *graph, vf_lengths lengths, float *const *inputs,
               vf_error *error) {
    vf_named_graph *g = known_graph(r, graph);
    if (!prepare(r, g, lengths, error) || !load_components(r, g->components, error))
        return false;
    return vf_execute(&r->arena, vf_plan_of(&g->dynamic), &g->dynamic.graph,
                      (vf_ports){(const void *const *)inputs, download, g}, error);
}

bool vf_run(vf_runner *r, const char *graph, vf_lengths lengths, vf_error *error) {
    const vf_named_graph *g = known_graph(r, graph);
    float *inputs[VF_MAX_BUFFERS];
    for (int i = 0; i < VF_MAX_BUFFERS; i++)
        inputs[i] = g->buffers[i].values;
    return vf_run_on(r, graph, lengths, inputs, error);
}

void vf_runner_release(vf_runner *r) {
    if (r->current)
        vf_dynamic_graph_release(&r->current->dynamic);
    r->current = NULL;
    r->resident = 0;
}
