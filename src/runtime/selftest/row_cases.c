// Cases for the ops on elements, rows and weights.
#include "runtime/selftest/builder.h"

vf_tensor vf_pointwise_case(builder b) {
    vf_tensor x = any_signal(b);
    vf_tensor curved = vf_tanh(b.g, vf_scale(b.g, x, b.small ? 1.5F : 25));
    vf_tensor mean = vf_scale(b.g, vf_add(b.g, curved, vf_leaky_relu(b.g, x, 0.3F)), 0.5F);
    vf_tensor bent =
        vf_add(b.g, vf_exp(b.g, x), vf_sigmoid(b.g, vf_scale(b.g, x, b.small ? 2 : 25)));
    return vf_add(b.g, vf_add(b.g, mean, bent), vf_log_clamped(b.g, x, 1e-3F));
}

vf_tensor vf_windows_case(builder b) {
    int channels = 2 * size_of(b, 2, 70), first = vf_selftest_between(b.t, 0, channels - 1);
    vf_tensor x = signal_of(b, clips_of(b, 1, 1, channels));
    x = vf_reshape(b.g, vf_tanh(b.g, vf_reshape(b.g, x, channels / 2)), channels);
    x = vf_concat_channels(b.g, vf_channels_of(b.g, x, first, channels - first), x);
    vf_tensor weight = vf_selftest_weight(b.t, 5, vf_shape_of(b.g, x).channels, 1);
    weight = vf_concat_rows(b.g, vf_rows_of(b.g, weight, 1, size_of(b, 4, 4)), weight);
    vf_tensor y = vf_linear(b.g, x, weight, VF_NONE);
    return vf_add(b.g, y, vf_detach(b.g, vf_selftest_input(b.t, vf_shape_of(b.g, y))));
}

// Some name no row.
static vf_tensor indices(builder b, vf_shape shape, int rows) {
    vf_tensor index = vf_selftest_input(b.t, shape);
    for (int64_t i = 0; index && i < shape.rows; i++)
        b.t->inputs[b.g->inputs.count - 1][i] = (float)vf_selftest_between(b.t, -1, rows);
    return index;
}

vf_tensor vf_gathering_case(builder b) {
    int channels = size_of(b, 3, 150), rows = size_of(b, 3, 60);
    vf_tensor table = vf_selftest_weight(b.t, 4, channels, 1);
    table = vf_gather(b.g, table, indices(b, vf_shared_shape(rows, 1), 4));
    vf_tensor embedded = vf_gather(b.g, table, indices(b, clips_of(b, 1, 1, 1), rows));
    vf_tensor y = vf_gather(b.g, embedded, indices(b, clips_of(b, 1, 1, 1), b.small ? 1 : 99));
    vf_shape shape = vf_shape_of(b.g, y);
    y = vf_add(b.g, y, vf_repeat(b.g, signal_of(b, vf_even_shape(b.g, 1, channels)), shape));
    return vf_add(b.g, y, vf_repeat(b.g, vf_selftest_weight(b.t, 1, channels, 1), shape));
}

// Through sums over the batch and back to its clips, as batch statistics go.
vf_tensor vf_sums_case(builder b) {
    vf_tensor x = any_signal(b);
    vf_shape shape = vf_shape_of(b.g, x);
    vf_tensor sum = vf_batch_sum(b.g, vf_shared_shape(1, shape.channels));
    vf_add_rows(b.g, sum, x, VF_NONE);
    vf_add_rows(b.g, sum, x, x);
    float share = 1 / (float)vf_elements(shape);
    return vf_multiply(b.g, vf_scale(b.g, vf_sum_elements(b.g, vf_exp(b.g, x)), share),
                       vf_scale(b.g, vf_sum_elements(b.g, sum), share));
}

vf_tensor vf_layer_norm_case(builder b) {
    int channels = 2 + size_of(b, 3, 300);
    vf_tensor x = signal_of(b, clips_of(b, 1, 1, channels));
    vf_tensor gain = vf_selftest_weight(b.t, 1, channels, 1);
    vf_tensor y = vf_affine(b.g, vf_plain_layer_norm(b.g, vf_add_scalar(b.g, x, 1), 0.1F), gain,
                            vf_selftest_weight(b.t, 1, channels, 1));
    return vf_affine(b.g, y, x, vf_tanh(b.g, x));
}

vf_tensor vf_gate_case(builder b) {
    vf_tensor x = signal_of(b, clips_of(b, 1, 1, 2 * size_of(b, 3, 150)));
    x = vf_dropout(b.g, vf_scale(b.g, x, b.small ? 1 : 8),
                   0.3F * (float)vf_selftest_between(b.t, 0, 2));
    return vf_dropout(b.g, vf_gate(b.g, x), 0.1F);
}

// An even permutation, to make it pivot, and enough of it to keep the determinant positive.
vf_tensor vf_inverse_case(builder b) {
    int size = 1 + 2 * size_of(b, 1, 20);
    vf_tensor matrix = vf_selftest_weight(b.t, size, size, 1 / (float)size);
    for (int row = 0; matrix && row < size; row++)
        b.t->param_values[0][row * size + (row + 1) % size] += 1.5F;
    vf_inverse found = vf_invert(b.g, matrix);
    vf_tensor y = vf_selftest_input(b.t, vf_even_shape(b.g, 3, 1));
    y = vf_multiply(b.g, y, found.log_determinant);
    return b.small ? y : vf_concat_channels(b.g, y, through(b, found.transposed));
}

vf_tensor vf_unfold_case(builder b) {
    int width = size_of(b, 6, 70), reflected = vf_selftest_between(b.t, 0, width / 2);
    return vf_unfold(b.g, signal_of(b, clips_of(b, width, 1, 1)), width, size_of(b, 3, 20),
                     reflected);
}

vf_tensor vf_reflection_case(builder b) {
    int multiple = size_of(b, 5, 11);
    return vf_reflect_to_multiple(b.g, signal_of(b, clips_of(b, multiple, 1, 1)), multiple);
}

vf_tensor vf_magnitude_case(builder b) {
    return vf_magnitude(b.g, signal_of(b, clips_of(b, 1, 1, 2 * size_of(b, 3, 70))), 1e-2F);
}

vf_tensor vf_absolute_error_case(builder b) {
    vf_tensor x = any_signal(b), loss = vf_batch_sum(b.g, vf_shared_shape(1, 1));
    // Scaled, so that no difference lies near the kink at zero.
    vf_tensor other = vf_scale(b.g, signal_of(b, vf_shape_of(b.g, x)), 0.05F);
    vf_add_l1_loss(b.g, loss, 2, vf_leaky_relu(b.g, x, 0.7F), vf_leaky_relu(b.g, other, 0.7F));
    vf_add_l1_loss(b.g, loss, 1, other, x);
    vf_add_l1_loss(b.g, loss, 1, x, x);
    return loss;
}

vf_tensor vf_weight_norm_case(builder b) {
    int rows = size_of(b, 4, 90);
    vf_tensor v = vf_selftest_weight(b.t, rows, 1 + size_of(b, 5, 700), 1);
    return through(b, vf_weight_norm(b.g, v, vf_selftest_weight(b.t, rows, 1, 1)));
}

// The gradient holds u and v constant, so finite differences must too.
vf_tensor vf_spectral_norm_case(builder b) {
    int rows = 1 + size_of(b, 3, 90), width = size_of(b, 5, 1100);
    vf_tensor matrix = vf_selftest_weight(b.t, rows, width, 1);
    int u = vf_selftest_param(b.t, VF_BUFFER, 1, rows, 1),
        v = vf_selftest_param(b.t, VF_BUFFER, 1, width, 1);
    if (!b.small)
        return through(b, vf_add(b.g, vf_spectral_norm(b.g, matrix, u, v),
                                 vf_spectral_norm(b.g, matrix, u, v)));
    for (int i = 0; vf_graph_ok(b.g) && i < rows * width; i++) // keeps sigma well away from zero
        b.t->param_values[0][i] =
            copysignf(b.t->param_values[0][i],
                      b.t->param_values[u][i / width] * b.t->param_values[v][i % width]);
    vf_node node = {VF_OP_SPECTRAL_NORM, .in = {matrix, vf_read(b.g, u), vf_read(b.g, v)}};
    return through(b, vf_emit(b.g, node, vf_shape_of(b.g, matrix)));
}

// The angles reach thousands, as those of position encodings do.
vf_tensor vf_curves_case(builder b) {
    vf_tensor x = any_signal(b), steep = vf_scale(b.g, x, b.small ? 2 : 25);
    vf_tensor y = vf_scale(b.g, vf_softplus(b.g, steep), 0.1F);
    y = vf_add(b.g, y, vf_softsign(b.g, steep));
    y = vf_add(b.g, y, vf_gelu(b.g, vf_scale(b.g, x, b.small ? 2 : 7)));
    y = vf_add(b.g, y, vf_exact_gelu(b.g, vf_scale(b.g, x, b.small ? 2 : 7)));
    y = vf_add(b.g, y, vf_silu(b.g, vf_scale(b.g, x, b.small ? 2 : 7)));
    vf_tensor angles = vf_scale(b.g, vf_arange(b.g, vf_shape_of(b.g, x)), 17);
    y = vf_concat_channels(b.g, y, vf_sine(b.g, angles));
    x = signal_of(b, vf_shape_of(b.g, x));
    return vf_concat_channels(b.g, y, vf_sine(b.g, vf_scale(b.g, x, b.small ? 3 : 3000)));
}

vf_tensor vf_group_norm_case(builder b) {
    int groups = size_of(b, 3, 8), width = 1 + size_of(b, 2, 20);
    vf_tensor x = signal_of(b, clips_of(b, 1, 1, groups * width));
    return vf_plain_group_norm(b.g, vf_add_scalar(b.g, x, 1), groups, 0.1F);
}

// The floor is near the rows' usual size, so that some are above it and some below.
vf_tensor vf_rms_norm_case(builder b) {
    vf_tensor x = vf_selftest_input(b.t, clips_of(b, 1, 1, size_of(b, 3, 600)));
    vf_selftest_output(b.t, vf_plain_rms_norm(b.g, x, 0.577F));
    return VF_NONE;
}

// The logits reach past where exp overflows, and the scores are few, so that many are equal.
vf_tensor vf_classes_case(builder b) {
    int classes = 1 + size_of(b, 4, 700);
    vf_shape shape = clips_of(b, 1, 1, classes);
    vf_tensor logits = vf_scale(b.g, signal_of(b, shape), b.small ? 2 : 6);
    logits = vf_add_scalar(b.g, logits, b.small ? 0 : 90);
    vf_tensor losses =
        vf_cross_entropy(b.g, logits, indices(b, vf_with_channels(shape, 1), classes));
    vf_tensor scores = vf_selftest_input(b.t, shape);
    for (int64_t i = 0; scores && i < vf_elements(shape); i++)
        b.t->inputs[b.g->inputs.count - 1][i] =
            (float)vf_selftest_between(b.t, -1 - classes / 3, -1);
    return vf_add(b.g, losses, vf_scale(b.g, vf_row_argmax(b.g, scores), 0.1F));
}

// The numbers reach into the tails. The inverse takes plain inputs, since it passes no gradient.
vf_tensor vf_spline_case(builder b) {
    vf_shape shape = clips_of(b, 1, 1, 1), knots = vf_with_channels(shape, VF_SPLINE_CHANNELS);
    vf_tensor x = vf_scale(b.g, signal_of(b, shape), b.small ? 0.1F : VF_SPLINE_BOUND + 1);
    if (b.small) { // near the middles of bins, since the slope has a kink at each knot
        vf_tensor middles = vf_scale(b.g, vf_arange(b.g, shape), 3);
        x = vf_add(b.g, x, vf_add_scalar(b.g, middles, (float)size_of(b, 2, 2) - 6.5F));
    }
    vf_tensor mapped = vf_spline(b.g, x, signal_of(b, knots), b.small ? 0.1F : 0.5F);
    vf_tensor y = vf_scale(b.g, vf_selftest_input(b.t, shape), VF_SPLINE_BOUND + 1);
    y = vf_inverse_spline(b.g, y, vf_selftest_input(b.t, knots), 0.5F);
    return vf_concat_channels(b.g, mapped, y);
}

// Every case ends with an update of its first weight. This one's rows have a part of a second
// block.
vf_tensor vf_quantized_update_case(builder b) {
    b.t->params.numerics.quantized_moments = true;
    int rows = size_of(b, 2, 9);
    return through(
        b, vf_selftest_weight(b.t, rows, (b.small ? 0 : VF_BLOCK_CODES) + size_of(b, 3, 200), 1));
}
