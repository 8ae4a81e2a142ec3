#include "plan/cost.h"

#include "base/numbers.h"

// Two cores, and a disk.
#define CPU_FLOPS_A_SECOND 100e9
#define CPU_BYTES_A_SECOND 12e9
#define CPU_CALL_SECONDS 10e-6
#define DISK_COPY_SECONDS 100e-6
#define DISK_READ_BYTES_A_SECOND 1e9
#define DISK_WRITE_BYTES_A_SECOND 0.7e9

// What an RTX 3060 on PCIe 3 should sustain, by its data sheet. None of it has been measured.
#define CARD_BYTES_A_SECOND 300e9
#define LAUNCH_SECONDS 6e-6
#define REPLAYED_LAUNCH_SECONDS 2e-6 // in a scan's body
#define BUS_COPY_SECONDS 20e-6
#define BUS_BYTES_A_SECOND 10e9
// A product takes whole waves of tiles, and on average half of the last one is empty. That is as
// much as so many more results: 14 processors, with a tile of 128 by 64 each.
#define IDLE_RESULTS (14 * 128 * 64)
static const double card_flops_a_second[] = {
    [VF_PRECISION_FLOAT32] = 7e12, [VF_PRECISION_TF32] = 9e12, [VF_PRECISION_BF16] = 18e12};

static double bytes_moved(const vf_graph *graph, const vf_tensor *tensors, int count,
                          double portion) {
    double bytes = 0;
    for (int i = 0; i < count; i++) {
        if (!tensors[i])
            continue;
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

static double node_bytes(const vf_graph *graph, const vf_node *node, vf_shard shard) {
    const vf_op_info *op = vf_op_info_of(node->op);
    double portion = portion_of(graph, node, shard);
    double read = bytes_moved(graph, node->in, VF_MAX_INPUTS, portion);
    double written = bytes_moved(graph, node->out, VF_MAX_OUTPUTS, portion);
    if (node->op == VF_OP_INDEX_COPY)
        return 2 * bytes_moved(graph, &node->in[1], 1, portion);
    return node->op == VF_OP_SLICE       ? 2 * written
           : node->op == VF_OP_SLICE_ADD ? 3 * read
                                         : read + written * (op->accumulates ? 2 : 1);
}

// A sum over the batch is divided along its rows, and so fills the card with few results too.
static double occupancy(const vf_graph *graph, const vf_node *node, vf_shard shard) {
    double results = (double)vf_elements(
        vf_shape_slice(vf_shape_of(graph, node->out[0]), shard.first, shard.clips));
    return vf_op_info_of(node->op)->accumulates ? 1 : results / (results + IDLE_RESULTS);
}

// A card computes while it loads.
static double card_seconds(const vf_backend *backend, const vf_graph *graph, const vf_node *node,
                           vf_shard shard) {
    double flops = vf_node_flops(graph, node, shard);
    double rate =
        card_flops_a_second[backend->has_tensor_cores ? node->precision : VF_PRECISION_FLOAT32];
    double computing = flops > 0 ? flops / (rate * occupancy(graph, node, shard)) : 0;
    return (node->iterations ? REPLAYED_LAUNCH_SECONDS : LAUNCH_SECONDS) +
           fmax(computing, node_bytes(graph, node, shard) / CARD_BYTES_A_SECOND);
}

static double cpu_seconds(const vf_graph *graph, const vf_node *node, vf_shard shard) {
    return CPU_CALL_SECONDS + vf_node_flops(graph, node, shard) / CPU_FLOPS_A_SECOND +
           node_bytes(graph, node, shard) / CPU_BYTES_A_SECOND;
}

double vf_node_cost(const vf_backend *backend, const vf_graph *graph, const vf_node *node,
                    vf_shard shard) {
    double seconds = backend->is_discrete ? card_seconds(backend, graph, node, shard)
                                          : cpu_seconds(graph, node, shard);
    return seconds * (double)vf_max(node->iterations, 1);
}

double vf_graph_flops(const vf_graph *graph) {
    double flops = 0;
    for (const vf_node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count;
         node++)
        flops += vf_node_flops(graph, node, graph->shard) * (double)vf_max(node->iterations, 1);
    return flops;
}

double vf_graph_cost(const vf_backend *backend, const vf_graph *graph) {
    double cost = 0;
    for (int n = 0; n < graph->nodes.count; n++)
        cost += vf_node_cost(backend, graph, &graph->nodes.items[n], graph->shard);
    return cost;
}

double vf_copy_cost(const vf_backend *backend, int64_t bytes, bool offloads) {
    if (backend->is_discrete)
        return BUS_COPY_SECONDS + (double)bytes / BUS_BYTES_A_SECOND;
    return DISK_COPY_SECONDS + vf_disk_seconds(offloads ? 0 : bytes, offloads ? bytes : 0);
}

double vf_disk_seconds(int64_t read_bytes, int64_t written_bytes) {
    return (double)read_bytes / DISK_READ_BYTES_A_SECOND +
           (double)written_bytes / DISK_WRITE_BYTES_A_SECOND;
}

// On a card, the cheap ops that are recomputed most cost a launch each.
double vf_max_recompute_share(const vf_backend *backend) {
    return backend->is_discrete ? 1 : 0.5;
}
