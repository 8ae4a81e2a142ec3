// The op set: what a node of the graph can be, and what is known about each op.
#ifndef VF_GRAPH_NODE_H
#define VF_GRAPH_NODE_H

#include "graph/formats.h"
#include "graph/mask.h"

#include <math.h>

// A tensor of a graph.
typedef int vf_tensor;
enum { VF_NONE = 0 };

enum { VF_MAX_INPUTS = 5, VF_MAX_OUTPUTS = 3 };

// Operands are listed as inputs -> outputs, and `+>` adds to a sum over the batch, or to a
// sheet, which is a sum that each clip has for itself.
typedef enum {
    VF_OP_INPUT,  // -> y, copied from the host
    VF_OP_OUTPUT, // x ->, handed to the host
    VF_OP_FILL,   // -> y, all `value`
    VF_OP_RAMP,   // -> each row's number within its clip
    VF_OP_SUM,    // -> zeros, for other nodes to add their clips' terms to
    VF_OP_POOL,   // +> begins to add the other ranks' terms to a sum over the batch
    VF_OP_POOLED, // +> waits for the end of that
    VF_OP_COPY,   // x -> y, through which no gradient passes
    VF_OP_CAST,   // x -> y, from float32 to bf16 or back

    VF_OP_RESHAPE,     // x -> the same numbers, in rows of another width
    VF_OP_WINDOW,      // x, [addend] -> x moved by some rows and channels, with zeros around it
    VF_OP_GATHER,      // x, [index] -> for each index, that row of x; without any, its first
    VF_OP_SCATTER,     // y, [index] -> each row of y added to the row that its index names
    VF_OP_SCATTER_SUM, // y, index +> the same, into rows that all clips share

    VF_OP_TAKE,     // x, [turn] -> a piece of each clip's rows, with zeros past its ends
    VF_OP_PUT,      // y, [turn] +> that piece of a sheet
    VF_OP_SCAN,     // -> a scan's turn, which begins at `value`
    VF_OP_SCAN_END, // step +> the turn; then what lies between the two runs again

    VF_OP_ADD,      // a, b -> (a + b) value
    VF_OP_MAP,      // x -> f(x)
    VF_OP_MAP_GRAD, // x, dy -> dy f'(x)
    VF_OP_AFFINE,   // x, scale, [shift] -> x scale + shift; those two may be one row for all

    VF_OP_DROPOUT,           // x -> x times its mask
    VF_OP_GATE,              // a beside b -> tanh(a) sigmoid(b), after dropout on both
    VF_OP_GATE_GRAD,         // x, dy -> dx
    VF_OP_STANDARDISE,       // x -> each row less its mean, over sqrt(its variance + value)
    VF_OP_STANDARDISE_GRAD,  // x, dy -> dx
    VF_OP_GROUP_STANDARDISE, // the same two, over a group of channels in all rows of a clip
    VF_OP_GROUP_STANDARDISE_GRAD,

    VF_OP_CELL,      // an LSTM's gates i, f, g, o; its last h beside c; [turn] -> h beside c
    VF_OP_CELL_GRAD, // the same, dy -> dgates, dlast

    VF_OP_CONV,        // x, kernel, [bias], [gate], [addend] -> y
    VF_OP_DECONV,      // the same operands; the transpose of CONV
    VF_OP_KERNEL_GRAD, // wide, narrow +> dkernel
    VF_OP_COLUMN_SUM,  // x, [factor] +> the sum of the rows of their product

    VF_OP_PRODUCT,      // a, b, [addend] -> each clip's own matrix product
    VF_OP_SOFTMAX,      // x -> y, down each column of each clip
    VF_OP_SOFTMAX_GRAD, // y, dy -> dx

    VF_OP_ATTENTION,      // q beside k beside v, [relative keys, relative values] -> y
    VF_OP_ATTENTION_GRAD, // the same, dy -> dqkv, [each head's dkeys, dvalues]
    VF_OP_ALIGN,          // frames, means, [log deviations] -> each frame's symbol, durations

    VF_OP_FRAMES,         // signal -> overlapping frames of it, reflected at its ends
    VF_OP_FRAMES_GRAD,    // dframes -> dsignal
    VF_OP_MAGNITUDE,      // real parts beside imaginary parts -> sqrt(re^2 + im^2 + value)
    VF_OP_MAGNITUDE_GRAD, // x, dy -> dx

    VF_OP_DISTANCE,      // a, [b] +> the sum of |a - b| or its square
    VF_OP_DISTANCE_GRAD, // a, [b], dsum -> da

    VF_OP_CROSS_ENTROPY,      // logits, targets -> each row's -ln softmax(logits)[target]
    VF_OP_CROSS_ENTROPY_GRAD, // the same, dy -> dlogits
    VF_OP_ARGMAX,             // x -> the first channel in which each row is largest

    VF_OP_WEIGHT_NORM,        // v, g -> each row of v scaled to length g
    VF_OP_WEIGHT_NORM_GRAD,   // v, g, dkernel -> dv, dg
    VF_OP_POWER_ITERATION,    // matrix, u -> u, v
    VF_OP_SPECTRAL_NORM,      // matrix, u, v -> matrix / (u . matrix v)
    VF_OP_SPECTRAL_NORM_GRAD, // matrix, u, v, dkernel -> dmatrix

    VF_OP_INVERT, // matrix -> ln of its determinant, its inverse transposed

    VF_OP_VETO,   // x, rates -> rates, vetoed if x is out of bounds, perhaps with its squares added
    VF_OP_ADAMW,  // weight, mean, variance, gradient, rates -> weight, [mean, variance]
    VF_OP_FOLLOW, // a slot, x, rates -> the slot, as the moving average or the peak of x
    VF_OP_STORE,  // x, [rates] -> a slot, which a veto leaves as it was

    VF_OP_COUNT
} vf_op;

// The inputs of CONV and DECONV, which compute
//     y = (bias + kernel * leaky(x, slope)) leaky'(gate, gate_slope) + addend.
enum { VF_CONV_X, VF_CONV_KERNEL, VF_CONV_BIAS, VF_CONV_GATE, VF_CONV_ADDEND };

enum { VF_WEIGHT_GROUPS = 2 };

// The channels of ADAMW's `rates`, which change from step to step. Unless the veto is 0, ADAMW
// writes nothing. Each group of weights has a decay, and the squares of its gradients for clipping.
enum {
    VF_RATE_STEP,
    VF_RATE_VARIANCE,
    VF_RATE_VETO,
    VF_RATE_UPDATE, // its number, by which moments of 8 bits are rounded
    VF_RATE_DECAY,
    VF_RATE_SQUARES = VF_RATE_DECAY + VF_WEIGHT_GROUPS,
    VF_RATE_COUNT = VF_RATE_SQUARES + VF_WEIGHT_GROUPS
};

// Clipping divides by the norm plus this.
#define VF_NORM_EPSILON 1e-6F

enum { VF_LARGEST_INVERSE = 256 }; // rows of INVERT's matrix

// POWER_ITERATION divides a vector by its length or by this, whichever is more.
#define VF_SHORTEST_VECTOR 1e-12

// A convolution links a wide signal (CONV's input) to a narrow one. Through tap j, narrow position
// t meets wide position t stride + j dilation - padding. Its kernel has a row for each narrow
// channel, holding [tap][wide channel of its group].
typedef struct {
    int taps, stride, dilation, padding, groups;
    int lanes; // a clip interleaves this many separate signals: row = position lanes + lane
} vf_geometry;

typedef enum {
    VF_SCALE,
    VF_LEAKY,
    VF_TANH,
    VF_LOG_ABOVE,
    VF_EXP,
    VF_SIGMOID,
    VF_SOFTPLUS,
    VF_SOFTSIGN,
    VF_SINE,
    VF_GELU
} vf_function;

// GELU is x sigmoid(x (linear + cubic x^2)), which is the usual form with tanh.
#define VF_GELU_LINEAR 1.5957691216057308
#define VF_GELU_CUBIC (0.044715 * VF_GELU_LINEAR)

typedef struct {
    vf_geometry geometry;
    float slope;      // of the leaky ReLU on x, or on KERNEL_GRAD's wide operand; 1 for none
    float gate_slope; // or of the leaky ReLU on KERNEL_GRAD's narrow operand
    bool recurs;      // see vf_recurrent_product
    bool rounds;      // both factors to bf16, after their ReLUs; then see vf_takes_bf16
} vf_conv_settings;

typedef struct {
    vf_function function;
    float value; // the factor, the slope or the floor
} vf_map_settings;

typedef struct {
    int hop, before; // frame t starts at sample t hop - before
} vf_frame_settings;

typedef struct {
    bool squared;
    float scale;
    float target; // stands in for an absent b
    float slope;  // of a leaky ReLU on a and b; 1 for none
} vf_distance_settings;

typedef struct {
    int row, channel; // of x, that the output begins at; either may be negative
} vf_window_settings;

// A piece is as many rows of a clip as the smaller operand has. This one begins at row
// (turn per_turn + number) rows + shift, which may be negative.
typedef struct {
    int per_turn, number, shift;
} vf_piece;

// h, but not c, is multiplied by a mask, whose index counts the h of the pieces before this one.
typedef struct {
    vf_dropout_settings dropout;
    vf_piece piece;
} vf_cell_settings;

typedef enum { VF_A_B, VF_A_TRANSPOSED_B, VF_A_B_TRANSPOSED } vf_product_form;

// Position i meets position j with the score q_i . (k_j + key_{j-i}) / sqrt(a head's channels), and
// takes v_j + value_{j-i} from it. Each relative table is one row, [2 window + 1][head's channels],
// and counts as zero outside that. The mask's index is (head length + j) length + i.
typedef struct {
    int heads;
    int window;
    int reach; // positions further apart than this do not meet
    vf_dropout_settings dropout;
    bool is_causal; // no position meets a later one; there are then no tables
} vf_attention_settings;

typedef struct {
    int groups;
    float epsilon;
} vf_group_settings;

typedef struct {
    float bound; // on the size of every element; NaN is never within it
    float mark;  // the veto's value, which tells who cast it
    bool adds_squares;
    int group;
} vf_veto_settings;

typedef struct {
    double beta1, beta2, epsilon;
    // What is done to the gradient, in this order. Each may be 0, for nothing.
    float clamp;         // on the size of each element
    float most_norm;     // of all gradients of the group together
    float coupled_decay; // times the weight, added
    int group;
} vf_adam_settings;

typedef struct {
    bool peaks;
    float share; // of x in the average
} vf_follow_settings;

typedef struct {
    vf_op op;
    vf_tensor in[VF_MAX_INPUTS], out[VF_MAX_OUTPUTS];
    int turns; // how often it runs, if it is in the body of a scan; otherwise 0
    union {
        int port;
        float value;
        vf_conv_settings conv;
        vf_map_settings map;
        vf_frame_settings frames;
        vf_distance_settings distance;
        vf_window_settings window;
        vf_piece piece;
        vf_cell_settings cell;
        vf_product_form form;
        vf_dropout_settings dropout;
        vf_attention_settings attention;
        vf_veto_settings veto;
        vf_adam_settings adam;
        vf_follow_settings follow;
        vf_group_settings grouping;
    };
} vf_node;

// A node's operands in host memory. An absent one has null data.
typedef struct {
    vf_shape shape;
    float *data;
} vf_array;

static inline float *vf_row_of(vf_array array, int64_t row) {
    return array.data + row * array.shape.channels;
}

// These three take float32 or bf16.
static inline void *vf_element_at(vf_array array, int64_t at) {
    return (char *)array.data + at * (array.shape.type == VF_BF16 ? 2 : 4);
}

static inline float vf_number_at(vf_array array, int64_t at) {
    return array.shape.type == VF_BF16 ? vf_widened(*(vf_bf16 *)vf_element_at(array, at))
                                       : array.data[at];
}

static inline void vf_set_number(vf_array array, int64_t at, float x) {
    if (array.shape.type == VF_BF16)
        *(vf_bf16 *)vf_element_at(array, at) = vf_narrowed(x);
    else
        array.data[at] = x;
}

// One clip's rows. A shared or absent array is the same for all of them.
static inline vf_array vf_clip_of(vf_array array, int clip) {
    if (!array.shape.clips)
        return array;
    return (vf_array){vf_shape_slice(array.shape, clip, 1),
                      vf_row_of(array, vf_clip_start(array.shape, clip))};
}

typedef struct {
    const vf_node *node;
    vf_array in[VF_MAX_INPUTS], out[VF_MAX_OUTPUTS];
} vf_operands;

struct vf_graph;
struct vf_tape;

typedef struct {
    const char *name;
    // Plain C that defines the op, and that every back end is tested against.
    void (*reference)(const vf_operands *operands);
    // Adds the nodes that pass `dy` back to the inputs. Null where gradients stop.
    void (*gradient)(struct vf_tape *tape, const vf_node *node, vf_tensor dy);
    // For the whole batch. Null where moving the operands is the whole cost.
    double (*flops)(const struct vf_graph *graph, const vf_node *node);
    unsigned in_place; // bit i: output 0 may take the memory of input i
    int addend;        // an optional input that is added to output 0; 0 for none
    bool sums;         // output 0 is a sum or a sheet, and the node adds to it
    bool once;         // never recomputed
    bool any_type;     // otherwise every operand is VF_F32, but for vf_takes_bf16
} vf_op_info;

const vf_op_info *vf_op_info_of(vf_op op);

static inline bool vf_is_convolution(const vf_node *node) {
    return node->op == VF_OP_CONV || node->op == VF_OP_DECONV || node->op == VF_OP_KERNEL_GRAD;
}

// The executor carries these out itself, and no back end sees them.
static inline bool vf_is_executors(vf_op op) {
    return op == VF_OP_INPUT || op == VF_OP_OUTPUT || op == VF_OP_POOL || op == VF_OP_POOLED;
}

static inline bool vf_is_pooling(const vf_node *node) {
    return node->op == VF_OP_POOL || node->op == VF_OP_POOLED;
}

static inline bool vf_rounds(const vf_node *node) {
    return vf_is_convolution(node) && node->conv.rounds;
}

// Whether an input may be bf16. So may the result of a CONV or DECONV that rounds, and an addend
// must have the type of that.
static inline bool vf_takes_bf16(const vf_node *node, int input) {
    return vf_rounds(node) && input != VF_CONV_BIAS;
}

static inline float vf_leaky_of(float x, float slope) {
    return x > 0 ? x : slope * x;
}

// `turn` is the clip's own, and may be null.
static inline int64_t vf_piece_start(vf_piece piece, const float *turn, int64_t rows) {
    return ((turn ? (int64_t)*turn : 0) * piece.per_turn + piece.number) * rows + piece.shift;
}

// What ADAMW multiplies the gradient by.
static inline float vf_clipping_of(const vf_adam_settings *adam, const float *rates) {
    float factor =
        adam->most_norm / (sqrtf(rates[VF_RATE_SQUARES + adam->group]) + VF_NORM_EPSILON);
    return adam->most_norm > 0 && factor < 1 ? factor : 1;
}

// Of a row of GATHER or SCATTER: which of `rows` rows it is linked to, or -1 for none.
static inline int64_t vf_linked_row(const float *index, int64_t row, int64_t rows) {
    return !index ? 0 : index[row] >= 0 && index[row] < (float)rows ? (int64_t)index[row] : -1;
}

#endif
