#include "plan/cost.h"

#include "base/numbers.h"

// The nominal machine.
#define FLOPS_A_SECOND 100e9
#define BYTES_A_SECOND 12e9
#define SECONDS_A_CALL 10e-6
#define SECONDS_A_MOVE 100e-6
#define FETCHED_BYTES_A_SECOND 1e9
#define SAVED_BYTES_A_SECOND 0.7e9
// Beside a GPU's arithmetic, its bus is slower than a disk is beside the CPU's.
#define REMOTE_MOVE_FACTOR 8

static double bytes_moved(const vf_graph *graph, const vf_tensor *tensors, int count,
                          double portion) {
    double bytes = 0;
    for (int i = 0; i < count; i++) {
        vf_shape shape = vf_shape_of(graph, tensors[i]);
        bytes += (double)vf_shape_bytes(shape) * (shape.clips ? portion : 1);
    }
    return bytes;
}

static double portion_of(const vf_graph *graph, const vf_node *node, vf_share part) {
    vf_shape batch = vf_batch_of(graph, node);
    return batch.clips
               ? (double)vf_shape_slice(batch, part.first, part.clips).rows / (double)batch.rows
               : 1;
}

double vf_node_flops(const vf_graph *graph, const vf_node *node, vf_share part) {
    const vf_op_info *op = vf_op_info_of(node->op);
    return op->flops ? op->flops(graph, node) * portion_of(graph, node, part) : 0;
}

double vf_node_cost(const vf_graph *graph, const vf_node *node, vf_share part) {
    const vf_op_info *op = vf_op_info_of(node->op);
    double portion = portion_of(graph, node, part);
    double read = bytes_moved(graph, node->in, VF_MAX_INPUTS, portion);
    double written = bytes_moved(graph, node->out, VF_MAX_OUTPUTS, portion);
    double bytes = node->op == VF_OP_TAKE  ? 2 * written
                   : node->op == VF_OP_PUT ? 3 * read
                                           : read + written * (op->sums ? 2 : 1);
    double flops = vf_node_flops(graph, node, part);
    return (SECONDS_A_CALL + flops / FLOPS_A_SECOND + bytes / BYTES_A_SECOND) *
           (double)vf_max(node->turns, 1);
}

double vf_graph_flops(const vf_graph *graph) {
    double flops = 0;
    for (const vf_node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count;
         node++)
        flops += vf_node_flops(graph, node, graph->share) * (double)vf_max(node->turns, 1);
    return flops;
}

double vf_graph_cost(const vf_graph *graph) {
    double cost = 0;
    for (int n = 0; n < graph->nodes.count; n++)
        cost += vf_node_cost(graph, &graph->nodes.items[n], graph->share);
    return cost;
}

double vf_move_cost(const vf_backend *backend, int64_t bytes, bool saves) {
    return (SECONDS_A_MOVE +
            (double)bytes / (saves ? SAVED_BYTES_A_SECOND : FETCHED_BYTES_A_SECOND)) *
           (backend->is_remote ? REMOTE_MOVE_FACTOR : 1);
}

double vf_disk_seconds(int64_t read_bytes, int64_t written_bytes) {
    return (double)read_bytes / FETCHED_BYTES_A_SECOND +
           (double)written_bytes / SAVED_BYTES_A_SECOND;
}
