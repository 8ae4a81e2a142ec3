// Convolution layers with normalised kernels, named and initialised as PyTorch's are.
#ifndef VF_NN_CONV_H
#define VF_NN_CONV_H

#include "graph/ops.h"

// A zero stride, dilation or groups means 1. The padding keeps the length, but for the stride.
typedef struct {
    int in, out, taps, stride, dilation, groups;
    bool transposed;
    bool spectral; // spectral norm instead of weight norm
    int columns;   // above 0: a 2-D layer with kernels [taps, 1], over rows of so many samples
} vf_conv_spec;

typedef struct {
    vf_conv_spec spec;
    int bias, weight; // slots
    int gain;         // under weight norm
    int u, v;         // under spectral norm
} vf_conv_layer;

vf_conv_layer vf_conv_declare(vf_store *store, vf_conv_spec spec, const char *format, ...)
    VF_PRINTF(3, 4);

// Under spectral norm, every call makes one power iteration.
vf_tensor vf_conv_apply(vf_graph *graph, const vf_conv_layer *layer, vf_tensor x);

// The mean of `taps` samples, counting the zeros of the padding, for a one-channel signal.
vf_tensor vf_average_pool(vf_graph *graph, vf_tensor x, int taps, int stride, int padding);

#endif
