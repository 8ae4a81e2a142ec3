// Normalisation layers.
#pragma once

#include "graph/graph.h"
#include "nn/init.h"

// Layer norm (Ba, Kiros and Hinton, 2016), or the affine part of any other.
typedef struct {
    int weight, bias;
    float epsilon;
} vf_norm_layer;

// Its parameters are NAME.weight and NAME.bias, or else NAME.gamma and NAME.beta.
vf_norm_layer vf_norm_declare(const vf_scope *scope, int channels, float epsilon, bool is_greek,
                              const char *name);
vf_tensor vf_layer_norm_apply(vf_graph *graph, vf_norm_layer layer, vf_tensor x);
vf_tensor vf_norm_affine(vf_graph *graph, vf_norm_layer layer, vf_tensor normalised);

// Batch norm (Ioffe and Szegedy, 2015). Its statistics are sums over the whole batch, so neither
// micro-batches nor ranks change them.
typedef struct {
    int gain, shift, running_mean, running_variance; // in vf_params
} vf_batch_norm_layer;

vf_batch_norm_layer vf_batch_norm_declare(vf_params *params, int channels, const char *name);

// Both normalise x + bias. The first uses the batch's statistics, in which the bias cancels, and
// moves the running ones. The second uses those.
vf_tensor vf_batch_norm_train(vf_graph *graph, const vf_batch_norm_layer *layer, vf_tensor x,
                              vf_tensor bias);
vf_tensor vf_batch_norm_eval(vf_graph *graph, const vf_batch_norm_layer *layer, vf_tensor x,
                             vf_tensor bias);
