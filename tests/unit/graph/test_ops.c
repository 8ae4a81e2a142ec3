// Each op case serves two checks: its gradients against finite differences, and the fast kernels
// against the reference code. VOICEFIT_DEVICE chooses whose kernels.
#include "backend/device.h"
#include "optim/adamw.h"
#include "runtime/selftest/cases.h"
#include "support/selftests.h"

#include <float.h>

// In double precision, where the graph's float would drown small differences.
static double loss_of(vf_selftest *r) {
    vf_selftest_results run = run_unplanned(r);
    vf_shape shape = r->graph.outputs.items[1].shape;
    double sum = 0;
    for (int64_t i = 0; i < vf_elements(shape); i++)
        sum += pow(run.outputs[1][i] - 0.25, 2);
    double loss = shape.clips ? 3 * sum / (double)vf_elements(shape) : run.outputs[0][0];
    CHECK_NEAR(run.outputs[0][0], loss, 1e-6 * loss);
    return loss;
}

static void check_differences(vf_selftest *r, const char *name, int param, const float *gradient) {
    const float step = 0x1p-9F;
    int64_t count = vf_elements(r->params.items[param].shape);
    for (int64_t i = 0; i < count; i += 1 + count / 24) {
        float *weight = &r->param_values[param][i], original = *weight;
        *weight = original + step;
        double above = loss_of(r);
        *weight = original - step;
        double slope = (above - loss_of(r)) / (2 * step);
        *weight = original;
        if (!(fabs(slope - gradient[i]) <= 2e-3 * fabs(slope) + 3e-4))
            FAIL("%s, parameter %d, element %ld: the gradient is %g but the slope %g", name, param,
                 (long)i, gradient[i], slope);
    }
}

static void note_ops(const vf_selftest *r, bool *seen) {
    for (int n = 0; n < r->graph.nodes.count; n++)
        seen[r->graph.nodes.items[n].op] = true;
}

TEST(every_gradient_matches_finite_differences) {
    bool seen[VF_OP_COUNT] = {0};
    for (int c = 0; c < VF_CASE_COUNT; c++)
        for (int variant = 0; variant < vf_case_variants(c); variant++) {
            vf_selftest *r = vf_case_build(c, variant, true);
            vf_selftest_results run = run_unplanned(r);
            for (int param = 0, port = 2; param < r->params_used; param++)
                if (r->params.items[param].role == VF_WEIGHT)
                    check_differences(r, vf_case_name(c), param, run.outputs[port++]);
            note_ops(r, seen);
            vf_selftest_free(r);
        }
    for (vf_op op = 0; op < VF_OP_COUNT; op++)
        if (vf_op_info_of(op)->gradient && !seen[op])
            FAIL("no case checks the gradient of %s", vf_op_name(op));
}

static vf_device device;

static vf_selftest_results run_fast(vf_selftest *r, int threads) {
    vf_selftest_results run;
    CHECK_OK(vf_device_connect(&device, &r->error) &&
                 vf_selftest_run_on(r, vf_device_backend(&device, threads, &r->error), &run),
             r->error);
    return run;
}

static bool (*run_held_back)(vf_backend *backend, const vf_call *call, vf_error *error);

static bool run_at_once(vf_backend *backend, const vf_call *call, vf_error *error) {
    return run_held_back(backend, call, error) &&
           (!backend->flush || backend->flush(backend, error));
}

// With no two calls in one launch.
static vf_selftest_results run_unfused(vf_selftest *r, int threads) {
    vf_backend *backend = vf_device_backend(&device, threads, &r->error);
    CHECK_OK(backend, r->error);
    run_held_back = backend->run;
    backend->run = run_at_once;
    vf_selftest_results run;
    CHECK_OK(vf_selftest_run_on(r, backend, &run), r->error);
    return run;
}

TEST(every_fast_kernel_matches_its_reference_on_awkward_sizes) {
    bool seen[VF_OP_COUNT] = {0};
    for (int c = 0; c < VF_CASE_COUNT; c++)
        for (int variant = 0; variant < vf_case_variants(c); variant++) {
            vf_selftest *r = vf_case_build(c, variant, false);
            vf_selftest_results want = run_unplanned(r), got = run_fast(r, 1 + variant % 3);
            check_results(r, &got, &want, VF_CASE_TOLERANCE);
            vf_selftest_results again = run_unfused(r, 1 + variant % 3);
            check_results(r, &again, &got, 0);
            note_ops(r, seen);
            vf_selftest_free(r);
        }
    for (vf_op op = 0; op < VF_OP_COUNT; op++)
        if (!seen[op] && !vf_is_host_op(op))
            FAIL("no case runs %s", vf_op_name(op));
}

// The settings that choose between the paths of a kernel.
TEST(the_cases_use_every_function_form_and_kind_of_clipping) {
    enum { UNCLIPPED, CLIPPED, SPARED };
    unsigned functions = 0, forms = 0, addends = 0, clippings = 0, decays = 0;
    for (int c = 0; c < VF_CASE_COUNT; c++)
        for (int variant = 0; variant < 2; variant++) {
            vf_selftest *r = vf_case_build(c, variant, false);
            const float *hyper = r->inputs[r->graph.inputs.count - 1];
            for (int n = 0; n < r->graph.nodes.count; n++) {
                const vf_node *node = &r->graph.nodes.items[n];
                if (node->op == VF_OP_UNARY)
                    functions |= 1U << node->unary.function;
                if (node->op == VF_OP_BMM) {
                    forms |= 1U << node->form;
                    addends |= 1U << (node->in[2] != VF_NONE);
                }
                if (node->op == VF_OP_ADAMW) {
                    int effect = vf_clipping_of(&node->adam, hyper) < 1 ? CLIPPED : SPARED;
                    clippings |= 1U << (node->adam.max_norm > 0 ? effect : UNCLIPPED);
                    decays |= 1U << (node->adam.coupled_decay > 0);
                }
            }
            vf_selftest_free(r);
        }
    CHECK(functions == (2U << VF_SILU) - 1 && forms == (2U << VF_A_B_TRANSPOSED) - 1);
    CHECK(clippings == (2U << SPARED) - 1 && addends == 3 && decays == 3);
}

TEST(tanh_log_exp_sigmoid_and_softplus_are_right_to_a_few_bits_over_their_whole_range) {
    enum { COUNT = 4001 };
    vf_selftest *r = vf_selftest_begin(0, 1);
    vf_tensor x = vf_selftest_input(r, vf_even_shape(&r->graph, COUNT, 1));
    float *values = r->inputs[0];
    for (int i = 0; i < COUNT; i++)
        values[i] = (i % 2 ? -1.0F : 1.0F) * powf(10, (float)(i - 2000) / 100);
    values[0] = NAN;
    vf_selftest_output(r, vf_tanh(&r->graph, x));
    vf_selftest_output(r, vf_log_clamped(&r->graph, x, 1e-30F));
    vf_selftest_output(r, vf_exp(&r->graph, x));
    vf_selftest_output(r, vf_sigmoid(&r->graph, x));
    vf_selftest_output(r, vf_softplus(&r->graph, x));
    end_graph(r);
    vf_selftest_results got = run_fast(r, 1);
    for (int port = 0; port < r->graph.outputs.count; port++)
        CHECK(isnan(got.outputs[port][0]));
    for (int i = 1; i < COUNT; i++) {
        double curve = tanh((double)values[i]), logarithm = log((double)fmaxf(values[i], 1e-30F));
        CHECK_NEAR(got.outputs[0][i], curve, 4e-7 * fabs(curve));
        CHECK_NEAR(got.outputs[1][i], logarithm, 4e-7 * fabs(logarithm));
        // Near the subnormal numbers, a kernel may stop short or go to zero.
        double power = exp((double)values[i]), opening = 1 / (1 + 1 / power);
        if (power > FLT_MAX)
            CHECK(got.outputs[2][i] == INFINITY);
        else
            CHECK_NEAR(got.outputs[2][i], power, power < 2 * FLT_MIN ? 2 * FLT_MIN : 4e-7 * power);
        CHECK_NEAR(got.outputs[3][i], opening,
                   opening < 2 * FLT_MIN ? 2 * FLT_MIN : 4e-7 * opening);
        double soft = fmax(values[i], 0) + log1p(exp(-fabs((double)values[i])));
        CHECK_NEAR(got.outputs[4][i], soft, soft < 2 * FLT_MIN ? 2 * FLT_MIN : 4e-7 * soft);
    }
    vf_selftest_free(r);
}

// So that a spilled gradient or weight need not come back in between.
TEST(a_gradient_is_checked_as_soon_as_it_is_whole_and_updates_follow_the_forward_pass) {
    vf_error error = {0};
    vf_params params = {.error = &error};
    for (int param = 0; param < 3; param++)
        vf_params_add(&params, (vf_param){.role = VF_WEIGHT, .shape = vf_shared_shape(2, 2)}, "%d",
                      param);
    vf_adamw_declare(&params, false);
    vf_graph g;
    CHECK_OK(vf_graph_begin(&g, &params, 1, &error), error);
    vf_optimizer adam = vf_optimizer_begin(&g, (vf_adam_settings){0.9, 0.99, 1e-8});
    vf_tensor x = vf_input(&g, "x", vf_even_shape(&g, 3, 2), (vf_axes){0});
    for (const char *param = "1020"; *param; param++)
        x = vf_linear(&g, x, vf_read(&g, *param - '0'), VF_NONE);
    vf_tensor loss = vf_batch_sum(&g, vf_shared_shape(1, 1));
    vf_add_mse_to_constant(&g, loss, 1, x, 0);
    vf_autograd autograd = vf_autograd_for(&g, (vf_param_range){0, 3});
    vf_backward_and_step(&adam, &autograd, loss);
    vf_optimizer_end(&adam);
    CHECK_OK(vf_graph_end(&g), error);
    const char *order = "";
    for (const vf_node *node = g.nodes.items; node < g.nodes.items + g.nodes.count; node++)
        if (node->op == VF_OP_CONV_WGRAD)
            order = format("%sterm ", order);
        else if (node->op == VF_OP_CHECK_FINITE)
            order = format("%svet%g ", order, node->check_finite.mark - 1);
        else if (node->op == VF_OP_ADAMW)
            order = format("%supdate%d ", order, vf_info_of(&g, node->out[0])->param);
    assert_string_equal(order, "term term vet2 term vet0 term vet1 update1 update0 update2 ");
    vf_graph_free(&g);
    vf_params_free(&params);
}

TEST(the_first_shape_error_sticks_and_names_its_op) {
    vf_selftest *r = vf_selftest_begin(0, 2);
    vf_tensor x = vf_selftest_input(r, vf_even_shape(&r->graph, 5, 3));
    vf_tensor y = vf_conv(&r->graph, x, vf_selftest_weight(r, 4, 2, 1), VF_NONE,
                          (vf_geometry){.kernel_size = 1});
    CHECK(y == VF_NONE && vf_tanh(&r->graph, vf_unfold(&r->graph, y, 4, 2, 1)) == VF_NONE);
    CHECK(!vf_graph_end(&r->graph));
    CHECK_HAS(r->error.message, "conv: the weight is for another number of channels");
    vf_selftest_free(r);
}

TEST(an_op_refuses_a_type_that_it_cannot_compute) {
    vf_selftest *r = vf_selftest_begin(0, 1);
    vf_shape shape = vf_even_shape(&r->graph, 5, 3);
    shape.type = VF_BF16;
    CHECK(vf_shape_bytes(shape) == 30 &&
          vf_tanh(&r->graph, vf_selftest_input(r, shape)) == VF_NONE);
    CHECK_HAS(r->error.message, "only float32");
    vf_selftest_free(r);
}

// An argument is a pattern for the names of tests to leave out.
int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(every_gradient_matches_finite_differences),
        LIST(every_fast_kernel_matches_its_reference_on_awkward_sizes),
        LIST(the_cases_use_every_function_form_and_kind_of_clipping),
        LIST(tanh_log_exp_sigmoid_and_softplus_are_right_to_a_few_bits_over_their_whole_range),
        LIST(a_gradient_is_checked_as_soon_as_it_is_whole_and_updates_follow_the_forward_pass),
        LIST(the_first_shape_error_sticks_and_names_its_op),
        LIST(an_op_refuses_a_type_that_it_cannot_compute),
    };
    vf_error error = {0};
    if (!vf_device_named(&device, device_under_test(), false, &error)) {
        puts(error.message);
        return 1;
    }
    device.facts.multiprocessors = VF_CASE_MULTIPROCESSORS;
    int failures = run_selected(argc, argv, tests, VF_COUNT(tests));
    vf_device_close(&device);
    return failures;
}
