// Reverse-mode gradients, as more nodes of the same graph.
//
// A tape is made for some weights, and adds a node only if it leads to a gradient of one of them.
#ifndef VF_GRAPH_TAPE_H
#define VF_GRAPH_TAPE_H

#include "graph/graph.h"

typedef struct {
    bool wanted;     // depends on one of the tape's weights
    vf_tensor value; // the gradient so far
    vf_tensor sum;   // and the part of it that clips, or the turns of a scan, add to
} vf_adjoint;

typedef struct vf_tape {
    vf_graph *graph;
    vf_slot_range weights;
    VF_LIST(vf_adjoint) adjoints; // by tensor
    int nodes_seen;
} vf_tape;

vf_tape vf_tape_for(vf_graph *graph, vf_slot_range weights);
void vf_tape_free(vf_tape *tape);

// Passes the gradient of the scalar `loss` back as far as `until`, where it waits, so that terms of
// one loss can be differentiated as they are made. With VF_NONE it goes back to the weights, and
// takes along whatever waits.
void vf_tape_pull(vf_tape *tape, vf_tensor loss, vf_tensor until);

// The same, back to the weights. Each is handed to `finished` as soon as its gradient is whole.
typedef void vf_gradient_taker(void *context, int slot, vf_tensor gradient);
void vf_tape_drain(vf_tape *tape, vf_tensor loss, vf_gradient_taker *finished, void *context);

// Removes and returns the gradient gathered for `x`: VF_NONE if the loss does not depend on it.
vf_tensor vf_tape_take(vf_tape *tape, vf_tensor x);

// For gradient rules.
bool vf_tape_wants(const vf_tape *tape, vf_tensor x);
void vf_tape_add(vf_tape *tape, vf_tensor x, vf_tensor dx);
vf_tensor vf_tape_sum(vf_tape *tape, vf_tensor x); // what terms of dx are added to

// The steps of vf_tape_pull. The first extends `wanted` over what was made since it last ran.
bool vf_tape_catch_up(vf_tape *tape);
void vf_tape_pull_node(vf_tape *tape, vf_node node);

#endif
