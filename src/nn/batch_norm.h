// Batch normalisation (Ioffe and Szegedy, 2015), named as PyTorch's is. Its statistics are sums
// over the whole batch, so no division of the batch changes them.
#ifndef VF_NN_BATCH_NORM_H
#define VF_NN_BATCH_NORM_H

#include "graph/ops.h"

typedef struct {
    int gain, shift, running_mean, running_variance; // slots
} vf_batch_norm_layer;

vf_batch_norm_layer vf_batch_norm_declare(vf_store *store, int channels, const char *name);

// Both normalise x + bias. The first uses the batch's statistics, in which the bias cancels, and
// moves the running ones. The second uses those.
vf_tensor vf_batch_norm_learn(vf_graph *graph, const vf_batch_norm_layer *layer, vf_tensor x,
                              vf_tensor bias);
vf_tensor vf_batch_norm_recall(vf_graph *graph, const vf_batch_norm_layer *layer, vf_tensor x,
                               vf_tensor bias);

#endif
