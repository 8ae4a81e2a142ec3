// The arguments of the kernel `fused`, which runs a list of ops in one launch. It takes them in
// place of a vf_arguments. This file is C, OpenCL C and CUDA C at once.
//
// Ops that need nothing of each other have groups of threads of their own. Those of a chain follow
// one another in the list and have the same groups. Each group takes the same rows of all of them,
// so a barrier between two is enough.

// As many as fit in a kernel's arguments: 1,024 bytes in OpenCL, and 4,096 in CUDA.
#define VF_OPENCL_FUSED_OPS 6
#define VF_CUDA_FUSED_OPS 33
#ifdef __OPENCL_VERSION__
#define VF_FUSED_OPS VF_OPENCL_FUSED_OPS
#else
#define VF_FUSED_OPS VF_CUDA_FUSED_OPS
#endif

// Operands are a node's inputs, and then its first output. A second output follows four inputs.
#define VF_FUSED_OPERANDS 6
#define VF_ROW_INDICES 3 // of GATHER and SLICE
#define VF_SECOND_RESULT 4
#define VF_RESULT 5

// An operand is an offset in bytes, below the number of the launch's buffer that it lies in.
#define VF_BUFFER_SHIFT 56

// How many lists of clips of unequal lengths a launch has room for.
#define VF_FUSED_LISTS 2

// The kinds of op, whose order the kernel relies on.
enum {
    // Each number of the result is a function of one from each operand.
    VF_FUSED_FILL,
    VF_FUSED_ASSIGN,
    VF_FUSED_EMA,
    VF_FUSED_ADD,
    VF_FUSED_AFFINE,
    VF_FUSED_UNARY,
    VF_FUSED_UNARY_GRAD,
    VF_FUSED_DISTANCE_GRAD,
    VF_FUSED_DROPOUT,
    VF_FUSED_WINDOW,
    VF_FUSED_GATHER,
    VF_FUSED_SLICE,
    // Other ops in which a thread works alone.
    VF_FUSED_ADAMW,
    VF_FUSED_GATE,
    VF_FUSED_LSTM_CELL,
    // Sums along each row.
    VF_FUSED_LAYER_NORM,
    VF_FUSED_WEIGHT_NORM,
    VF_FUSED_MATRIX_VECTOR,
    // Sums over rows.
    VF_FUSED_COLUMN_SUM,
    VF_FUSED_DISTANCE,
    VF_FUSED_CHECK_FINITE,
    VF_FUSED_SOFTMAX
};

// The bits of the mode of AFFINE, MATRIX_VECTOR and COLUMN_SUM.
#define VF_SHARED(operand) (1 << (operand)) // it is one row, or one matrix, for all
#define VF_ONE_COLUMN 8                     // operand 0 has one number for each row
#define VF_ROUNDS 16                        // both factors, to bf16

// As in vf_mask_of and vf_slice_settings.
typedef struct {
    vf_mask_key key;
    int first_clip; // in the whole batch
    unsigned threshold;
    float scale;
    int per_iteration, number, shift;
} vf_clip_arguments;

typedef struct {
    float value, slope, target, bound;
    int row, channel; // as in vf_window_settings
    int other_rows, other_width;
} vf_row_arguments;

// Clips are given by the rows that each has, or else by the complement of a list's number.
typedef struct {
    vf_index operands[VF_FUSED_OPERANDS];
    union {
        vf_row_arguments row;
        vf_clip_arguments clip;
        vf_adam_arguments adam;
    } as;
    int end_group;                 // its groups begin where those of the chain before end
    int rows, width;               // that the groups share out
    int group_rows;                // how many each has, unless it has a clip
    int clips, other_clips;        // of those rows, and of an operand that has other rows
    unsigned char kind, mode;      // the second as the kind says
    unsigned char present, halves; // a bit for each operand, and for each that is bf16
    unsigned char is_aligned;      // rows are whole quads, which one instruction loads
    unsigned char by_clip;         // each group has one
    unsigned char across;          // how many groups have the same rows, and share their columns
    unsigned char lane_bits;       // in a sum, so many of a thread's number tell its place in a row
} vf_fused_op;

typedef struct {
    int count;
    // Each clip's first row, then the last one's end, and then the largest int.
    int lists[VF_FUSED_LISTS][VF_LAUNCH_CLIPS + 1];
    vf_fused_op ops[VF_FUSED_OPS];
} vf_fused_arguments;
