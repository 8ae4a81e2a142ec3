// Ends a graph: writes back what was assigned, removes dead nodes, and runs the other passes.
#include "graph/passes.h"

static bool has_effect(const vf_graph *graph, const vf_node *node, const bool *needed) {
    bool effect = node->op == VF_OP_OUTPUT || vf_writes_params(graph, node);
    for (int i = 0; i < VF_MAX_OUTPUTS && node->out[i]; i++)
        effect = effect || needed[node->out[i]];
    return effect;
}

// A scan's body reads what its own later nodes wrote on the iteration before, so this goes round
// until nothing is new.
static void mark_needed(const vf_graph *graph, bool *needed) {
    for (bool again = true; again;) {
        again = false;
        for (int n = graph->nodes.count - 1; n >= 0; n--) {
            const vf_node *node = &graph->nodes.items[n];
            for (int i = 0; i < VF_MAX_INPUTS && has_effect(graph, node, needed); i++) {
                again |= node->iterations && !needed[node->in[i]];
                needed[node->in[i]] = true;
            }
        }
    }
}

static void prune(vf_graph *graph, bool *needed) {
    vf_node *nodes = graph->nodes.items;
    mark_needed(graph, needed);
    int kept = 0;
    for (int n = 0; n < graph->nodes.count; n++) {
        bool keep = has_effect(graph, &nodes[n], needed);
        if (!vf_op_info_of(nodes[n].op)->accumulates)
            for (int i = 0; i < VF_MAX_OUTPUTS && nodes[n].out[i]; i++)
                graph->tensors.items[nodes[n].out[i]].producer = keep ? kept : -1;
        if (keep)
            nodes[kept++] = nodes[n];
    }
    graph->nodes.count = kept;
}

vf_node *vf_unlist_nodes(vf_graph *graph, int *count) {
    vf_node *nodes = graph->nodes.items;
    *count = graph->nodes.count;
    memset(&graph->nodes, 0, sizeof graph->nodes);
    return nodes;
}

void vf_relist(vf_graph *graph, vf_node node) {
    for (int i = 0; i < VF_MAX_OUTPUTS && node.out[i] && !vf_op_info_of(node.op)->accumulates; i++)
        graph->tensors.items[node.out[i]].producer = graph->nodes.count;
    VF_PUSH(graph->nodes, graph->error, node);
}

bool vf_graph_end(vf_graph *graph) {
    for (int param = 0; vf_graph_ok(graph) && param < graph->params->count; param++) {
        vf_tensor value = graph->current[param];
        if (value && vf_info_of(graph, value)->kind != VF_PARAM)
            vf_append_update(graph, (vf_node){VF_OP_ASSIGN, .in = {value, graph->found_inf}},
                             &param, 1);
    }
    if (!vf_graph_ok(graph))
        return false;
    bool *needed = vf_alloc(graph->tensors.count, sizeof *needed, graph->error);
    if (needed)
        prune(graph, needed);
    vf_free(needed);
    if (vf_graph_ok(graph))
        vf_apply_autocast(graph);
    if (vf_graph_ok(graph) && graph->shard.clips < graph->clips)
        vf_insert_all_reduces(graph);
    return vf_graph_ok(graph);
}
