#include "graph/tape.h"

#include "graph/rules.h"

vf_tape vf_tape_for(vf_graph *graph, vf_slot_range weights) {
    return (vf_tape){.graph = graph, .weights = weights};
}

void vf_tape_free(vf_tape *tape) {
    vf_free(tape->adjoints.items);
    *tape = (vf_tape){0};
}

bool vf_tape_wants(const vf_tape *tape, vf_tensor x) {
    return x < tape->adjoints.count && tape->adjoints.items[x].wanted;
}

void vf_tape_add(vf_tape *tape, vf_tensor x, vf_tensor dx) {
    if (vf_tape_wants(tape, x))
        tape->adjoints.items[x].value = vf_add(tape->graph, tape->adjoints.items[x].value, dx);
}

vf_tensor vf_tape_sum(vf_tape *tape, vf_tensor x) {
    vf_adjoint *adjoint = &tape->adjoints.items[x];
    if (!adjoint->sum)
        adjoint->sum = vf_new_sum(tape->graph, vf_shape_of(tape->graph, x),
                                  vf_is_outside_scan(tape->graph, x));
    return adjoint->sum;
}

vf_tensor vf_tape_take(vf_tape *tape, vf_tensor x) {
    if (!vf_tape_wants(tape, x))
        return VF_NONE;
    vf_adjoint *adjoint = &tape->adjoints.items[x];
    vf_tensor dx = vf_add(tape->graph, adjoint->value, adjoint->sum);
    adjoint->value = adjoint->sum = VF_NONE;
    return dx;
}

static bool is_own_weight(const vf_tape *tape, vf_tensor x) {
    const vf_tensor_info *info = vf_info_of(tape->graph, x);
    return info->kind == VF_STORED && info->slot >= tape->weights.first &&
           info->slot < tape->weights.end &&
           tape->graph->store->slots.items[info->slot].role == VF_WEIGHT;
}

bool vf_tape_catch_up(vf_tape *tape) {
    const vf_graph *graph = tape->graph;
    while (tape->adjoints.count < graph->tensors.count) {
        vf_adjoint adjoint = {.wanted = is_own_weight(tape, tape->adjoints.count)};
        if (!VF_PUSH(tape->adjoints, graph->error, adjoint))
            return false;
    }
    for (; tape->nodes_seen < graph->nodes.count; tape->nodes_seen++) {
        const vf_node *node = &graph->nodes.items[tape->nodes_seen];
        bool is_news = false;
        for (int i = 0; i < VF_MAX_INPUTS && vf_op_info_of(node->op)->gradient; i++)
            is_news |= vf_tape_wants(tape, node->in[i]) && !vf_tape_wants(tape, node->out[0]);
        tape->adjoints.items[node->out[0]].wanted |= is_news;
        if (is_news && node->op == VF_OP_PUT) // a scan's state is read before it is written
            tape->nodes_seen = vf_info_of(graph, node->out[0])->producer;
    }
    return true;
}

void vf_tape_pull_node(vf_tape *tape, vf_node node) {
    const vf_op_info *op = vf_op_info_of(node.op);
    if (!op->gradient && node.op != VF_OP_SUM)
        return;
    vf_tensor dy = vf_tape_take(tape, node.out[0]);
    if (!dy || !op->gradient)
        return;
    if (op->sums) // the sum's other terms need it too, until its SUM node ends it
        vf_tape_add(tape, node.out[0], dy);
    op->gradient(tape, &node, dy);
}

static void mark_gradients(vf_graph *graph, vf_tensor first) {
    for (vf_tensor t = first; t < graph->tensors.count; t++)
        graph->tensors.items[t].gradient = true;
}

// Returns the last node to pull, or -1 after an error.
static int seed(vf_tape *tape, vf_tensor loss) {
    vf_graph *graph = tape->graph;
    if (!vf_require(graph, VF_OP_SUM, vf_elements(vf_shape_of(graph, loss)) == 1,
                    "a loss is one number") ||
        !vf_tape_catch_up(tape))
        return -1;
    int last = graph->nodes.count - 1, first_new = graph->tensors.count;
    vf_tape_add(tape, loss, vf_fill(graph, vf_shape_of(graph, loss), 1));
    mark_gradients(graph, first_new);
    return last;
}

// Through node `n`, or the whole scan that it ends. Returns the node before.
static int pull_through(vf_tape *tape, int n) {
    vf_graph *graph = tape->graph;
    vf_tensor first_new = graph->tensors.count;
    if (graph->nodes.items[n].op == VF_OP_SCAN_END)
        n = vf_pull_scan(tape, n);
    else
        vf_tape_pull_node(tape, graph->nodes.items[n]);
    mark_gradients(graph, first_new);
    return n - 1;
}

void vf_tape_pull(vf_tape *tape, vf_tensor loss, vf_tensor until) {
    int n = seed(tape, loss);
    while (n > vf_info_of(tape->graph, until)->producer && vf_graph_ok(tape->graph))
        n = pull_through(tape, n);
}

// By slot: how many inputs of the nodes up to `last` are that weight. For vf_free.
static int *count_readers(const vf_tape *tape, int last) {
    const vf_graph *graph = tape->graph;
    int *readers = vf_alloc(graph->store->slots.count, sizeof *readers, graph->error);
    for (int n = 0; readers && n <= last; n++)
        for (int i = 0; i < VF_MAX_INPUTS; i++)
            if (is_own_weight(tape, graph->nodes.items[n].in[i]))
                readers[vf_info_of(graph, graph->nodes.items[n].in[i])->slot]++;
    return readers;
}

void vf_tape_drain(vf_tape *tape, vf_tensor loss, vf_gradient_taker *finished, void *context) {
    vf_graph *graph = tape->graph;
    int n = seed(tape, loss), *readers = count_readers(tape, n);
    while (n >= 0 && vf_graph_ok(graph))
        for (int next = pull_through(tape, n); n > next; n--)
            for (int i = 0; i < VF_MAX_INPUTS; i++) {
                vf_tensor x = graph->nodes.items[n].in[i];
                int slot = vf_info_of(graph, x)->slot;
                vf_tensor gradient =
                    is_own_weight(tape, x) && !--readers[slot] ? vf_tape_take(tape, x) : VF_NONE;
                if (gradient)
                    finished(context, slot, gradient);
            }
    vf_free(readers);
}
