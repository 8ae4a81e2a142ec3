// Cases for a GPU's tiled kernels: every size of tile, in every precision.
//
// Their factors are bf16 numbers already, and their slopes powers of two. Rounding then changes no
// product, so tensor cores must agree with the reference code as closely as any other hardware.
#include "runtime/selftest/builder.h"

static vf_tensor exact_input(builder b, vf_shape shape, bool may_be_bf16) {
    if (may_be_bf16 && vf_selftest_between(b.t, 0, 1))
        return vf_selftest_input(b.t, vf_with_type(shape, VF_BF16));
    vf_tensor x = vf_selftest_input(b.t, shape);
    float *values = x ? b.t->inputs[b.g->inputs.count - 1] : NULL;
    for (int64_t i = 0; values && i < vf_elements(shape); i++)
        values[i] = vf_round_to_bf16(values[i]);
    return x;
}

// The graph itself stays float32, so that autocast leaves these nodes as they are.
static vf_tensor emit_in(builder b, vf_precision precision, vf_node node, vf_shape shape) {
    b.g->precision = precision;
    if (node.out[0])
        vf_append(b.g, node);
    else
        node.out[0] = vf_emit(b.g, node, shape);
    b.g->precision = VF_PRECISION_FLOAT32;
    vf_selftest_output(b.t, node.out[0]);
    return node.out[0];
}

// About so many rows in all.
static vf_shape ragged(builder b, int rows, int lanes, int channels) {
    int64_t lengths[MAX_CLIPS];
    for (int clip = 0; clip < b.g->clips; clip++)
        lengths[clip] =
            (int64_t)lanes * ((b.small ? 0 : rows / lanes / b.g->clips) + size_of(b, 2, 3));
    return vf_ragged_shape(b.g, lengths, channels);
}

enum { TAPS = 3 };

typedef struct {
    vf_op op;
    int rows, wides, narrows;
} sized_convolution;

static void convolve_in(builder b, vf_precision precision, sized_convolution c) {
    vf_geometry g = {TAPS, 1, size_of(b, 1, 2), 0, 1, size_of(b, 1, 3)};
    g.padding = g.dilation * (TAPS / 2);
    bool rounds = precision == VF_PRECISION_BF16, forward = c.op == VF_OP_CONV;
    vf_shape wide = ragged(b, c.rows, g.lanes, c.wides), narrow = vf_with_channels(wide, c.narrows);
    vf_shape weight = vf_shared_shape(c.narrows, TAPS * c.wides), out = forward ? narrow : wide;
    vf_node node = {c.op, .conv = {g, 0.25F, 0.5F, .rounds = rounds}};
    node.in[0] = exact_input(b, c.op == VF_OP_CONV_TRANSPOSE ? narrow : wide, rounds);
    node.in[1] = exact_input(b, c.op == VF_OP_CONV_WGRAD ? narrow : weight, rounds);
    if (c.op == VF_OP_CONV_WGRAD)
        node.out[0] = vf_batch_sum(b.g, weight);
    else
        node.in[VF_CONV_BIAS] = exact_input(b, vf_shared_shape(1, out.channels), false);
    emit_in(b, precision, node, out);
}

static void multiply_in(builder b, vf_precision precision) {
    int columns = 4 + size_of(b, 1, 90), terms = 4 + size_of(b, 1, 70);
    vf_shape left = ragged(b, 150 * b.g->clips, 1, terms), result = vf_with_channels(left, columns);
    const vf_shape rights[] = {[VF_A_B] = vf_even_shape(b.g, terms, columns),
                               [VF_A_TRANSPOSED_B] = result,
                               [VF_A_B_TRANSPOSED] = vf_even_shape(b.g, columns, terms)};
    for (vf_bmm_form form = VF_A_B; form <= VF_A_B_TRANSPOSED; form++) {
        vf_node node = {VF_OP_BMM, .form = form};
        node.in[0] = exact_input(b, left, false);
        node.in[1] = exact_input(b, rights[form], false);
        emit_in(b, precision, node, form == VF_A_TRANSPOSED_B ? rights[VF_A_B] : result);
    }
}

// The sizes at which backend/gpu/tiling.c takes each tile for VF_CASE_MULTIPROCESSORS, from the
// largest down. Then come the unaligned ones, a sum that is split, and a thin layer.
static vf_tensor tiles_in(builder b, vf_precision precision) {
    static const struct {
        int rows, ins, outs;
    } signals[] = {{900, 140, 124}, {1800, 12, 60}, {3900, 12, 28}, {40, 52, 44},
                   {1800, 7, 61},   {40, 53, 45},   {10, 1400, 24}, {600, 44, 2}},
      gradients[] = {{3000, 84, 124}, {600, 40, 60}, {2000, 168, 28}, {600, 45, 67}};
    for (int i = 0; i < VF_COUNT(signals); i++) {
        int rows = signals[i].rows, ins = signals[i].ins, outs = signals[i].outs;
        convolve_in(b, precision, (sized_convolution){VF_OP_CONV, rows, ins, outs});
        convolve_in(b, precision, (sized_convolution){VF_OP_CONV_TRANSPOSE, rows, outs, ins});
    }
    for (int i = 0; i < VF_COUNT(gradients); i++)
        convolve_in(b, precision,
                    (sized_convolution){VF_OP_CONV_WGRAD, gradients[i].rows, gradients[i].ins,
                                        gradients[i].outs});
    multiply_in(b, precision);
    return VF_NONE;
}

vf_tensor vf_float32_tiles_case(builder b) {
    return tiles_in(b, VF_PRECISION_FLOAT32);
}

vf_tensor vf_bf16_tiles_case(builder b) {
    return tiles_in(b, VF_PRECISION_BF16);
}

vf_tensor vf_tf32_tiles_case(builder b) {
    return tiles_in(b, VF_PRECISION_TF32);
}

// Attention's second product has a factor of its own making, whose rounding does show.
static vf_tensor attention_in(builder b, vf_precision precision, double rounding) {
    int heads = size_of(b, 1, 2), depth = b.small ? 4 : 4 * vf_selftest_between(b.t, 9, 24);
    vf_shape y = ragged(b, 200, 1, heads * depth), qkv = vf_with_channels(y, 3 * y.channels);
    vf_node node = {VF_OP_ATTENTION, .attention = {heads, 0, VF_ANY_REACH,
                                                   vf_dropout_site(b.g, 0.2F), b.g->clips % 2}};
    node.in[0] = exact_input(b, qkv, false);
    emit_in(b, precision, node, y);
    node.op = VF_OP_ATTENTION_GRAD;
    node.in[3] = exact_input(b, y, false);
    emit_in(b, precision, node, qkv);
    b.t->rounding = rounding;
    return VF_NONE;
}

vf_tensor vf_bf16_attention_case(builder b) {
    return attention_in(b, VF_PRECISION_BF16, 0x1p-7);
}

vf_tensor vf_tf32_attention_case(builder b) {
    return attention_in(b, VF_PRECISION_TF32, 0x1p-10);
}
