// What the host and the kernels agree on. This file is C, OpenCL C and CUDA C at once.
//
// Every kernel takes the same arguments, which keeps the drivers thin: a buffer for each operand,
// and one vf_arguments. Only `fused` has others, in fused.h.

// clang-format off
#define VF_KERNELS(X) \
    X(fused) X(unary) X(cast) X(finish) X(add_parts) X(magnitude) X(magnitude_grad) X(unfold) \
    X(unfold_grad) X(row_products) X(spectral_norm) X(scatter) X(invert) X(arange) \
    X(bmm_small) X(softmax) X(softmax_grad) X(group_norm) X(classify) X(quantized_update) \
    X(index_copy) X(spline) X(rms_norm) X(rotary) X(variable_conv) VF_PRODUCT_KERNELS(X)
// clang-format on

// Five inputs, three outputs, the workspace.
#define VF_FIRST_OUTPUT 5
#define VF_WORKSPACE 8
#define VF_OPERANDS 9

#define VF_GROUP_THREADS 256
#define VF_LAUNCH_CLIPS 32

// scatter and softmax take at most so many channels in a group of threads.
#define VF_SUM_CHANNELS 32

// As in vf_unary_function.
#define VF_UNARY_SCALE 0
#define VF_UNARY_LEAKY 1
#define VF_UNARY_TANH 2
#define VF_UNARY_EXP 4
#define VF_UNARY_SIGMOID 5
#define VF_UNARY_SOFTPLUS 6
#define VF_UNARY_SOFTSIGN 7
#define VF_UNARY_SINE 8
#define VF_UNARY_GELU 9
#define VF_UNARY_EXACT_GELU 10
#define VF_UNARY_SILU 11
#define VF_UNARY_FUNCTIONS 12

// As in vf_bmm_form.
#define VF_LEFT_TRANSPOSED 1
#define VF_RIGHT_TRANSPOSED 2

// As the channels of ADAMW's hyperparameters.
#define VF_STEP_AT 0
#define VF_VARIANCE_AT 6
#define VF_FOUND_INF_AT 12
#define VF_UPDATE_AT 13
#define VF_DECAY_AT 14
#define VF_SQUARES_AT 20

// As VF_NORM_EPSILON.
#define VF_NORM_FLOOR 1e-6F

// As VF_BLOCK_CODES and VF_MIN_QUANTIZED.
#define VF_CODES_IN_BLOCK 256
#define VF_MIN_BLOCK 1e-28F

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
    int phase[VF_LAUNCH_CLIPS + 1]; // one phase of CONV_TRANSPOSE's output
    int mask_offsets[VF_LAUNCH_CLIPS + 1], mask_twists[VF_LAUNCH_CLIPS + 1]; // as in vf_mask
} vf_clips;

typedef struct {
    int heads, depth, reach;
    int entries;               // of a relative table; 0 without one
    int ahead;                 // how far a query reaches forwards
    int head_step, third_step; // in a row of input 0: to the next head, and from q to k to v
    int bias_rows, bias_heads; // 0 without a bias
} vf_attention_arguments;

// As in vf_adam_settings.
typedef struct {
    float beta1, rest1, beta2, rest2, epsilon, clamp, max_norm, coupled_decay;
} vf_adam_arguments;

typedef struct {
    vf_index at[VF_OPERANDS]; // where each operand starts in its buffer, in floats or in bf16
    vf_index count;           // elements or rows, as the kernel says
    unsigned present;         // a bit for each operand
    unsigned halves;          // and for each that is bf16, where the kernel allows that
    int mode;                 // as the kernel says
    int width, parts;

    // As in vf_geometry. Channels are one group's.
    int wides, narrows;
    int kernel_size, stride, dilation, padding, groups, lanes;

    float value, slope, gate_slope;
    float mask_scale;
    unsigned mask_threshold;

    vf_clips clips;
    vf_attention_arguments attention;
    vf_adam_arguments adam;
} vf_arguments;
