// Cases for convolutions and linear layers.
#include "runtime/selftest/builder.h"

static vf_tensor convolution(builder b, bool transposed) {
    vf_geometry g = {.kernel_size = size_of(b, 4, 9),
                     .stride = size_of(b, 3, 4),
                     .dilation = size_of(b, 2, 5),
                     .groups = size_of(b, 2, 3),
                     .lanes = size_of(b, 2, 3)};
    int span = g.dilation * (g.kernel_size - 1) + 1, maximum = 150 / g.groups / g.groups;
    g.padding = vf_selftest_between(b.t, 0, transposed ? (span - 1) / 2 : span);
    int ins = size_of(b, 2, vf_selftest_between(b.t, 0, 2) ? 20 : maximum),
        outs = size_of(b, 2, vf_selftest_between(b.t, 0, 2) ? 20 : 2 * maximum);
    int shortest = transposed ? 1 : (int)vf_max(1, span - 2 * g.padding);
    vf_tensor x = signal_of(b, clips_of(b, shortest, g.lanes, ins * g.groups));
    if (vf_selftest_between(b.t, 0, 1))
        x = vf_leaky_relu(b.g, x, 0.1F);
    vf_tensor weight = vf_selftest_weight(b.t, (int64_t)g.groups * (transposed ? ins : outs),
                                          g.kernel_size * (transposed ? outs : ins), 0.5F);
    vf_tensor bias =
        vf_selftest_between(b.t, 0, 1) ? vf_selftest_weight(b.t, 1, outs * g.groups, 1) : VF_NONE;
    return (transposed ? vf_conv_transpose : vf_conv)(b.g, x, weight, bias, g);
}

vf_tensor vf_conv_case(builder b) {
    return convolution(b, false);
}

vf_tensor vf_conv_transpose_case(builder b) {
    return convolution(b, true);
}

// Wide enough for several slices and patches, and with enough clips for several sets of strips.
vf_tensor vf_residual_conv_case(builder b) {
    int channels = b.small ? 2 : vf_selftest_between(b.t, 257, 270);
    vf_tensor x = signal_of(b, clips_of(b, 1, 1, channels));
    vf_tensor y = vf_conv(
        b.g, vf_leaky_relu(b.g, x, 0.2F), vf_selftest_weight(b.t, channels, 3 * channels, 0.3F),
        vf_selftest_weight(b.t, 1, channels, 1), (vf_geometry){.kernel_size = 3, .padding = 1});
    return vf_add(b.g, x, y);
}

// Clips of one length and round numbers of channels, as a model has them and vendors' routines
// like.
static vf_tensor even_convolution(builder b, int channels, vf_geometry g) {
    vf_tensor x = signal_of(b, vf_even_shape(b.g, (int64_t)g.lanes * (b.small ? 3 : 70), channels));
    vf_tensor weight = vf_selftest_weight(b.t, channels, g.kernel_size * channels / g.groups, 0.3F);
    vf_tensor y = vf_conv(b.g, vf_leaky_relu(b.g, x, 0.1F), weight,
                          vf_selftest_weight(b.t, 1, channels, 1), g);
    return vf_conv_transpose(b.g, y, weight, VF_NONE, g);
}

vf_tensor vf_grouped_conv_case(builder b) {
    vf_geometry g = {.kernel_size = 5, .stride = 1 + size_of(b, 1, 2), .padding = 2, .groups = 2};
    g.lanes = size_of(b, 2, 3);
    return even_convolution(b, b.small ? 2 : 80, g);
}

vf_tensor vf_product_case(builder b) {
    return even_convolution(b, b.small ? 2 : 8 + size_of(b, 1, 90),
                            (vf_geometry){.kernel_size = 1, .groups = 1, .lanes = 1});
}

// A few rows in all, as in a frame of a recurrence, with everything that a layer can absorb.
vf_tensor vf_small_m_case(builder b) {
    int ins = size_of(b, 3, 150), outs = size_of(b, 3, 220);
    int rows = b.extreme == MANY_CLIPS ? 1 : size_of(b, 2, vf_selftest_between(b.t, 0, 1) ? 4 : 22);
    const vf_geometry linear = {.kernel_size = 1};
    vf_tensor x = signal_of(b, vf_even_shape(b.g, rows, ins));
    vf_tensor weight = vf_selftest_weight(b.t, outs, ins, 0.3F),
              bias = vf_selftest_weight(b.t, 1, outs, 1);
    vf_tensor y = vf_conv(b.g, vf_leaky_relu(b.g, x, 0.1F), weight, bias, linear);
    return vf_add(b.g, x, vf_conv_transpose(b.g, y, weight, VF_NONE, linear));
}

static vf_shape of_either_type(builder b, vf_shape shape) {
    return vf_with_type(shape, vf_selftest_between(b.t, 0, 1) ? VF_BF16 : VF_F32);
}

static vf_tensor maybe_input(builder b, vf_shape shape) {
    return vf_selftest_between(b.t, 0, 2) ? vf_selftest_input(b.t, shape) : VF_NONE;
}

static void output_rounded(builder b, vf_node node, vf_shape in, vf_shape weight, vf_shape out) {
    out = of_either_type(b, out);
    node.in[VF_CONV_X] = vf_selftest_input(b.t, of_either_type(b, in));
    node.in[VF_CONV_WEIGHT] = vf_selftest_input(b.t, of_either_type(b, weight));
    node.in[VF_CONV_BIAS] = maybe_input(b, vf_shared_shape(1, out.channels));
    node.in[VF_CONV_GATE] = maybe_input(b, of_either_type(b, out));
    node.in[VF_CONV_ADDEND] = maybe_input(b, out);
    vf_selftest_output(b.t, vf_emit(b.g, node, out));
}

// Each op reads inputs of its own. A sum that lies between two bf16 numbers may round either way,
// and an op after it would spread the difference.
static vf_tensor rounded_ops(builder b, vf_shape wide, int narrows, vf_geometry g) {
    vf_shape weight = vf_shared_shape(narrows, g.kernel_size * wide.channels / g.groups);
    vf_tensor x = vf_selftest_input(b.t, wide);
    vf_shape narrow = vf_shape_of(b.g, vf_conv(b.g, x, vf_fill(b.g, weight, 0), VF_NONE, g));
    vf_conv_settings settings = {g, 1, 1, .rounds = true};
    settings.slope = vf_selftest_between(b.t, 0, 1) ? 0.1F : 1;
    settings.gate_slope = vf_selftest_between(b.t, 0, 1) ? 0.3F : 1;
    output_rounded(b, (vf_node){VF_OP_CONV, .conv = settings}, wide, weight, narrow);
    output_rounded(b, (vf_node){VF_OP_CONV_TRANSPOSE, .conv = settings}, narrow, weight, wide);

    vf_node gradient = {VF_OP_CONV_WGRAD, .out = {vf_batch_sum(b.g, weight)}, .conv = settings};
    gradient.in[0] = vf_selftest_input(b.t, of_either_type(b, wide));
    gradient.in[1] = vf_selftest_input(b.t, of_either_type(b, narrow));
    vf_append(b.g, gradient);
    vf_selftest_output(b.t, gradient.out[0]);

    x = vf_emit(b.g, (vf_node){VF_OP_CAST, .in = {x}}, vf_with_type(wide, VF_BF16));
    vf_selftest_output(b.t, vf_emit(b.g, (vf_node){VF_OP_CAST, .in = {x}}, wide));
    return VF_NONE;
}

// Often in the multiples that a processor's bf16 tiles take.
static int rounded_channels(builder b, int maximum) {
    return vf_selftest_between(b.t, 0, 2) ? 16 * size_of(b, 1, maximum / 16)
                                          : 7 + size_of(b, 1, maximum);
}

vf_tensor vf_rounded_conv_case(builder b) {
    vf_geometry g = {.kernel_size = 1 + size_of(b, 1, 4)};
    g.stride = size_of(b, 2, 3);
    g.dilation = size_of(b, 2, 3);
    g.groups = size_of(b, 1, 2);
    g.lanes = size_of(b, 1, 2);
    g.padding = g.dilation * g.kernel_size / 2;
    int wides = rounded_channels(b, 80) * g.groups, narrows = rounded_channels(b, 80) * g.groups;
    vf_shape wide = vf_selftest_between(b.t, 0, 1)
                        ? vf_even_shape(b.g, (int64_t)g.lanes * size_of(b, 2, 20), wides)
                        : clips_of(b, 1, g.lanes, wides);
    return rounded_ops(b, wide, narrows, g);
}

// Half of them have as few rows as a frame of a recurrence, and then more channels.
vf_tensor vf_rounded_product_case(builder b) {
    bool has_few_channels = vf_selftest_between(b.t, 0, 1) && !b.extreme;
    int maximum = b.extreme ? 40 : has_few_channels ? 600 : 150;
    int wides = rounded_channels(b, maximum), narrows = rounded_channels(b, maximum);
    vf_shape wide =
        has_few_channels ? vf_even_shape(b.g, size_of(b, 2, 3), wides) : clips_of(b, 1, 1, wides);
    return rounded_ops(b, wide, narrows, (vf_geometry){1, 1, 1, 0, 1, 1});
}

static vf_geometry few_channel_geometry(builder b) {
    int taps = size_of(b, 3, 31);
    return (vf_geometry){taps, 1, 1, vf_selftest_between(b.t, taps / 2, taps), 1, 1};
}

// From a channel or two to many, and back.
vf_tensor vf_few_channel_conv_case(builder b) {
    vf_geometry g = few_channel_geometry(b);
    int few = size_of(b, 2, 2), many = b.small ? 3 : 15 + size_of(b, 1, 120);
    vf_tensor x = vf_leaky_relu(b.g, signal_of(b, clips_of(b, 1, 1, few)), 0.1F);
    x = vf_conv(b.g, x, vf_selftest_weight(b.t, many, g.kernel_size * few, 0.3F),
                vf_selftest_weight(b.t, 1, many, 1), g);
    return vf_conv(b.g, x, vf_selftest_weight(b.t, few, g.kernel_size * many, 0.1F),
                   vf_selftest_weight(b.t, 1, few, 1), g);
}

vf_tensor vf_rounded_few_channel_case(builder b) {
    vf_geometry g = few_channel_geometry(b);
    int many = 15 + size_of(b, 1, 60), wides = vf_selftest_between(b.t, 0, 1) ? 2 : many;
    return rounded_ops(b, clips_of(b, 1, 1, wides), 2 + many - wides, g);
}

vf_tensor vf_variable_conv_case(builder b) {
    int ins = size_of(b, 2, 36), outs = size_of(b, 2, 70), taps = 2 * size_of(b, 2, 3) - 1;
    int hop = size_of(b, 2, 9);
    int64_t frames[MAX_CLIPS], rows[MAX_CLIPS];
    for (int clip = 0; clip < b.g->clips; clip++) {
        frames[clip] = size_of(b, 2, clip ? 3 : 40);
        rows[clip] = frames[clip] * hop;
    }
    vf_tensor x = vf_selftest_input(b.t, vf_ragged_shape(b.g, rows, ins));
    vf_tensor kernels = vf_selftest_input(b.t, vf_ragged_shape(b.g, frames, ins * outs * taps));
    vf_tensor biases = vf_selftest_input(b.t, vf_ragged_shape(b.g, frames, outs));
    vf_selftest_output(b.t, vf_variable_conv(b.g, x, kernels, biases));
    return VF_NONE;
}
