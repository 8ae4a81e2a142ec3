// Autograd: reverse-mode gradients, as more nodes of the same graph.
//
// A vf_autograd is made for some weights, and adds a node only if it leads to a gradient of one of
// them.
#pragma once

#include "graph/graph.h"

typedef struct {
    bool requires_grad; // it depends on one of the weights
    vf_tensor value;    // the gradient so far
    vf_tensor sum;      // and the part of it that clips, or the iterations of a scan, add to
} vf_grad_state;

typedef struct vf_autograd {
    vf_graph *graph;
    vf_param_range weights;
    VF_LIST(vf_grad_state) grads; // by tensor
    int nodes_seen;
} vf_autograd;

vf_autograd vf_autograd_for(vf_graph *graph, vf_param_range weights);
void vf_autograd_free(vf_autograd *autograd);

// Passes the gradient of the scalar `loss` back as far as `until`, where it waits, so that terms of
// one loss can be differentiated as they are made. With VF_NONE it goes back to the weights, and
// takes along whatever waits.
void vf_autograd_backward(vf_autograd *autograd, vf_tensor loss, vf_tensor until);

// The same, back to the weights. Each is handed to `finished` as soon as its gradient is whole.
typedef void vf_grad_hook(void *context, int param, vf_tensor gradient);
void vf_autograd_backward_each(vf_autograd *autograd, vf_tensor loss, vf_grad_hook *finished,
                               void *context);

// Removes and returns the gradient gathered for `x`: VF_NONE if the loss does not depend on it.
vf_tensor vf_autograd_take_grad(vf_autograd *autograd, vf_tensor x);

// For the gradient rules of ops. The second adds dx to the gradient of x.
bool vf_requires_grad(const vf_autograd *autograd, vf_tensor x);
void vf_accumulate_grad(vf_autograd *autograd, vf_tensor x, vf_tensor dx);
vf_tensor vf_grad_accumulator(vf_autograd *autograd, vf_tensor x); // what terms of dx are added to

// The steps of vf_autograd_backward. The first extends `requires_grad` over what was made since it
// last ran.
bool vf_autograd_catch_up(vf_autograd *autograd);
void vf_autograd_backward_node(vf_autograd *autograd, vf_node node);
// Passes gradients back through the scan that ends with node `end`. Returns its first node.
int vf_autograd_backward_scan(vf_autograd *autograd, int end);
