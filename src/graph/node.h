// The op set: what a node of the graph can be, and what is known about each op.
#ifndef VF_GRAPH_NODE_H
#define VF_GRAPH_NODE_H

#include "graph/shape.h"

// A tensor of a graph.
typedef int vf_tensor;
enum { VF_NONE = 0 };

enum { VF_MAX_INPUTS = 5, VF_MAX_OUTPUTS = 3 };

// Operands are listed as inputs -> outputs, and `+>` adds to a sum over the batch.
typedef enum {
    VF_OP_INPUT,  // -> y, copied from the host
    VF_OP_OUTPUT, // x ->, handed to the host
    VF_OP_FILL,   // -> y, all `value`
    VF_OP_SUM,    // -> zeros, for other nodes to add their clips' terms to
    VF_OP_COPY,   // x -> y

    VF_OP_ADD,      // a, b -> (a + b) value
    VF_OP_MAP,      // x -> f(x)
    VF_OP_MAP_GRAD, // x, dy -> dy f'(x)

    VF_OP_CONV,        // x, kernel, [bias], [gate], [addend] -> y
    VF_OP_DECONV,      // the same operands; the transpose of CONV
    VF_OP_KERNEL_GRAD, // wide, narrow +> dkernel
    VF_OP_COLUMN_SUM,  // x +> the sum of its rows

    VF_OP_FRAMES,         // signal -> overlapping frames of it, reflected at its ends
    VF_OP_FRAMES_GRAD,    // dframes -> dsignal
    VF_OP_MAGNITUDE,      // real parts beside imaginary parts -> sqrt(re^2 + im^2 + value)
    VF_OP_MAGNITUDE_GRAD, // x, dy -> dx

    VF_OP_DISTANCE,      // a, [b] +> the sum of |a - b| or its square
    VF_OP_DISTANCE_GRAD, // a, [b], dsum -> da

    VF_OP_WEIGHT_NORM,        // v, g -> each row of v scaled to length g
    VF_OP_WEIGHT_NORM_GRAD,   // v, g, dkernel -> dv, dg
    VF_OP_POWER_ITERATION,    // matrix, u -> u, v
    VF_OP_SPECTRAL_NORM,      // matrix, u, v -> matrix / (u . matrix v)
    VF_OP_SPECTRAL_NORM_GRAD, // matrix, u, v, dkernel -> dmatrix

    VF_OP_ADAMW, // weight, mean, variance, gradient, rates -> weight, mean, variance

    VF_OP_COUNT
} vf_op;

// The inputs of CONV and DECONV, which compute
//     y = (bias + kernel * leaky(x, slope)) leaky'(gate, gate_slope) + addend.
enum { VF_CONV_X, VF_CONV_KERNEL, VF_CONV_BIAS, VF_CONV_GATE, VF_CONV_ADDEND };

// The channels of ADAMW's `rates`, which change from step to step.
enum { VF_RATE_DECAY, VF_RATE_STEP, VF_RATE_VARIANCE, VF_RATE_COUNT };

// POWER_ITERATION divides a vector by its length or by this, whichever is more.
#define VF_SHORTEST_VECTOR 1e-12

// A convolution links a wide signal (CONV's input) to a narrow one. Through tap j, narrow position
// t meets wide position t stride + j dilation - padding. Its kernel has a row for each narrow
// channel, holding [tap][wide channel of its group].
typedef struct {
    int taps, stride, dilation, padding, groups;
    int lanes; // a clip interleaves this many separate signals: row = position lanes + lane
} vf_geometry;

typedef enum { VF_SCALE, VF_LEAKY, VF_TANH, VF_LOG_ABOVE } vf_function;

typedef struct {
    vf_geometry geometry;
    float slope;      // of the leaky ReLU on x, or on KERNEL_GRAD's wide operand; 1 for none
    float gate_slope; // or of the leaky ReLU on KERNEL_GRAD's narrow operand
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
    double beta1, beta2, epsilon;
} vf_adam_settings;

typedef struct {
    vf_op op;
    vf_tensor in[VF_MAX_INPUTS], out[VF_MAX_OUTPUTS];
    union {
        int port;
        float value;
        vf_conv_settings conv;
        vf_map_settings map;
        vf_frame_settings frames;
        vf_distance_settings distance;
        vf_adam_settings adam;
    };
} vf_node;

// A node's operands in host memory. An absent one has null data.
typedef struct {
    vf_shape shape;
    float *data;
} vf_array;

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
    bool sums;         // output 0 is a sum over the batch, and the node adds to it
    bool once;         // never recomputed
    bool any_type;     // otherwise every operand is VF_F32
} vf_op_info;

const vf_op_info *vf_op_info_of(vf_op op);

static inline float vf_leaky_of(float x, float slope) {
    return x > 0 ? x : slope * x;
}

#endif
