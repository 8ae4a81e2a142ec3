// The passes that vf_graph_end runs over a finished graph.
#pragma once

#include "graph/graph.h"

// Makes the products and activations of an ended graph bf16, if it asks for that, and gives frozen
// weights their true type.
void vf_apply_autocast(vf_graph *graph);
// Has every sum over the batch all-reduced over the ranks before it is read.
void vf_insert_all_reduces(vf_graph *graph);

// For those two passes, which list an ended graph's nodes anew. The first empties the list, and
// returns what it held, for vf_free.
vf_node *vf_unlist_nodes(vf_graph *graph, int *count);
void vf_relist(vf_graph *graph, vf_node node);
