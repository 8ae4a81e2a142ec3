// The op set: what a node of the graph can be, and what is known about each op.
#pragma once

#include "base/numbers.h"
#include "graph/formats.h"
#include "graph/mask.h"

// A tensor of a graph.
typedef int vf_tensor;
enum { VF_NONE = 0 };

enum { VF_MAX_INPUTS = 5, VF_MAX_OUTPUTS = 3 };

typedef enum {
#define VF_OP(op, name, cpu, gpu) VF_OP_##op,
#define VF_HOST_OP(op, name) VF_OP_##op,
#include "graph/ops.def"
    VF_OP_COUNT
} vf_op;

// The inputs of CONV and CONV_TRANSPOSE, which compute
//     y = (bias + weight * leaky(x, slope)) leaky'(gate, gate_slope) + addend.
enum { VF_CONV_X, VF_CONV_WEIGHT, VF_CONV_BIAS, VF_CONV_GATE, VF_CONV_ADDEND };

enum { VF_WEIGHT_GROUPS = 6 };

// The channels of `hyper`, the hyperparameters that change from step to step. Once found-inf is
// set, ADAMW writes nothing. Each group of weights has its own step size, variance correction
// and decay, and the sum of its gradients' squares for clipping.
enum {
    VF_HYPER_STEP_SIZE,
    VF_HYPER_VARIANCE_CORRECTION = VF_HYPER_STEP_SIZE + VF_WEIGHT_GROUPS,
    VF_HYPER_FOUND_INF = VF_HYPER_VARIANCE_CORRECTION + VF_WEIGHT_GROUPS,
    VF_HYPER_UPDATE, // its number, by which moments of 8 bits are rounded
    VF_HYPER_DECAY,
    VF_HYPER_GRAD_SQUARES = VF_HYPER_DECAY + VF_WEIGHT_GROUPS,
    VF_HYPER_COUNT = VF_HYPER_GRAD_SQUARES + VF_WEIGHT_GROUPS
};

// Clipping divides by the norm plus this.
#define VF_NORM_EPSILON 1e-6F

enum { VF_MAX_INVERSE_ROWS = 256 }; // rows of INVERT's matrix

enum { VF_MAX_ROTARY_PAIRS = 64 }; // of a head's channels

// POWER_ITERATION divides a vector by its length or by this, whichever is more.
#define VF_SHORTEST_VECTOR 1e-12

// A convolution links a wide signal (CONV's input) to a narrow one. Through tap j, narrow position
// t meets wide position t stride + j dilation - padding. Its weight has a row for each narrow
// channel, holding [tap][wide channel of its group].
typedef struct {
    int kernel_size, stride, dilation, padding, groups;
    int lanes; // a clip interleaves this many separate signals: row = position lanes + lane
} vf_geometry;

static inline bool vf_is_pointwise(vf_geometry g) {
    return g.kernel_size == 1 && g.stride == 1 && g.padding == 0;
}

static inline bool vf_is_linear_layer(vf_geometry g) {
    return vf_is_pointwise(g) && g.groups == 1;
}

typedef enum {
    VF_SCALE,
    VF_LEAKY,
    VF_TANH,
    VF_LOG_CLAMPED,
    VF_EXP,
    VF_SIGMOID,
    VF_SOFTPLUS,
    VF_SOFTSIGN,
    VF_SINE,
    VF_GELU,
    VF_EXACT_GELU,
    VF_SILU
} vf_unary_function;

// GELU is x sigmoid(x (linear + cubic x^2)), which is the usual form with tanh.
#define VF_GELU_LINEAR 1.5957691216057308
#define VF_GELU_CUBIC (0.044715 * VF_GELU_LINEAR)

typedef struct {
    vf_geometry geometry;
    float slope;      // of the leaky ReLU on x, or on CONV_WGRAD's wide operand; 1 for none
    float gate_slope; // or of the leaky ReLU on CONV_WGRAD's narrow operand
    bool recurs;      // see vf_recurrent_linear
    bool rounds;      // both factors to bf16, after their ReLUs; then see vf_takes_bf16
} vf_conv_settings;

typedef struct {
    int taps, hop; // the second: rows of the signal in a frame
} vf_variable_conv_settings;

typedef struct {
    vf_unary_function function;
    float value; // the factor, the slope or the floor
} vf_unary_settings;

typedef struct {
    int hop, before; // frame t starts at sample t hop - before
} vf_unfold_settings;

typedef struct {
    bool squared;
    float scale;
    float target; // stands in for an absent b
    float slope;  // of a leaky ReLU on a and b; 1 for none
} vf_distance_settings;

typedef struct {
    int row, channel; // of x, that the output begins at; either may be negative
} vf_window_settings;

// A slice is as many rows of a clip as the smaller operand has. Its first row may be negative, and
// is (iteration * per_iteration + number) * rows + shift.
typedef struct {
    int per_iteration, number, shift;
} vf_slice_settings;

// h, but not c, is multiplied by a mask, whose index counts the h of the slices before this one.
typedef struct {
    vf_dropout_settings dropout;
    vf_slice_settings slice;
} vf_lstm_cell_settings;

typedef enum { VF_A_B, VF_A_TRANSPOSED_B, VF_A_B_TRANSPOSED } vf_bmm_form;

// Position i meets position j with the score q_i . (k_j + key_{j-i}) / sqrt(a head's channels), and
// takes v_j + value_{j-i} from it. Each relative table is one row, [2 window + 1][head's channels],
// and counts as zero outside that. The mask's index is (head length + j) length + i.
//
// A bias adds its entry for j - i to the score. It is [2 distance + 1][heads], and its first and
// last entries hold for all greater distances. If it has fewer heads, they repeat.
typedef struct {
    int heads;
    int window;
    int reach; // positions further apart than this do not meet
    vf_dropout_settings dropout;
    bool is_causal;  // no position meets a later one; there are then no tables
    bool is_by_head; // the channels are [head][q, k, v][depth], and not [q, k, v][head][depth]
} vf_attention_settings;

typedef struct {
    int groups;
    float epsilon;
} vf_group_settings;

// A spline has its bins from -bound to bound. A row's knots are the logits of the bins' widths,
// those of their heights, and what a softplus makes the slopes at the inner knots. No bin's share
// of the range, and no slope, is below the floor.
enum { VF_SPLINE_BINS = 10, VF_SPLINE_CHANNELS = 3 * VF_SPLINE_BINS - 1, VF_SPLINE_BOUND = 5 };
#define VF_SPLINE_FLOOR 1e-3

typedef struct {
    float scale; // of the logits
    bool inverts;
} vf_spline_settings;

typedef struct {
    float bound; // on the size of every element; NaN is never within it
    float mark;  // what found-inf is set to, which tells which check failed
    bool adds_squares;
    int group;
} vf_check_finite_settings;

typedef struct {
    double beta1, beta2, epsilon;
    // What is done to the gradient, in this order. Each may be 0, for nothing.
    float clamp;         // on the size of each element
    float max_norm;      // of all gradients of the group together
    float coupled_decay; // times the weight, added
    int group;
} vf_adam_settings;

typedef struct {
    bool keeps_max;
    float rate; // of x in the average
} vf_ema_settings;

typedef struct {
    vf_op op;
    vf_tensor in[VF_MAX_INPUTS], out[VF_MAX_OUTPUTS];
    int iterations; // how often it runs, if it is in the body of a scan; otherwise 0
    union {
        int port;
        int depth; // of a head
        float value;
        vf_conv_settings conv;
        vf_variable_conv_settings variable_conv;
        vf_unary_settings unary;
        vf_unfold_settings unfold;
        vf_distance_settings distance;
        vf_window_settings window;
        vf_slice_settings slice;
        vf_lstm_cell_settings lstm_cell;
        vf_bmm_form form;
        vf_dropout_settings dropout;
        vf_attention_settings attention;
        vf_check_finite_settings check_finite;
        vf_adam_settings adam;
        vf_ema_settings ema;
        vf_group_settings grouping;
        vf_spline_settings spline;
    };
    vf_precision precision; // that tensor cores may round to; other hardware need not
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
    return array.shape.type == VF_BF16 ? vf_from_bf16(*(vf_bf16 *)vf_element_at(array, at))
                                       : array.data[at];
}

static inline void vf_set_number(vf_array array, int64_t at, float x) {
    if (array.shape.type == VF_BF16)
        *(vf_bf16 *)vf_element_at(array, at) = vf_to_bf16(x);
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
struct vf_autograd;

typedef struct {
    // Plain C that defines the op, and that every back end is tested against.
    void (*reference)(const vf_operands *operands);
    // Adds the nodes that pass `dy` back to the inputs. Null where gradients stop.
    void (*gradient)(struct vf_autograd *autograd, const vf_node *node, vf_tensor dy);
    // For the whole batch. Null where moving the operands is the whole cost.
    double (*flops)(const struct vf_graph *graph, const vf_node *node);
    unsigned in_place; // bit i: output 0 may take the memory of input i
    int addend;        // an optional input that is added to output 0; 0 for none
    bool accumulates;  // output 0 is an accumulator, and the node adds to it
    bool once;         // never recomputed
    bool any_type;     // otherwise every operand is VF_F32, but for vf_takes_bf16
} vf_op_info;

#define VF_OP(op, name, cpu, gpu) extern const vf_op_info vf_##name##_op;
#define VF_HOST_OP(op, name) extern const vf_op_info vf_##name##_op;
#include "graph/ops.def"

const vf_op_info *vf_op_info_of(vf_op op);
const char *vf_op_name(vf_op op);
// The executor carries these out itself, and no back end sees them.
bool vf_is_host_op(vf_op op);

static inline bool vf_is_convolution(const vf_node *node) {
    return node->op == VF_OP_CONV || node->op == VF_OP_CONV_TRANSPOSE ||
           node->op == VF_OP_CONV_WGRAD;
}

static inline bool vf_is_all_reduce(const vf_node *node) {
    return node->op == VF_OP_ALL_REDUCE || node->op == VF_OP_ALL_REDUCE_WAIT;
}

static inline bool vf_rounds(const vf_node *node) {
    return vf_is_convolution(node) && node->conv.rounds;
}

// Whether an input may be bf16. So may the result of a CONV or CONV_TRANSPOSE that rounds, and an
// addend must have the type of that.
static inline bool vf_takes_bf16(const vf_node *node, int input) {
    return vf_rounds(node) && input != VF_CONV_BIAS;
}

// Whether a back end can read an input of the node as bf16, or with VF_MAX_INPUTS write its result.
typedef bool vf_bf16_rule(const vf_node *node, int operand);

static inline float vf_leaky_of(float x, float slope) {
    return x > 0 ? x : slope * x;
}

// `iteration` is the clip's own, and may be null.
static inline int64_t vf_slice_start(vf_slice_settings slice, const float *iteration,
                                     int64_t rows) {
    return ((iteration ? (int64_t)*iteration : 0) * slice.per_iteration + slice.number) * rows +
           slice.shift;
}

// What ADAMW multiplies the gradient by.
static inline float vf_clipping_of(const vf_adam_settings *adam, const float *hyper) {
    float factor =
        adam->max_norm / (sqrtf(hyper[VF_HYPER_GRAD_SQUARES + adam->group]) + VF_NORM_EPSILON);
    return adam->max_norm > 0 && factor < 1 ? factor : 1;
}

// A head's channels in a row of one of ATTENTION's operands. `third` chooses among q, k and v, and
// is 0 for an operand like y.
static inline float *vf_head_in(const vf_operands *o, vf_array array, int64_t row, int head,
                                int third) {
    const vf_attention_settings *a = &o->node->attention;
    int width = o->in[0].shape.channels;
    int place =
        a->is_by_head && array.shape.channels == width ? 3 * head + third : third * a->heads + head;
    return vf_row_of(array, row) + (int64_t)place * (width / 3 / a->heads);
}

// What ATTENTION's bias adds to the score of a position that is `ahead` of the query.
static inline float vf_attention_bias_at(vf_array bias, int head, int64_t ahead) {
    int64_t entry = vf_clamp(ahead + bias.shape.rows / 2, 0, bias.shape.rows - 1);
    return vf_row_of(bias, entry)[head % bias.shape.channels];
}

enum { VF_DECODE_QUERY, VF_DECODE_CACHE, VF_DECODE_POSITION, VF_DECODE_TABLE };

// The most that a token of DECODE_ATTENTION can attend to.
static inline int64_t vf_cached_positions(vf_shape cache, vf_shape table) {
    return table.channels ? table.channels : cache.rows;
}

// The nearest whole number from 0 to count - 1 that is not above `number`.
static inline int64_t vf_clamped_index(float number, int64_t count) {
    return number >= (float)count ? count - 1 : number > 0 ? (int64_t)number : 0;
}

// How many it does attend to: those up to its position, and at least one.
static inline int64_t vf_attended_rows(const vf_operands *o, int64_t token) {
    return 1 + vf_clamped_index(
                   o->in[VF_DECODE_POSITION].data[token],
                   vf_cached_positions(o->in[VF_DECODE_CACHE].shape, o->in[VF_DECODE_TABLE].shape));
}

// The key and the value of one of those positions.
static inline const float *vf_attended_row(const vf_operands *o, int64_t token, int64_t position) {
    vf_array cache = o->in[VF_DECODE_CACHE], table = o->in[VF_DECODE_TABLE];
    return vf_row_of(
        cache, table.data ? vf_clamped_index(vf_row_of(table, token)[position], cache.shape.rows)
                          : position);
}

// Of a row of GATHER or SCATTER: which of `rows` rows it is linked to, or -1 for none.
static inline int64_t vf_linked_row(const float *index, int64_t row, int64_t rows) {
    return !index ? 0 : index[row] >= 0 && index[row] < (float)rows ? (int64_t)index[row] : -1;
}
