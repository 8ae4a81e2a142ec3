// Convolution layers, named and initialised as PyTorch's are.
#pragma once

#include "graph/graph.h"
#include "nn/init.h"

typedef enum { VF_WEIGHT_NORMED, VF_SPECTRALLY_NORMED, VF_PLAIN_KERNEL } vf_kernel_form;

typedef enum {
    VF_DEFAULT_INIT,
    VF_GLOROT_INIT, // for a kernel with as many outputs as inputs
    VF_ZERO_INIT,   // the bias too
    VF_NORMAL_INIT, // with a bias of zero
} vf_conv_init;

// A zero stride, dilation or groups means 1. The padding keeps the length, but for the stride.
typedef struct {
    int in, out, kernel_size, stride, dilation, groups;
    bool transposed;
    int columns; // above 0: a 2-D layer with kernels [taps, 1], over rows of so many samples
    vf_kernel_form form;
    vf_conv_init init;
    float variance; // of a normal start, times the inputs that an output has
    bool is_linear; // it has one tap, for which files have no axis
    bool has_no_bias;
    bool is_unpadded; // so its output is shorter
    bool is_frozen;   // a plain kernel is then stored as bf16, if products are
} vf_conv_spec;

static inline vf_conv_spec vf_plain_conv(int in, int out, int taps) {
    return (vf_conv_spec){in, out, taps, .form = VF_PLAIN_KERNEL};
}

// The rows that a declared layer's kernel covers.
static inline int vf_conv_span(const vf_conv_spec *spec) {
    return spec->dilation * (spec->kernel_size - 1) + 1;
}

typedef struct {
    vf_conv_spec spec;
    int bias, weight; // in vf_params
    int gain;         // under weight norm
    int u, v;         // under spectral norm
} vf_conv_layer;

vf_conv_layer vf_conv_declare(vf_params *params, vf_conv_spec spec, const char *format, ...)
    VF_PRINTF(3, 4);

// Under spectral norm, every call makes one power iteration.
vf_tensor vf_conv_apply(vf_graph *graph, const vf_conv_layer *layer, vf_tensor x);

// Both take layers that are neither transposed nor grouped. The first gives only some of the
// output's channels, and the second the outputs of several layers of one geometry side by side.
vf_tensor vf_conv_apply_part(vf_graph *graph, const vf_conv_layer *layer, vf_tensor x, int first,
                             int count);
vf_tensor vf_conv_apply_all(vf_graph *graph, const vf_conv_layer *layers, int count, vf_tensor x);

// A depthwise convolution, in which each channel has a kernel of its own.
typedef struct {
    int kernel_size, dilation;
    int weight, bias; // in vf_params
} vf_depthwise_layer;

vf_depthwise_layer vf_depthwise_declare(const vf_scope *scope, int channels, int kernel_size,
                                        int dilation);
vf_tensor vf_depthwise_apply(vf_graph *graph, const vf_depthwise_layer *layer, vf_tensor x);

// The mean of `taps` samples, counting the zeros of the padding, for a one-channel signal.
vf_tensor vf_average_pool(vf_graph *graph, vf_tensor x, int taps, int stride, int padding);
