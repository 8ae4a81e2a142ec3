// What work costs, in seconds of a nominal machine. All comes from formulas, so that plans repeat.
#ifndef VF_PLAN_COST_H
#define VF_PLAN_COST_H

#include "backend/backend.h"
#include "graph/graph.h"

// Of a node on some clips: the first for one call, and the second for all its turns.
double vf_node_flops(const vf_graph *graph, const vf_node *node, vf_share part);
double vf_node_cost(const vf_graph *graph, const vf_node *node, vf_share part);

// Of the graph's share, with memory unlimited.
double vf_graph_flops(const vf_graph *graph);
double vf_graph_cost(const vf_graph *graph);

// On the nominal machine, whatever the device.
double vf_disk_seconds(int64_t read_bytes, int64_t written_bytes);
double vf_move_cost(const vf_backend *backend, int64_t bytes, bool saves);

#endif
