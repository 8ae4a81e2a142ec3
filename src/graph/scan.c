#include "graph/scan.h"

#include "graph/rules.h"

static const vf_slice_settings this_iteration = {.per_iteration = 1},
                               next_iteration = {.per_iteration = 1, .number = 1};

// The iteration is a tensor, so that a device can repeat the body's launches unchanged.
void vf_open_scan(vf_graph *graph, int iterations, int first_iteration) {
    vf_require(graph, VF_OP_SCAN, !graph->iteration, "scans do not nest");
    graph->iteration = vf_emit(graph, (vf_node){VF_OP_SCAN, .value = (float)first_iteration},
                               vf_even_shape(graph, 1, 1));
    graph->iterations = iterations;
    if (graph->iteration)
        graph->tensors.items[graph->iteration].kind = VF_ACCUMULATOR;
}

// Moves the nodes that run only once to before the scan's first, and seals the body.
static void hoist(vf_graph *graph, int first) {
    vf_node *nodes = graph->nodes.items;
    for (int n = first + 1, scan = first; n < graph->nodes.count; n++) {
        vf_node node = nodes[n];
        if (node.iterations)
            continue;
        memmove(nodes + scan + 1, nodes + scan, (size_t)(n - scan) * sizeof node);
        nodes[scan++] = node;
    }
    for (int n = first; n < graph->nodes.count; n++)
        for (int i = 0;
             i < VF_MAX_OUTPUTS && nodes[n].out[i] && !vf_op_info_of(nodes[n].op)->accumulates;
             i++) {
            graph->tensors.items[nodes[n].out[i]].producer = n;
            graph->tensors.items[nodes[n].out[i]].overwritten = nodes[n].iterations > 0;
        }
}

void vf_close_scan(vf_graph *graph, int step) {
    vf_tensor stride = vf_fill(graph, vf_shape_of(graph, graph->iteration), (float)step);
    vf_append(graph, (vf_node){VF_OP_SCAN_END, {stride}, {graph->iteration}, .slice = {0}});
    if (vf_graph_ok(graph))
        hoist(graph, vf_info_of(graph, graph->iteration)->producer);
    graph->iteration = VF_NONE;
    graph->iterations = 0;
}

vf_scan vf_scan_begin(vf_graph *graph, vf_shape sequence) {
    vf_open_scan(graph, (int)vf_ceil_div(vf_longest_clip(sequence), graph->segment_frames), 0);
    return (vf_scan){graph, sequence, graph->segment_frames};
}

void vf_scan_end(vf_scan *scan) {
    vf_close_scan(scan->graph, 1);
}

static int64_t times(int64_t rows, const void *factor) {
    return rows * *(const int64_t *)factor;
}

static vf_tensor new_accumulator(vf_graph *graph, vf_shape like, int64_t factor, int channels,
                                 bool lasting) {
    return vf_new_accumulator(graph, vf_derived_shape(graph, like, channels, times, &factor),
                              lasting);
}

vf_scan_state vf_scan_add_state(vf_scan *scan, vf_shape shape) {
    vf_graph *graph = scan->graph;
    vf_tensor checkpoints = new_accumulator(graph, shape, graph->iterations, shape.channels, true);
    return (vf_scan_state){checkpoints, vf_slice(graph, checkpoints, this_iteration, shape)};
}

void vf_scan_carry(vf_scan *scan, vf_scan_state state) {
    vf_slice_add(scan->graph, state.checkpoints, next_iteration, state.value);
}

vf_tensor vf_scan_read(vf_scan *scan, vf_tensor sequence) {
    return vf_slice(scan->graph, sequence, this_iteration,
                    vf_even_shape(scan->graph, scan->frames, 1));
}

vf_tensor vf_scan_write(vf_scan *scan, vf_tensor segment) {
    vf_shape shape = vf_shape_of(scan->graph, segment);
    vf_tensor sequence = new_accumulator(
        scan->graph, scan->sequence, vf_longest_clip(shape) / scan->frames, shape.channels, true);
    vf_slice_add(scan->graph, sequence, this_iteration, segment);
    return sequence;
}

vf_tensor vf_scan_frame(vf_scan *scan, vf_tensor segment, int frame) {
    return vf_slice(scan->graph, segment, (vf_slice_settings){.number = frame},
                    vf_even_shape(scan->graph, 1, 1));
}

void vf_scan_set_frame(vf_scan *scan, vf_tensor *segment, int frame, vf_tensor value) {
    vf_shape shape = vf_shape_of(scan->graph, value);
    if (!*segment)
        *segment = new_accumulator(scan->graph, shape, scan->frames, shape.channels, false);
    vf_slice_add(scan->graph, *segment, (vf_slice_settings){.number = frame}, value);
}

void vf_scan_keep(vf_graph *graph, vf_tensor x) {
    if (!graph->scans_keep || !graph->iteration || !vf_graph_ok(graph))
        return;
    const vf_node *producer = vf_producer_of(graph, x);
    vf_require(graph, VF_OP_SCAN,
               vf_info_of(graph, x)->kind == VF_VALUE && producer->iterations && !producer->out[1],
               "it keeps the only result of a node of its body");
    vf_shape shape = vf_shape_of(graph, x);
    vf_tensor accumulator = new_accumulator(graph, shape, graph->iterations, shape.channels, true);
    vf_slice_add(graph, accumulator, this_iteration, x);
    graph->tensors.items[x].kept = accumulator;
}

vf_tensor vf_recurrent_linear(vf_graph *graph, vf_tensor x, vf_tensor weight) {
    vf_tensor y = vf_linear(graph, x, weight, VF_NONE);
    if (vf_require(graph, VF_OP_CONV, vf_shape_of(graph, x).rows == graph->clips,
                   "a frame is one row"))
        graph->nodes.items[vf_info_of(graph, y)->producer].conv.recurs = true;
    return y;
}
