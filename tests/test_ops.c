// One table of cases serves two checks: each gradient against finite differences, and each fast
// kernel against the op's reference code.
#include "support/rig.h"

// With `small`, every element of a signal is a weight of its own, and so gets its gradient checked.
typedef struct {
    rig *r;
    vf_graph *g;
    bool small;
} bench;

static int size_of(bench b, int small, int large) {
    return rig_between(b.r, 1, b.small ? small : large);
}

static vf_shape clips_of(bench b, int shortest, int multiple, int channels) {
    int64_t lengths[8];
    for (int clip = 0; clip < b.g->clips; clip++)
        lengths[clip] = (int64_t)(shortest - 1 + size_of(b, 4, 330 / multiple)) * multiple;
    return vf_ragged_shape(b.g, lengths, channels);
}

static vf_tensor signal_of(bench b, vf_shape shape) {
    vf_shape picks = shape;
    picks.channels = b.small ? (int)shape.rows : 1;
    vf_tensor input = rig_input(b.r, picks);
    float *rows = (float *)b.r->inputs[b.g->inputs.count - 1];
    for (int64_t i = 0; b.small && i < vf_elements(picks); i++)
        rows[i] = (float)(i / shape.rows == i % shape.rows);
    // One product an element is exact, so both back ends see the same signs in the signal.
    return vf_conv(b.g, input, rig_weight(b.r, shape.channels, picks.channels, 1), VF_NONE,
                   (vf_geometry){.taps = 1});
}

static vf_tensor any_signal(bench b) {
    return signal_of(b, clips_of(b, 1, 1, size_of(b, 3, 150)));
}

static vf_tensor convolution(bench b, bool transposed) {
    vf_geometry g = {.taps = size_of(b, 4, 9),
                     .stride = size_of(b, 3, 4),
                     .dilation = size_of(b, 2, 5),
                     .groups = size_of(b, 2, 3),
                     .lanes = size_of(b, 2, 3)};
    int span = g.dilation * (g.taps - 1) + 1, most = 150 / g.groups / g.groups;
    g.padding = rig_between(b.r, 0, transposed ? (span - 1) / 2 : span);
    int ins = size_of(b, 2, rig_between(b.r, 0, 2) ? 20 : most),
        outs = size_of(b, 2, rig_between(b.r, 0, 2) ? 20 : 2 * most);
    int shortest = transposed ? 1 : (int)vf_max(1, span - 2 * g.padding);
    vf_tensor x = signal_of(b, clips_of(b, shortest, g.lanes, ins * g.groups));
    if (rig_between(b.r, 0, 1))
        x = vf_leaky(b.g, x, 0.1F);
    vf_tensor kernel = rig_weight(b.r, (int64_t)g.groups * (transposed ? ins : outs),
                                  g.taps * (transposed ? outs : ins), 0.5F);
    vf_tensor bias = rig_between(b.r, 0, 1) ? rig_weight(b.r, 1, outs * g.groups, 1) : VF_NONE;
    return (transposed ? vf_deconv : vf_conv)(b.g, x, kernel, bias, g);
}

static vf_tensor conv(bench b) {
    return convolution(b, false);
}

static vf_tensor deconv(bench b) {
    return convolution(b, true);
}

// Wide enough for several slices and patches, and with enough clips for several sets of strips.
static vf_tensor residual_conv(bench b) {
    int channels = b.small ? 2 : rig_between(b.r, 257, 270);
    vf_tensor x = signal_of(b, clips_of(b, 1, 1, channels));
    vf_tensor y =
        vf_conv(b.g, vf_leaky(b.g, x, 0.2F), rig_weight(b.r, channels, 3 * channels, 0.3F),
                rig_weight(b.r, 1, channels, 1), (vf_geometry){.taps = 3, .padding = 1});
    vf_tensor sum = vf_add(b.g, x, y);
    CHECK(vf_producer_of(b.g, sum)->in[VF_CONV_ADDEND] == x);
    return sum;
}

static vf_tensor pointwise(bench b) {
    vf_tensor x = any_signal(b);
    vf_tensor curved = vf_tanh(b.g, vf_scale(b.g, x, b.small ? 1.5F : 25));
    return vf_add(b.g, vf_add(b.g, curved, vf_leaky(b.g, x, 0.3F)), vf_log_above(b.g, x, 1e-3F));
}

static vf_tensor frames(bench b) {
    int width = size_of(b, 6, 70), reflected = rig_between(b.r, 0, width / 2);
    return vf_frames(b.g, signal_of(b, clips_of(b, width, 1, 1)), width, size_of(b, 3, 20),
                     reflected);
}

static vf_tensor reflection(bench b) {
    int multiple = size_of(b, 5, 11);
    return vf_reflect_to_multiple(b.g, signal_of(b, clips_of(b, multiple, 1, 1)), multiple);
}

static vf_tensor magnitude(bench b) {
    return vf_magnitude(b.g, signal_of(b, clips_of(b, 1, 1, 2 * size_of(b, 3, 70))), 1e-2F);
}

static vf_tensor absolute_error(bench b) {
    vf_tensor x = any_signal(b), loss = vf_batch_sum(b.g, vf_shared_shape(1, 1));
    // Scaled, so that no difference lies near the kink at zero.
    vf_tensor other = vf_scale(b.g, signal_of(b, vf_shape_of(b.g, x)), 0.05F);
    vf_add_mean_absolute_error(b.g, loss, 2, vf_leaky(b.g, x, 0.7F), vf_leaky(b.g, other, 0.7F));
    vf_add_mean_absolute_error(b.g, loss, 1, other, x);
    vf_add_mean_absolute_error(b.g, loss, 1, x, x);
    return loss;
}

static vf_tensor through(bench b, vf_tensor kernel) {
    vf_tensor x = rig_input(b.r, vf_even_shape(b.g, 3, vf_shape_of(b.g, kernel).channels));
    return vf_conv(b.g, x, kernel, VF_NONE, (vf_geometry){.taps = 1});
}

static vf_tensor weight_norm(bench b) {
    int rows = size_of(b, 4, 90);
    vf_tensor v = rig_weight(b.r, rows, 1 + size_of(b, 5, 700), 1);
    return through(b, vf_weight_norm(b.g, v, rig_weight(b.r, rows, 1, 1)));
}

// The gradient holds u and v constant, so finite differences must too.
static vf_tensor spectral_norm(bench b) {
    int rows = 1 + size_of(b, 3, 90), width = size_of(b, 5, 1100);
    vf_tensor matrix = rig_weight(b.r, rows, width, 1);
    int u = rig_slot(b.r, VF_BUFFER, 1, rows, 1), v = rig_slot(b.r, VF_BUFFER, 1, width, 1);
    if (!b.small)
        return through(b, vf_add(b.g, vf_spectral_norm(b.g, matrix, u, v),
                                 vf_spectral_norm(b.g, matrix, u, v)));
    for (int i = 0; i < rows * width; i++) // keeps sigma well away from zero
        b.r->slots[0][i] =
            copysignf(b.r->slots[0][i], b.r->slots[u][i / width] * b.r->slots[v][i % width]);
    vf_node node = {VF_OP_SPECTRAL_NORM, .in = {matrix, vf_read(b.g, u), vf_read(b.g, v)}};
    return through(b, vf_emit(b.g, node, vf_shape_of(b.g, matrix)));
}

static const struct {
    const char *name;
    vf_tensor (*build)(bench b);
    int trials;
} cases[] = {
    {"conv", conv, 40},
    {"deconv", deconv, 40},
    {"residual conv", residual_conv, 1},
    {"pointwise", pointwise, 4},
    {"frames", frames, 12},
    {"reflection", reflection, 6},
    {"magnitude", magnitude, 4},
    {"absolute error", absolute_error, 4},
    {"weight norm", weight_norm, 4},
    {"spectral norm", spectral_norm, 4},
};

// Output 0 is the loss, 1 what it is the mean square of, and the weights' gradients follow.
static rig *build_case(int index, int trial, bool small) {
    rig *r = rig_begin(1000 * (uint64_t)index + (uint64_t)trial, small ? 2 : 1 + (trial + 3) % 5);
    vf_graph *g = &r->graph;
    vf_tensor y = cases[index].build((bench){r, g, small}), loss = y;
    CHECK_OK(y, r->error);
    if (vf_shape_of(g, y).clips) {
        y = vf_add(g, y, rig_input(r, vf_shape_of(g, y)));
        loss = vf_batch_sum(g, vf_shared_shape(1, 1));
        vf_add_mean_squared_error(g, loss, 3, y, 0.25F);
    }
    rig_output(r, loss);
    rig_output(r, y);
    rig_output_gradients(r, loss);
    return r;
}

// In double precision, where the graph's float would drown small differences.
static double loss_of(rig *r) {
    results run = rig_run_unplanned(r);
    vf_shape shape = r->graph.outputs.items[1].shape;
    double sum = 0;
    for (int64_t i = 0; i < vf_elements(shape); i++)
        sum += pow(run.outputs[1][i] - 0.25, 2);
    double loss = shape.clips ? 3 * sum / (double)vf_elements(shape) : run.outputs[0][0];
    CHECK_NEAR(run.outputs[0][0], loss, 1e-6 * loss);
    return loss;
}

static void check_differences(rig *r, const char *name, int slot, const float *gradient) {
    const float step = 0x1p-9F;
    int64_t count = vf_elements(r->store.slots.items[slot].shape);
    for (int64_t i = 0; i < count; i += 1 + count / 24) {
        float *weight = &r->slots[slot][i], original = *weight;
        *weight = original + step;
        double above = loss_of(r);
        *weight = original - step;
        double slope = (above - loss_of(r)) / (2 * step);
        *weight = original;
        if (!(fabs(slope - gradient[i]) <= 2e-3 * fabs(slope) + 3e-4))
            FAIL("%s, slot %d, element %ld: the gradient is %g but the slope %g", name, slot,
                 (long)i, gradient[i], slope);
    }
}

static void note_ops(const rig *r, bool *seen) {
    for (int n = 0; n < r->graph.nodes.count; n++)
        seen[r->graph.nodes.items[n].op] = true;
}

TEST(every_gradient_matches_finite_differences) {
    bool seen[VF_OP_COUNT] = {0};
    for (int c = 0; c < VF_COUNT(cases); c++)
        for (int trial = 0; trial < cases[c].trials; trial++) {
            rig *r = build_case(c, trial, true);
            rig_end(r);
            results run = rig_run_unplanned(r);
            for (int slot = 0, port = 2; slot < r->slots_used; slot++)
                if (r->store.slots.items[slot].role == VF_WEIGHT)
                    check_differences(r, cases[c].name, slot, run.outputs[port++]);
            note_ops(r, seen);
            rig_free(r);
        }
    for (vf_op op = 0; op < VF_OP_COUNT; op++)
        if (vf_op_info_of(op)->gradient && !seen[op])
            FAIL("no case checks the gradient of %s", vf_op_info_of(op)->name);
}

static results run_fast(rig *r, int threads) {
    vf_arena arena;
    vf_plan plan;
    rig_open_arena(r, &arena, (vf_cpu_options){.threads = threads});
    CHECK_OK(vf_plan_least(&plan, &r->graph, arena.space, &r->error) &&
                 vf_plan_improve(&plan, &r->graph, arena.space, VF_GIB, &r->error),
             r->error);
    results run = rig_run(r, &arena, &plan);
    vf_plan_free(&plan);
    vf_arena_close(&arena);
    return run;
}

TEST(every_fast_kernel_matches_its_reference_on_awkward_sizes) {
    bool seen[VF_OP_COUNT] = {0};
    for (int c = 0; c < VF_COUNT(cases); c++)
        for (int trial = 0; trial < cases[c].trials; trial++) {
            rig *r = build_case(c, trial, false);
            rig_update(r, 0, rig_input(r, r->store.slots.items[0].shape));
            rig_end(r);
            results want = rig_run_unplanned(r), got = run_fast(r, 1 + trial % 3);
            rig_compare(r, &got, &want, 5e-5);
            results again = run_fast(r, 1 + trial % 3);
            rig_compare(r, &again, &got, 0);
            note_ops(r, seen);
            rig_free(r);
        }
    for (vf_op op = 0; op < VF_OP_COUNT; op++)
        if (!seen[op])
            FAIL("no case runs %s", vf_op_info_of(op)->name);
}

TEST(tanh_and_log_are_right_to_a_few_bits_over_their_whole_range) {
    enum { COUNT = 4001 };
    rig *r = rig_begin(0, 1);
    vf_tensor x = rig_input(r, vf_even_shape(&r->graph, COUNT, 1));
    float *values = (float *)r->inputs[0];
    for (int i = 0; i < COUNT; i++)
        values[i] = (i % 2 ? -1.0F : 1.0F) * powf(10, (float)(i - 2000) / 100);
    values[0] = NAN;
    rig_output(r, vf_tanh(&r->graph, x));
    rig_output(r, vf_log_above(&r->graph, x, 1e-30F));
    rig_end(r);
    results got = run_fast(r, 1);
    CHECK(isnan(got.outputs[0][0]) && isnan(got.outputs[1][0]));
    for (int i = 1; i < COUNT; i++) {
        double curve = tanh((double)values[i]), logarithm = log((double)fmaxf(values[i], 1e-30F));
        CHECK_NEAR(got.outputs[0][i], curve, 4e-7 * fabs(curve));
        CHECK_NEAR(got.outputs[1][i], logarithm, 4e-7 * fabs(logarithm));
    }
    rig_free(r);
}

TEST(the_first_shape_error_sticks_and_names_its_op) {
    rig *r = rig_begin(0, 2);
    vf_tensor x = rig_input(r, vf_even_shape(&r->graph, 5, 3));
    vf_tensor y = vf_conv(&r->graph, x, rig_weight(r, 4, 2, 1), VF_NONE, (vf_geometry){.taps = 1});
    CHECK(y == VF_NONE && vf_tanh(&r->graph, vf_frames(&r->graph, y, 4, 2, 1)) == VF_NONE);
    CHECK(!vf_graph_end(&r->graph));
    CHECK_HAS(r->error.message, "conv: the kernel is for another number of channels");
    rig_free(r);
}

TEST(an_op_refuses_a_type_that_it_cannot_compute) {
    rig *r = rig_begin(0, 1);
    vf_shape shape = vf_even_shape(&r->graph, 5, 3);
    shape.type = VF_BF16;
    CHECK(vf_shape_bytes(shape) == 30 && vf_tanh(&r->graph, rig_input(r, shape)) == VF_NONE);
    CHECK_HAS(r->error.message, "only float32");
    rig_free(r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LIST(every_gradient_matches_finite_differences),
        LIST(every_fast_kernel_matches_its_reference_on_awkward_sizes),
        LIST(tanh_and_log_are_right_to_a_few_bits_over_their_whole_range),
        LIST(the_first_shape_error_sticks_and_names_its_op),
        LIST(an_op_refuses_a_type_that_it_cannot_compute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
