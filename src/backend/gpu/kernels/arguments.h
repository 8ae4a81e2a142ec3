// What the host and the kernels agree on. This file is C, OpenCL C and CUDA C at once.
//
// Every kernel takes the same arguments, which keeps the drivers thin: a buffer for each operand,
// and one vf_arguments.
#ifndef VF_BACKEND_GPU_ARGUMENTS_H
#define VF_BACKEND_GPU_ARGUMENTS_H

// clang-format off
#define VF_KERNELS(X) \
    X(fill) X(add) X(affine) X(map) X(map_grad) X(dropout) X(gate) X(distance_grad) X(adamw) \
    X(store) X(magnitude) X(magnitude_grad) X(frames) X(frames_grad) X(finish) \
    X(add_parts) X(distance) X(veto) X(column_sum) X(normalise) X(row_products) X(weight_norm) \
    X(spectral_norm) X(window) X(gather) X(scatter) X(standardise) X(invert) \
    X(conv) X(conv_thin) X(deconv) X(deconv_thin) X(kernel_grad) X(kernel_grad_thin) \
    X(attention_band) X(attention_totals) X(attention_mix) X(attention_relative) \
    X(attention_tables) X(align_costs) X(align_search) \
    X(ramp) X(piece) X(cell) X(product) X(product_thin) X(softmax) X(softmax_grad) \
    X(group_standardise) X(classify) X(follow) X(cast) X(coded_update)
// clang-format on

// Five inputs, three outputs, the workspace.
#define VF_FIRST_OUTPUT 5
#define VF_WORKSPACE 8
#define VF_OPERANDS 9

#define VF_GROUP_THREADS 256
#define VF_LAUNCH_CLIPS 32

// A convolution's tile: 64 by 64, or 256 by 16 where a group has few channels.
#define VF_TILE_AREA 4096
#define VF_TILE_SIDE 64
#define VF_THIN_SIDE 16

// column_sum takes so many channels in a group of threads, and scatter and softmax at most so many.
#define VF_SUM_CHANNELS 32
// standardise takes so many rows.
#define VF_STANDARD_ROWS 16

// Attention's workspace has a record for each head of each row: its totals, and some bands with a
// number for each entry of a relative table.
#define VF_RECORD_TOTALS 3
#define VF_RECORD_BANDS 4

// The alignment search takes so many frames at a time, and keeps a bit for each in words.
#define VF_ALIGN_FRAMES VF_TILE_SIDE
#define VF_WORD_BITS 32

// As in vf_function.
#define VF_MAP_SCALE 0
#define VF_MAP_LEAKY 1
#define VF_MAP_TANH 2
#define VF_MAP_EXP 4
#define VF_MAP_SIGMOID 5
#define VF_MAP_SOFTPLUS 6
#define VF_MAP_SOFTSIGN 7
#define VF_MAP_SINE 8
#define VF_MAP_GELU 9

// As in vf_product_form.
#define VF_LEFT_TURNED 1
#define VF_RIGHT_TURNED 2

// As the channels of ADAMW's rates.
#define VF_STEP_AT 0
#define VF_VARIANCE_AT 1
#define VF_VETO_AT 2
#define VF_UPDATE_AT 3
#define VF_DECAY_AT 4
#define VF_SQUARES_AT 6

// As VF_BLOCK_CODES and VF_LEAST_CODED.
#define VF_CODES_IN_BLOCK 256
#define VF_LEAST_BLOCK 1e-28F

// The bits of veto's mode.
#define VF_ADDS_SQUARES 1
#define VF_READS_PARTS 2

#ifdef __OPENCL_VERSION__
typedef long vf_index;
typedef unsigned long vf_mask_key;
#else
typedef long long vf_index;
typedef unsigned long long vf_mask_key;
#endif

// The clips of a launch. Each list has every clip's first row, and then the end of the last.
//
// A kernel's helpers take this by address. A copy that is indexed would not stay in registers.
typedef struct {
    int count;
    int alike; // only the first is listed, and any number follow it with the same lengths
    int wide[VF_LAUNCH_CLIPS + 1], narrow[VF_LAUNCH_CLIPS + 1]; // an op's two kinds of rows
    int phase[VF_LAUNCH_CLIPS + 1];                             // one phase of DECONV's output
    unsigned mask_offsets[VF_LAUNCH_CLIPS], mask_twists[VF_LAUNCH_CLIPS]; // as in vf_mask
} vf_clips;

typedef struct {
    vf_index rows; // of the input, as is the width
    int width, row, channel;
} vf_window_arguments;

typedef struct {
    int heads, depth, reach;
    int entries; // of a relative table; 0 without one
    int ahead;   // how far a query reaches forwards
} vf_attention_arguments;

typedef struct {
    int per_turn, number, shift;
} vf_piece_arguments;

typedef struct {
    vf_mask_key key;     // of dropout
    vf_index first_clip; // in the whole batch
} vf_cell_arguments;

typedef struct {
    vf_index at[VF_OPERANDS]; // where each operand starts in its buffer, in floats or in bf16
    vf_index count;           // elements or rows, as the kernel says
    unsigned present;         // a bit for each operand
    unsigned halves;          // and for each that is bf16, which only cast and finish allow
    int mode;                 // as the kernel says
    int width, parts;
    int weight_group;

    // As in vf_geometry. Channels are one group's.
    int wides, narrows;
    int taps, stride, dilation, padding, groups, lanes;

    float value, slope, gate_slope, target, bound;
    float beta1, rest1, beta2, rest2, most_norm, norm_epsilon, coupled_decay;
    float mask_scale;
    unsigned mask_threshold;

    vf_clips clips;
    vf_window_arguments window;
    vf_attention_arguments attention;
    vf_cell_arguments cell;
    vf_piece_arguments piece;
} vf_arguments;

#endif
