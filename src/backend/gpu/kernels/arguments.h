// What the host and the kernels agree on. This file is C, OpenCL C and CUDA C at once.
//
// Every kernel takes the same arguments, which keeps the drivers thin: a buffer for each operand,
// and one vf_arguments. A launch covers clips of one length.
#ifndef VF_BACKEND_GPU_ARGUMENTS_H
#define VF_BACKEND_GPU_ARGUMENTS_H

// clang-format off
#define VF_KERNELS(X) \
    X(fill) X(add) X(map) X(map_grad) X(distance_grad) X(adamw) X(magnitude) X(magnitude_grad) \
    X(frames) X(frames_grad) X(finish) X(add_parts) X(distance) X(column_sum) X(normalise) \
    X(row_products) X(weight_norm) X(spectral_norm) X(conv) X(conv_thin) X(deconv) \
    X(deconv_thin) X(kernel_grad) X(kernel_grad_thin)
// clang-format on

// Five inputs, three outputs, the workspace.
#define VF_FIRST_OUTPUT 5
#define VF_WORKSPACE 8
#define VF_OPERANDS 9

#define VF_GROUP_THREADS 256

// A convolution's tile: 64 by 64, or 256 by 16 where a group has few channels.
#define VF_TILE_AREA 4096
#define VF_TILE_SIDE 64
#define VF_THIN_SIDE 16

// column_sum takes so many channels in a group of threads.
#define VF_SUM_CHANNELS 32

// As in vf_function.
#define VF_MAP_SCALE 0
#define VF_MAP_LEAKY 1
#define VF_MAP_TANH 2

#ifdef __OPENCL_VERSION__
typedef long vf_index;
#else
typedef long long vf_index;
#endif

typedef struct {
    vf_index at[VF_OPERANDS]; // where each operand starts in its buffer, in floats
    vf_index count;           // elements or rows, as the kernel says
    unsigned present;         // a bit for each operand
    int mode;                 // a function, or a yes or no
    int width, parts;

    // As in vf_geometry. Rows are one clip's, and channels one group's.
    int clips, wide_rows, narrow_rows, wides, narrows;
    int taps, stride, dilation, padding, groups, lanes;

    float value, slope, gate_slope, target;
    float beta1, rest1, beta2, rest2;
} vf_arguments;

#endif
