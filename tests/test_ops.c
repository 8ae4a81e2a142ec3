// Each op case serves two checks: its gradients against finite differences, and the fast kernels
// against the reference code. VOICEFIT_DEVICE chooses whose kernels.
#include "backend/device.h"
#include "nn/adamw.h"
#include "support/trials.h"
#include "trial/cases.h"

#include <float.h>

// In double precision, where the graph's float would drown small differences.
static double loss_of(vf_trial *r) {
    vf_trial_results run = run_unplanned(r);
    vf_shape shape = r->graph.outputs.items[1].shape;
    double sum = 0;
    for (int64_t i = 0; i < vf_elements(shape); i++)
        sum += pow(run.outputs[1][i] - 0.25, 2);
    double loss = shape.clips ? 3 * sum / (double)vf_elements(shape) : run.outputs[0][0];
    CHECK_NEAR(run.outputs[0][0], loss, 1e-6 * loss);
    return loss;
}

static void check_differences(vf_trial *r, const char *name, int slot, const float *gradient) {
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

static void note_ops(const vf_trial *r, bool *seen) {
    for (int n = 0; n < r->graph.nodes.count; n++)
        seen[r->graph.nodes.items[n].op] = true;
}

TEST(every_gradient_matches_finite_differences) {
    bool seen[VF_OP_COUNT] = {0};
    for (int c = 0; c < VF_CASE_COUNT; c++)
        for (int trial = 0; trial < vf_case_variants(c); trial++) {
            vf_trial *r = vf_case_build(c, trial, true);
            vf_trial_results run = run_unplanned(r);
            for (int slot = 0, port = 2; slot < r->slots_used; slot++)
                if (r->store.slots.items[slot].role == VF_WEIGHT)
                    check_differences(r, vf_case_name(c), slot, run.outputs[port++]);
            note_ops(r, seen);
            vf_trial_free(r);
        }
    for (vf_op op = 0; op < VF_OP_COUNT; op++)
        if (vf_op_info_of(op)->gradient && !seen[op])
            FAIL("no case checks the gradient of %s", vf_op_info_of(op)->name);
}

static vf_device device;

static vf_trial_results run_fast(vf_trial *r, int threads) {
    vf_trial_results run;
    CHECK_OK(vf_device_connect(&device, &r->error) &&
                 vf_trial_run_on(r, vf_device_backend(&device, threads, &r->error), &run),
             r->error);
    return run;
}

TEST(every_fast_kernel_matches_its_reference_on_awkward_sizes) {
    bool seen[VF_OP_COUNT] = {0};
    for (int c = 0; c < VF_CASE_COUNT; c++)
        for (int trial = 0; trial < vf_case_variants(c); trial++) {
            vf_trial *r = vf_case_build(c, trial, false);
            vf_trial_results want = run_unplanned(r), got = run_fast(r, 1 + trial % 3);
            check_results(r, &got, &want, VF_CASE_TOLERANCE);
            vf_trial_results again = run_fast(r, 1 + trial % 3);
            check_results(r, &again, &got, 0);
            note_ops(r, seen);
            vf_trial_free(r);
        }
    for (vf_op op = 0; op < VF_OP_COUNT; op++)
        if (!seen[op] && !vf_is_executors(op))
            FAIL("no case runs %s", vf_op_info_of(op)->name);
}

// The settings that choose between the paths of a kernel.
TEST(the_cases_use_every_function_form_and_kind_of_clipping) {
    enum { UNCLIPPED, CLIPPED, SPARED };
    unsigned functions = 0, forms = 0, addends = 0, clippings = 0, decays = 0;
    for (int c = 0; c < VF_CASE_COUNT; c++)
        for (int trial = 0; trial < 2; trial++) {
            vf_trial *r = vf_case_build(c, trial, false);
            const float *rates = r->inputs[r->graph.inputs.count - 1];
            for (int n = 0; n < r->graph.nodes.count; n++) {
                const vf_node *node = &r->graph.nodes.items[n];
                if (node->op == VF_OP_MAP)
                    functions |= 1U << node->map.function;
                if (node->op == VF_OP_PRODUCT) {
                    forms |= 1U << node->form;
                    addends |= 1U << (node->in[2] != VF_NONE);
                }
                if (node->op == VF_OP_ADAMW) {
                    int effect = vf_clipping_of(&node->adam, rates) < 1 ? CLIPPED : SPARED;
                    clippings |= 1U << (node->adam.most_norm > 0 ? effect : UNCLIPPED);
                    decays |= 1U << (node->adam.coupled_decay > 0);
                }
            }
            vf_trial_free(r);
        }
    CHECK(functions == (2U << VF_GELU) - 1 && forms == (2U << VF_A_B_TRANSPOSED) - 1);
    CHECK(clippings == (2U << SPARED) - 1 && addends == 3 && decays == 3);
}

TEST(tanh_log_exp_sigmoid_and_softplus_are_right_to_a_few_bits_over_their_whole_range) {
    enum { COUNT = 4001 };
    vf_trial *r = vf_trial_begin(0, 1);
    vf_tensor x = vf_trial_input(r, vf_even_shape(&r->graph, COUNT, 1));
    float *values = r->inputs[0];
    for (int i = 0; i < COUNT; i++)
        values[i] = (i % 2 ? -1.0F : 1.0F) * powf(10, (float)(i - 2000) / 100);
    values[0] = NAN;
    vf_trial_output(r, vf_tanh(&r->graph, x));
    vf_trial_output(r, vf_log_above(&r->graph, x, 1e-30F));
    vf_trial_output(r, vf_exp(&r->graph, x));
    vf_trial_output(r, vf_sigmoid(&r->graph, x));
    vf_trial_output(r, vf_softplus(&r->graph, x));
    end_graph(r);
    vf_trial_results got = run_fast(r, 1);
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
    vf_trial_free(r);
}

// So that a spilled gradient or weight need not come back in between.
TEST(a_gradient_is_vetted_as_soon_as_it_is_whole_and_updates_follow_the_forward_pass) {
    vf_error error = {0};
    vf_store store = {.error = &error};
    for (int slot = 0; slot < 3; slot++)
        vf_store_add(&store, (vf_slot){.role = VF_WEIGHT, .shape = vf_shared_shape(2, 2)}, "%d",
                     slot);
    vf_adamw_declare(&store);
    vf_graph g;
    CHECK_OK(vf_graph_begin(&g, &store, 1, &error), error);
    vf_optimizer adam = vf_optimizer_begin(&g, (vf_adam_settings){0.9, 0.99, 1e-8});
    vf_tensor x = vf_input(&g, "x", vf_even_shape(&g, 3, 2), (vf_axes){0});
    for (const char *slot = "1020"; *slot; slot++)
        x = vf_linear(&g, x, vf_read(&g, *slot - '0'), VF_NONE);
    vf_tensor loss = vf_batch_sum(&g, vf_shared_shape(1, 1));
    vf_add_mean_squared_error(&g, loss, 1, x, 0);
    vf_tape tape = vf_tape_for(&g, (vf_slot_range){0, 3});
    vf_minimise(&adam, &tape, loss);
    vf_optimizer_end(&adam);
    CHECK_OK(vf_graph_end(&g), error);
    const char *order = "";
    for (const vf_node *node = g.nodes.items; node < g.nodes.items + g.nodes.count; node++)
        if (node->op == VF_OP_KERNEL_GRAD)
            order = format("%sterm ", order);
        else if (node->op == VF_OP_VETO)
            order = format("%svet%g ", order, node->veto.mark - 1);
        else if (node->op == VF_OP_ADAMW)
            order = format("%supdate%d ", order, vf_info_of(&g, node->out[0])->slot);
    assert_string_equal(order, "term term vet2 term vet0 term vet1 update1 update0 update2 ");
    vf_graph_free(&g);
    vf_store_free(&store);
}

TEST(the_first_shape_error_sticks_and_names_its_op) {
    vf_trial *r = vf_trial_begin(0, 2);
    vf_tensor x = vf_trial_input(r, vf_even_shape(&r->graph, 5, 3));
    vf_tensor y =
        vf_conv(&r->graph, x, vf_trial_weight(r, 4, 2, 1), VF_NONE, (vf_geometry){.taps = 1});
    CHECK(y == VF_NONE && vf_tanh(&r->graph, vf_frames(&r->graph, y, 4, 2, 1)) == VF_NONE);
    CHECK(!vf_graph_end(&r->graph));
    CHECK_HAS(r->error.message, "conv: the kernel is for another number of channels");
    vf_trial_free(r);
}

TEST(an_op_refuses_a_type_that_it_cannot_compute) {
    vf_trial *r = vf_trial_begin(0, 1);
    vf_shape shape = vf_even_shape(&r->graph, 5, 3);
    shape.type = VF_BF16;
    CHECK(vf_shape_bytes(shape) == 30 && vf_tanh(&r->graph, vf_trial_input(r, shape)) == VF_NONE);
    CHECK_HAS(r->error.message, "only float32");
    vf_trial_free(r);
}

// An argument is a pattern for the names of tests to leave out.
int main(int count, char **arguments) {
    if (count > 1)
        cmocka_set_skip_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        LIST(every_gradient_matches_finite_differences),
        LIST(every_fast_kernel_matches_its_reference_on_awkward_sizes),
        LIST(the_cases_use_every_function_form_and_kind_of_clipping),
        LIST(tanh_log_exp_sigmoid_and_softplus_are_right_to_a_few_bits_over_their_whole_range),
        LIST(a_gradient_is_vetted_as_soon_as_it_is_whole_and_updates_follow_the_forward_pass),
        LIST(the_first_shape_error_sticks_and_names_its_op),
        LIST(an_op_refuses_a_type_that_it_cannot_compute),
    };
    vf_error error = {0};
    if (!vf_device_named(&device, device_under_test(), false, &error)) {
        puts(error.message);
        return 1;
    }
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    vf_device_close(&device);
    return failures;
}
