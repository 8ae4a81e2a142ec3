// The CPU's convolutions where they bundle their outputs, which the table of cases reaches little.
#include "backend/cpu/scheme.h"
#include "support/trials.h"

static bool is_bundled(const vf_graph *graph, const vf_node *node) {
    vf_cpu_call call = {{node}, .threads = 1};
    call.operands.in[0].shape = vf_shape_of(graph, node->in[0]);
    call.operands.in[1].shape = vf_shape_of(graph, node->in[1]);
    call.operands.out[0].shape = vf_shape_of(graph, node->out[0]);
    vf_scheme scheme;
    vf_scheme_choose(&scheme, &call);
    return scheme.points > 1;
}

// Outputs the convolution, then the gradients of its kernel and of its input.
static void convolve_and_go_back(vf_trial *t, vf_shape shape, int outs, vf_geometry g) {
    vf_graph *graph = &t->graph;
    vf_tensor x = vf_trial_input(t, shape);
    vf_tensor kernel = vf_trial_weight(t, outs, g.taps * shape.channels / g.groups, 0.3F);
    vf_tensor y =
        vf_conv(graph, vf_leaky(graph, x, 0.1F), kernel, vf_trial_weight(t, 1, outs, 1), g);
    vf_tensor dy = vf_trial_input(t, vf_shape_of(graph, y));
    vf_tensor dkernel = vf_batch_sum(graph, vf_shape_of(graph, kernel));
    vf_append(graph,
              (vf_node){VF_OP_KERNEL_GRAD, .in = {x, dy}, .out = {dkernel}, .conv = {g, 0.1F, 1}});
    vf_trial_output(t, y);
    vf_trial_output(t, dkernel);
    vf_trial_output(t, vf_emit(graph,
                               (vf_node){VF_OP_DECONV, .in = {dy, kernel, [VF_CONV_GATE] = x},
                                         .conv = {g, 1, 0.1F}},
                               shape));
    end_graph(t);
}

static vf_trial_results run_fast(vf_trial *t, int threads) {
    vf_trial_results results;
    CHECK_OK(vf_trial_run_on(t, vf_cpu_open((vf_cpu_options){threads}, &t->error), &results),
             t->error);
    return results;
}

TEST(bundles_of_any_geometry_agree_with_the_reference) {
    int bundled = 0, segmented = 0, strided = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        vf_trial *t = vf_trial_begin(seed, 1 + (int)(seed % 3));
        vf_geometry g = {.taps = 3 + (int)(seed % 10),
                         .stride = seed % 4 == 3 ? 2 + (int)(seed % 8 == 7) : 1};
        g.dilation = vf_trial_between(t, 1, g.stride > 1 ? 2 : 5);
        g.padding = vf_trial_between(t, 0, g.dilation * g.taps);
        g.groups = seed % 5 == 4 ? 2 : 1;
        g.lanes = vf_trial_between(t, 1, 3);
        int64_t lengths[3];
        for (int clip = 0; clip < t->graph.clips; clip++) // the longest take several chunks
            lengths[clip] = g.lanes * (g.dilation * (int64_t)g.taps +
                                       vf_trial_between(t, 0, seed % 13 == 1 ? 1500 : 60));
        int ins = g.groups * vf_trial_between(t, 40, seed % 6 == 2 ? 140 : 70);
        convolve_and_go_back(t, vf_ragged_shape(&t->graph, lengths, ins),
                             g.groups * vf_trial_between(t, 40, 70), g);
        for (const vf_node *node = t->graph.nodes.items;
             node < t->graph.nodes.items + t->graph.nodes.count; node++) {
            bool counts = vf_op_info_of(node->op)->flops && is_bundled(&t->graph, node);
            bundled += counts;
            segmented += counts && g.taps > 5;
            strided += counts && g.stride > 1;
        }
        vf_trial_results want = run_unplanned(t),
                         got = run_fast(t, seed % 7 == 0 ? 32 : 1 + (int)(seed % 3));
        check_results(t, &got, &want, 2e-5);
        vf_trial_free(t);
    }
    CHECK(bundled > 50 && segmented > 30 && strided > 3);
}

TEST(a_tap_that_meets_only_padding_gets_a_gradient_of_exactly_zero) {
    enum { CHANNELS = 128, TAPS = 11, ROWS = 4 };
    vf_trial *t = vf_trial_begin(0, 8);
    convolve_and_go_back(t, vf_even_shape(&t->graph, ROWS, CHANNELS), CHANNELS,
                         (vf_geometry){TAPS, 1, 1, TAPS / 2, 1, 1});
    const float *gradient = run_fast(t, 1).outputs[1];
    for (int i = 0; i < CHANNELS * TAPS * CHANNELS; i++)
        CHECK((gradient[i] == 0) == (abs(i / CHANNELS % TAPS - TAPS / 2) >= ROWS));
    vf_trial_free(t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LIST(bundles_of_any_geometry_agree_with_the_reference),
        LIST(a_tap_that_meets_only_padding_gets_a_gradient_of_exactly_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
