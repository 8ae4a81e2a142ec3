// What the host and the kernels of matrix products agree on. It is C, OpenCL C and CUDA C at once.

// The tiles that a group of threads may own. product.cl has the method. The depth is the words of a
// stage, which are as many as fit in registers beside the sums. So many groups share a
// multiprocessor: two hide each other's waits, but have half the registers.
#define VF_LARGE_ROWS 128
#define VF_LARGE_COLUMNS 128
#define VF_LARGE_DEPTH 16
#define VF_LARGE_GROUPS 1

#define VF_MEDIUM_ROWS 128
#define VF_MEDIUM_COLUMNS 64
#define VF_MEDIUM_DEPTH 16
#define VF_MEDIUM_GROUPS 2

#define VF_NARROW_ROWS 256
#define VF_NARROW_COLUMNS 32
#define VF_NARROW_DEPTH 16
#define VF_NARROW_GROUPS 2

#define VF_SMALL_ROWS 32
#define VF_SMALL_COLUMNS 32
#define VF_SMALL_DEPTH 64
#define VF_SMALL_GROUPS 1

#define VF_ATTENTION_ROWS 128
#define VF_ATTENTION_COLUMNS 64
#define VF_ATTENTION_DEPTH 16
#define VF_ATTENTION_GROUPS 1

// The most output channels of conv_thin.cl, and the largest weight.
#define VF_THIN_CHANNELS 2
#define VF_THIN_WEIGHT_FLOATS 4096

// So many channels are loaded at once. Kernels named "unaligned" take any number of channels.
#define VF_QUAD 4

// Memory answers late, so a thread asks for so many quads before it looks at the first.
#define VF_LOADS_AHEAD 4

// The host finds a kernel by its place in these lists: float32, then bf16, then TF32.
// clang-format off
#define VF_PRECISIONS(X, name) X(name) X(name##_bf16) X(name##_tf32)
#define VF_CONVOLUTION_KERNELS(X, name) \
    VF_PRECISIONS(X, name##_large) VF_PRECISIONS(X, name##_medium) VF_PRECISIONS(X, name##_narrow) \
    X(name##_unaligned) X(name##_unaligned_bf16)
#define VF_SMALL_CONVOLUTION_KERNELS(X, name) \
    VF_PRECISIONS(X, name##_small) X(name##_small_unaligned) X(name##_small_unaligned_bf16)

#define VF_PRODUCT_KERNELS(X) \
    VF_CONVOLUTION_KERNELS(X, conv) VF_SMALL_CONVOLUTION_KERNELS(X, conv) \
    VF_CONVOLUTION_KERNELS(X, conv_transpose) VF_SMALL_CONVOLUTION_KERNELS(X, conv_transpose) \
    VF_CONVOLUTION_KERNELS(X, conv_wgrad) X(conv_thin) X(conv_transpose_thin) \
    VF_PRECISIONS(X, bmm) \
    VF_PRECISIONS(X, attention_totals) X(attention_totals_unaligned) \
    VF_PRECISIONS(X, attention_mix) X(attention_mix_unaligned) \
    X(attention_band) X(attention_relative) X(attention_tables) X(decode_attention) \
    X(align_costs) X(align_search)
// clang-format on

// Attention's workspace has a record for each head of each row: its totals, and some bands with a
// number for each entry of a relative table.
#define VF_RECORD_TOTALS 3
#define VF_RECORD_BANDS 4

// The alignment search takes so many symbols and frames at a time, and keeps a bit for each frame
// in words.
#define VF_ALIGN_SYMBOLS 64
#define VF_ALIGN_FRAMES 64
#define VF_WORD_BITS 32
