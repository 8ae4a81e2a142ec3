// Makes an ended graph data parallel, as PyTorch's DDP does a module.
//
// Each rank has the whole batch's graph, and runs its batched
// nodes for its own shard of the clips. Every sum over the batch then lacks the others' terms, and
// nothing else differs.
//
// An ALL_REDUCE follows each sum's last term. Its ALL_REDUCE_WAIT is held back, along with the
// shared nodes that depend on it, so that the backward pass goes on while a gradient travels.
#include "base/numbers.h"
#include "graph/passes.h"

// A sum is waited for once so much has been sent after it. That bounds what must stay in place.
#define WINDOW_BYTES (8 * VF_MIB)

const vf_op_info vf_all_reduce_op = {.accumulates = true};
const vf_op_info vf_all_reduce_wait_op = {.accumulates = true};

typedef struct {
    int terms_left; // nodes that have yet to add to it
    bool is_held;
} accumulator_status;

typedef struct {
    vf_graph *graph;
    accumulator_status *tensors;
    VF_LIST(vf_node) held; // from `released` on; the first of those is an ALL_REDUCE_WAIT
    int released, pending;
    int64_t pending_bytes;
} pass;

static bool adds_to_batch_sum(const vf_graph *graph, const vf_node *node) {
    return vf_op_info_of(node->op)->accumulates && !vf_shape_of(graph, node->out[0]).clips;
}

static int64_t bytes_of(const pass *p, const vf_node *all_reduce) {
    return vf_shape_bytes(vf_shape_of(p->graph, all_reduce->out[0]));
}

static void mark_outputs(pass *p, const vf_node *node, bool is_held) {
    for (int i = 0; i < VF_MAX_OUTPUTS && node->out[i]; i++)
        p->tensors[node->out[i]].is_held = is_held;
}

static void hold(pass *p, vf_node node) {
    mark_outputs(p, &node, true);
    VF_PUSH(p->held, p->graph->error, node);
}

// With all that waits for no later one.
static void release_oldest_sum(pass *p) {
    p->pending--;
    p->pending_bytes -= bytes_of(p, &p->held.items[p->released]);
    do {
        mark_outputs(p, &p->held.items[p->released], false);
        vf_relist(p->graph, p->held.items[p->released++]);
    } while (p->released < p->held.count && p->held.items[p->released].op != VF_OP_ALL_REDUCE_WAIT);
}

static void release_all(pass *p) {
    while (p->released < p->held.count)
        release_oldest_sum(p);
}

static bool is_window_full(const pass *p) {
    return p->pending == VF_MAX_PENDING_REDUCES ||
           p->pending_bytes - bytes_of(p, &p->held.items[p->released]) >= WINDOW_BYTES;
}

static void all_reduce(pass *p, vf_tensor sum) {
    vf_node node = {VF_OP_ALL_REDUCE, .out = {sum}};
    vf_relist(p->graph, node);
    node.op = VF_OP_ALL_REDUCE_WAIT;
    hold(p, node);
    p->pending++;
    p->pending_bytes += bytes_of(p, &node);
    while (vf_graph_ok(p->graph) && is_window_full(p))
        release_oldest_sum(p);
}

// Nothing may be held past a write to a parameter, whose old value it may read, or into a scan.
static void place(pass *p, vf_node node) {
    bool reads_held = false;
    for (int i = 0; i < VF_MAX_INPUTS; i++)
        reads_held |= p->tensors[node.in[i]].is_held;
    bool is_barrier = node.op == VF_OP_SCAN || vf_writes_params(p->graph, &node);
    if (reads_held && !is_barrier && node.op != VF_OP_OUTPUT &&
        !vf_batch_of(p->graph, &node).clips) {
        hold(p, node);
        return;
    }
    if (reads_held || is_barrier)
        release_all(p);
    vf_relist(p->graph, node);
}

void vf_insert_all_reduces(vf_graph *graph) {
    pass p = {graph, vf_alloc(graph->tensors.count, sizeof(accumulator_status), graph->error)};
    if (!p.tensors)
        return;
    int count = 0;
    vf_node *nodes = vf_unlist_nodes(graph, &count);
    for (int n = 0; n < count; n++)
        p.tensors[nodes[n].out[0]].terms_left += adds_to_batch_sum(graph, &nodes[n]);
    for (int n = 0, counted = 0; n < count && vf_graph_ok(graph); n++) {
        place(&p, nodes[n]);
        bool repeats = nodes[n].iterations && nodes[n].op != VF_OP_SCAN_END;
        for (; !repeats && counted <= n; counted++)
            if (adds_to_batch_sum(graph, &nodes[counted]) &&
                !--p.tensors[nodes[counted].out[0]].terms_left)
                all_reduce(&p, nodes[counted].out[0]);
    }
    release_all(&p);
    vf_free(nodes);
    vf_free(p.held.items);
    vf_free(p.tensors);
}
