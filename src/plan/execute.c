// The executor, and the posting of its inputs.
#include "base/system.h"
#include "plan/arena.h"
#include "plan/mover.h"
#include "plan/pooler.h"

static int64_t inbox_offset(const vf_graph *graph, int port) {
    int64_t offset = 0;
    for (int i = 0; i < port; i++)
        offset += vf_round_up(vf_shape_bytes(graph->inputs.items[i].shape), VF_ALIGNMENT_BYTES);
    return offset;
}

int64_t vf_inbox_bytes(const vf_arena *arena, const vf_parcel *parcel) {
    int64_t bytes = 0;
    for (int port = 0; arena->backend->is_remote && port < parcel->count; port++)
        bytes += vf_round_up(parcel->bytes[port], VF_ALIGNMENT_BYTES);
    return bytes;
}

bool vf_post(const vf_arena *arena, int64_t step, const vf_parcel *parcel, vf_error *error) {
    int64_t offset = 0;
    for (int port = 0; port < parcel->count; port++) {
        if (!arena->backend->write(arena->backend, vf_inbox(step, offset), parcel->data[port],
                                   parcel->bytes[port], error))
            return false;
        offset += vf_round_up(parcel->bytes[port], VF_ALIGNMENT_BYTES);
    }
    return true;
}

typedef struct {
    const vf_arena *arena;
    const vf_plan *plan;
    const vf_graph *graph;
    vf_ports ports;
    const vf_step *body, *body_end; // of the scan that is running
} execution;

static int64_t offset_of(const execution *e, vf_tensor tensor, int block) {
    const vf_tensor_info *info = vf_info_of(e->graph, tensor);
    if (info->kind == VF_STORED && !vf_is_away(e->arena->space, info->slot))
        return e->arena->slot_offsets[info->slot];
    return tensor ? e->plan->blocks.items[block].offset : 0;
}

static bool fetch_input(const execution *e, vf_call call, int64_t offset, vf_error *error) {
    vf_shape shape = call.out[0].shape;
    int port = call.node->port;
    int64_t start = shape.clips ? shape.starts[0] * vf_row_bytes(shape) : 0;
    if (!e->ports.posted_step)
        return vf_arena_write(e->arena, offset, (const char *)e->ports.inputs[port] + start,
                              vf_shape_bytes(shape), error);
    static const vf_node copy = {.op = VF_OP_COPY};
    call.node = &copy;
    call.in[0] =
        (vf_view){shape, vf_inbox(e->ports.posted_step, inbox_offset(e->graph, port) + start)};
    call.out[0].address = vf_address_of(e->arena, offset);
    return e->arena->backend->run(e->arena->backend, &call, error);
}

static bool run_timed(const execution *e, const vf_call *call, double flops, vf_error *error) {
    vf_backend *backend = e->arena->backend;
    double began = vf_seconds_now();
    char byte = 0;
    bool ok = backend->run(backend, call, error) &&
              backend->read(backend, call->out[0].address, &byte, 1, error); // which waits
    vf_profile_call(e->arena->profile, call, flops, vf_seconds_now() - began);
    return ok;
}

static bool run_step(execution *e, const vf_step *step, vf_error *error) {
    const vf_node *node = &e->graph->nodes.items[step->node];
    vf_share part = vf_part_of(e->graph, e->plan->micro_batch, step->part);
    vf_call call = vf_call_for(e->graph, node, part);

    if (node->op == VF_OP_POOL)
        return vf_pool_begin(e->arena, offset_of(e, node->out[0], step->out[0]),
                             vf_elements(call.out[0].shape), error);
    if (node->op == VF_OP_POOLED)
        return vf_pool_await(e->arena, error);
    if (node->op == VF_OP_INPUT)
        return fetch_input(e, call, offset_of(e, node->out[0], step->out[0]), error);
    if (node->op == VF_OP_OUTPUT) {
        vf_shape shape = call.in[0].shape;
        vf_emission output = {node->port, shape, offset_of(e, node->in[0], step->in[0])};
        bool ok = !e->ports.meanwhile || e->ports.meanwhile(e->ports.context, error);
        e->ports.meanwhile = NULL;
        return ok && e->ports.sink(e->ports.context, e->arena, &output, error);
    }
    for (int i = 0; i < VF_MAX_INPUTS; i++)
        call.in[i].address = vf_address_of(e->arena, offset_of(e, node->in[i], step->in[i]));
    for (int i = 0; i < VF_MAX_OUTPUTS; i++)
        call.out[i].address = vf_address_of(e->arena, offset_of(e, node->out[i], step->out[i]));
    call.workspace = vf_address_of(e->arena, e->plan->workspace_offset);
    return e->arena->profile ? run_timed(e, &call, vf_node_flops(e->graph, node, part), error)
                             : e->arena->backend->run(e->arena->backend, &call, error);
}

static const vf_node *node_of(const execution *e, const vf_step *step) {
    return &e->graph->nodes.items[step->node];
}

static bool run_turn(void *context, vf_error *error) {
    execution *e = context;
    bool ok = true;
    for (const vf_step *step = e->body; ok && step <= e->body_end; step++)
        ok = run_step(e, step, error);
    return ok;
}

static bool run_body(execution *e, const vf_step *first, vf_error *error) {
    for (e->body = e->body_end = first; node_of(e, e->body_end)->op != VF_OP_SCAN_END;)
        e->body_end++;
    vf_backend *backend = e->arena->backend;
    int turns = node_of(e, first)->turns;
    if (backend->repeat && !e->arena->profile)
        return backend->repeat(backend, turns, run_turn, e, error);
    bool ok = true;
    while (ok && turns--)
        ok = run_turn(e, error);
    return ok;
}

bool vf_execute(const vf_arena *arena, const vf_plan *plan, const vf_graph *graph, vf_ports ports,
                vf_error *error) {
    execution e = {arena, plan, graph, ports};
    vf_moves_begin(arena, plan);
    bool ok = vf_moves_reach(arena, plan, 0, error);
    for (int i = 0; ok && i < plan->steps.count;) {
        const vf_step *step = &plan->steps.items[i];
        bool in_body = node_of(&e, step)->turns > 0;
        ok = in_body ? run_body(&e, step, error) : run_step(&e, step, error);
        i = 1 + (in_body ? (int)(e.body_end - plan->steps.items) : i);
        ok = ok && vf_moves_reach(arena, plan, i, error);
    }
    vf_moves_end(arena, plan);
    vf_pools_end(arena);
    return ok;
}
