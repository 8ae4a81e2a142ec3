#include "plan/cost.h"

#include "base/numbers.h"

// The nominal machine.
#define FLOPS_A_SECOND 100e9
#define BYTES_A_SECOND 12e9
#define SECONDS_A_CALL 10e-6
#define SECONDS_A_COPY 100e-6
#define PREFETCHED_BYTES_A_SECOND 1e9
#define OFFLOADED_BYTES_A_SECOND 0.7e9
// Beside a GPU's arithmetic, its bus is slower than a disk is beside the CPU's.
#define DISCRETE_COPY_FACTOR 8

static double bytes_moved(const vf_graph *graph, const vf_tensor *tensors, int count,
                          double portion) {
    double bytes = 0;
    for (int i = 0; i < count; i++) {
        vf_shape shape = vf_shape_of(graph, tensors[i]);
        bytes += (double)vf_shape_bytes(shape) * (shape.clips ? portion : 1);
    }
    return bytes;
}

static double portion_of(const vf_graph *graph, const vf_node *node, vf_shard shard) {
    vf_shape batch = vf_batch_of(graph, node);
    return batch.clips
               ? (double)vf_shape_slice(batch, shard.first, shard.clips).rows / (double)batch.rows
               : 1;
}

double vf_node_flops(const vf_graph *graph, const vf_node *node, vf_shard shard) {
    const vf_op_info *op = vf_op_info_of(node->op);
    return op->flops ? op->flops(graph, node) * portion_of(graph, node, shard) : 0;
}

double vf_node_cost(const vf_graph *graph, const vf_node *node, vf_shard shard) {
    const vf_op_info *op = vf_op_info_of(node->op);
    double portion = portion_of(graph, node, shard);
    double read = bytes_moved(graph, node->in, VF_MAX_INPUTS, portion);
    double written = bytes_moved(graph, node->out, VF_MAX_OUTPUTS, portion);
    double bytes = node->op == VF_OP_SLICE       ? 2 * written
                   : node->op == VF_OP_SLICE_ADD ? 3 * read
                                                 : read + written * (op->accumulates ? 2 : 1);
    if (node->op == VF_OP_INDEX_COPY)
        bytes = 2 * bytes_moved(graph, &node->in[1], 1, portion);
    double flops = vf_node_flops(graph, node, shard);
    return (SECONDS_A_CALL + flops / FLOPS_A_SECOND + bytes / BYTES_A_SECOND) *
           (double)vf_max(node->iterations, 1);
}

double vf_graph_flops(const vf_graph *graph) {
    double flops = 0;
    for (const vf_node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count;
         node++)
        flops += vf_node_flops(graph, node, graph->shard) * (double)vf_max(node->iterations, 1);
    return flops;
}

double vf_graph_cost(const vf_graph *graph) {
    double cost = 0;
    for (int n = 0; n < graph->nodes.count; n++)
        cost += vf_node_cost(graph, &graph->nodes.items[n], graph->shard);
    return cost;
}

double vf_copy_cost(const vf_backend *backend, int64_t bytes, bool offloads) {
    return (SECONDS_A_COPY +
            (double)bytes / (offloads ? OFFLOADED_BYTES_A_SECOND : PREFETCHED_BYTES_A_SECOND)) *
           (backend->is_discrete ? DISCRETE_COPY_FACTOR : 1);
}

double vf_disk_seconds(int64_t read_bytes, int64_t written_bytes) {
    return (double)read_bytes / PREFETCHED_BYTES_A_SECOND +
           (double)written_bytes / OFFLOADED_BYTES_A_SECOND;
}
