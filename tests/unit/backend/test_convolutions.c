// The CPU's convolutions where they bundle their outputs or run on bf16 tiles, which the table of
// cases reaches little.
#include "backend/cpu/conv_algorithm.h"
#include "backend/cpu/tile.h"
#include "base/strings.h"
#include "runtime/selftest/cases.h"
#include "support/selftests.h"

#include <signal.h>

static bool is_bundled(const vf_graph *graph, const vf_node *node) {
    vf_cpu_call call = {{node}, .threads = 1};
    call.operands.in[0].shape = vf_shape_of(graph, node->in[0]);
    call.operands.in[1].shape = vf_shape_of(graph, node->in[1]);
    call.operands.out[0].shape = vf_shape_of(graph, node->out[0]);
    vf_conv_algorithm scheme;
    vf_conv_algorithm_choose(&scheme, &call);
    return scheme.points > 1;
}

// Outputs the convolution, then the gradients of its kernel and of its input.
static void convolve_and_go_back(vf_selftest *t, vf_shape shape, int outs, vf_geometry g) {
    vf_graph *graph = &t->graph;
    vf_tensor x = vf_selftest_input(t, shape);
    vf_tensor kernel = vf_selftest_weight(t, outs, g.kernel_size * shape.channels / g.groups, 0.3F);
    vf_tensor y =
        vf_conv(graph, vf_leaky_relu(graph, x, 0.1F), kernel, vf_selftest_weight(t, 1, outs, 1), g);
    vf_tensor dy = vf_selftest_input(t, vf_shape_of(graph, y));
    vf_tensor dkernel = vf_batch_sum(graph, vf_shape_of(graph, kernel));
    vf_append(graph,
              (vf_node){VF_OP_CONV_WGRAD, .in = {x, dy}, .out = {dkernel}, .conv = {g, 0.1F, 1}});
    vf_selftest_output(t, y);
    vf_selftest_output(t, dkernel);
    vf_selftest_output(
        t, vf_emit(graph,
                   (vf_node){VF_OP_CONV_TRANSPOSE, .in = {dy, kernel, [VF_CONV_GATE] = x},
                             .conv = {g, 1, 0.1F}},
                   shape));
    end_graph(t);
}

static vf_selftest_results run_fast(vf_selftest *t, int threads) {
    vf_selftest_results results;
    CHECK_OK(vf_selftest_run_on(t, vf_cpu_open((vf_cpu_options){threads}, &t->error), &results),
             t->error);
    return results;
}

TEST(bundles_of_any_geometry_agree_with_the_reference) {
    int bundled = 0, segmented = 0, strided = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        vf_selftest *t = vf_selftest_begin(seed, 1 + (int)(seed % 3));
        vf_geometry g = {.kernel_size = 3 + (int)(seed % 10),
                         .stride = seed % 4 == 3 ? 2 + (int)(seed % 8 == 7) : 1};
        g.dilation = vf_selftest_between(t, 1, g.stride > 1 ? 2 : 5);
        g.padding = vf_selftest_between(t, 0, g.dilation * g.kernel_size);
        g.groups = seed % 5 == 4 ? 2 : 1;
        g.lanes = vf_selftest_between(t, 1, 3);
        int64_t lengths[3];
        for (int clip = 0; clip < t->graph.clips; clip++) // the longest take several chunks
            lengths[clip] = g.lanes * (g.dilation * (int64_t)g.kernel_size +
                                       vf_selftest_between(t, 0, seed % 13 == 1 ? 1500 : 60));
        int ins = g.groups * vf_selftest_between(t, 40, seed % 6 == 2 ? 140 : 70);
        convolve_and_go_back(t, vf_ragged_shape(&t->graph, lengths, ins),
                             g.groups * vf_selftest_between(t, 40, 70), g);
        for (const vf_node *node = t->graph.nodes.items;
             node < t->graph.nodes.items + t->graph.nodes.count; node++) {
            bool counts = vf_op_info_of(node->op)->flops && is_bundled(&t->graph, node);
            bundled += counts;
            segmented += counts && g.kernel_size > 5;
            strided += counts && g.stride > 1;
        }
        vf_selftest_results want = run_unplanned(t),
                            got = run_fast(t, seed % 7 == 0 ? 32 : 1 + (int)(seed % 3));
        check_results(t, &got, &want, 2e-5);
        vf_selftest_free(t);
    }
    CHECK(bundled > 50 && segmented > 30 && strided > 3);
}

TEST(a_tap_that_meets_only_padding_gets_a_gradient_of_exactly_zero) {
    enum { CHANNELS = 128, TAPS = 11, ROWS = 4 };
    vf_selftest *t = vf_selftest_begin(0, 8);
    convolve_and_go_back(t, vf_even_shape(&t->graph, ROWS, CHANNELS), CHANNELS,
                         (vf_geometry){TAPS, 1, 1, TAPS / 2, 1, 1});
    const float *gradient = run_fast(t, 1).outputs[1];
    for (int i = 0; i < CHANNELS * TAPS * CHANNELS; i++)
        CHECK((gradient[i] == 0) == (abs(i / CHANNELS % TAPS - TAPS / 2) >= ROWS));
    vf_selftest_free(t);
}

// What a processor's bf16 tiles do, in plain C.
static struct { int calls, entered, faulty_depth; } stand_in;

static void enter_plainly(void) {
    stand_in.entered++;
}

static void leave_plainly(void) {
    stand_in.entered--;
}

static void run_plainly(const vf_tile *tile, const vf_bf16 *a, const vf_byte_offset *a_offsets,
                        const vf_bf16 *b, const vf_byte_offset *b_offsets, int pairs, float *c) {
    const int64_t depth = tile->depth, width = tile->columns;
    CHECK(stand_in.entered == 1);
    stand_in.calls++;
    for (int pair = 0; pair < pairs - (depth == stand_in.faulty_depth); pair++) {
        const vf_bf16 *left = a + a_offsets[pair] / sizeof *a,
                      *right = b + b_offsets[pair] / sizeof *b;
        for (int64_t row = 0; row < tile->rows; row++)
            for (int64_t k = 0; k < depth; k++)
                for (int64_t i = 0; i < width; i++)
                    c[row * width + i] += vf_from_bf16(left[row * depth + k]) *
                                          vf_from_bf16(right[(k / 2 * width + i) * 2 + k % 2]);
    }
}

static const vf_bf16_microkernel plain_unit = {NULL, run_plainly, enter_plainly, leave_plainly};
static const vf_cpu_options on_stand_in = {.threads = 1, .bf16_microkernel = &plain_unit};

// Returns whether it ran on bf16 tiles. The stand-in counts its calls from after their check.
static bool agrees_on(vf_selftest *t, const vf_selftest_results *want, vf_cpu_options options,
                      double tolerance) {
    vf_backend *cpu = vf_cpu_open(options, &t->error);
    bool is_native = cpu->has_native_bf16(cpu);
    stand_in.calls = 0;
    vf_selftest_results got;
    CHECK_OK(vf_selftest_run_on(t, cpu, &got), t->error);
    check_results(t, &got, want, tolerance);
    return is_native;
}

// The first are long enough for several chunks, and the others fill their tiles in every way.
static vf_selftest *rounded_convolution(uint64_t seed) {
    vf_selftest *t = vf_selftest_begin(seed, 1 + (int)(seed % 3));
    vf_geometry g = {1 + (int)((seed + 2) % 7), 1 + (int)(seed % 4), vf_selftest_between(t, 1, 3)};
    g.padding = vf_selftest_between(t, 0, g.dilation * g.kernel_size);
    g.groups = seed % 5 == 4 ? 3 : 1;
    g.lanes = vf_selftest_between(t, 1, 3);
    bool is_long = seed < 3;
    int64_t lengths[3];
    for (int clip = 0; clip < t->graph.clips; clip++)
        lengths[clip] = g.lanes * (g.dilation * (int64_t)g.kernel_size +
                                   (is_long ? 5000 / g.lanes : vf_selftest_between(t, 0, 40)));
    int most = is_long ? 12 : 150 / g.groups, ins = g.groups * vf_selftest_between(t, 3, most);
    convolve_and_go_back(t, vf_ragged_shape(&t->graph, lengths, ins),
                         g.groups * vf_selftest_between(t, 3, most), g);
    for (int n = 0; n < t->graph.nodes.count; n++)
        if (vf_is_convolution(&t->graph.nodes.items[n]))
            t->graph.nodes.items[n].conv.rounds = true;
    return t;
}

TEST(bf16_products_of_any_geometry_agree_with_the_reference_on_every_unit) {
    bool has_amx = vf_amx_microkernel(), has_avx512 = vf_tiles_bf16_microkernel("avx512");
    if (!has_amx || !has_avx512)
        print_message("Not run here:%s%s.\n", has_amx ? "" : " AMX",
                      has_avx512 ? "" : " AVX512-BF16");
    const struct {
        const char *isa;
        bool is_native;
    } units[] = {{"amx", has_amx || has_avx512}, {"avx512", has_avx512}, {"avx2"}};
    for (uint64_t seed = 0; seed < 14; seed++) {
        vf_selftest *t = rounded_convolution(seed);
        vf_selftest_results want = run_unplanned(t);
        CHECK(agrees_on(t, &want, on_stand_in, 2e-5) && stand_in.calls > 0);
        for (int i = 0; i < VF_COUNT(units); i++) {
            setenv("VOICEFIT_ISA", units[i].isa, 1);
            vf_cpu_options options = {seed % 7 == 0 ? 32 : 1 + (int)(seed % 3)};
            CHECK(agrees_on(t, &want, options, 2e-5) == units[i].is_native);
        }
        unsetenv("VOICEFIT_ISA");
        vf_selftest_free(t);
    }
}

TEST(the_cases_in_bf16_are_packed_as_tiles_take_them) {
    for (int index = 0; index < VF_CASE_COUNT; index++) {
        if (!vf_starts_with(vf_case_name(index), "bf16"))
            continue;
        int calls = 0;
        for (int variant = 0; variant < vf_case_variants(index); variant++) {
            vf_selftest *t = vf_case_build(index, variant, false);
            vf_selftest_results want = run_unplanned(t);
            CHECK(agrees_on(t, &want, on_stand_in, VF_CASE_TOLERANCE));
            calls += stand_in.calls;
            vf_selftest_free(t);
        }
        CHECK(calls > 0);
    }
}

TEST(one_faulty_bf16_tile_turns_them_all_off) {
    vf_selftest *t = rounded_convolution(3);
    vf_selftest_results want = run_unplanned(t);
    stand_in.faulty_depth = 96;
    CHECK(!agrees_on(t, &want, on_stand_in, 2e-5) && stand_in.calls == 0);
    stand_in.faulty_depth = 0;
    vf_selftest_free(t);
}

TEST(amx_is_left_alone_when_the_kernel_refuses_it) {
    static char too_small_for_amx[8192];
    stack_t usual;
    CHECK(sigaltstack(&(stack_t){too_small_for_amx, .ss_size = sizeof too_small_for_amx}, &usual) ==
          0);
    vf_selftest *t = rounded_convolution(3);
    vf_selftest_results want = run_unplanned(t);
    CHECK(!vf_amx_microkernel());
    agrees_on(t, &want, (vf_cpu_options){2}, 2e-5);
    CHECK(sigaltstack(&usual, NULL) == 0);
    vf_selftest_free(t);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(amx_is_left_alone_when_the_kernel_refuses_it), // first, since a permission lasts
        LIST(bf16_products_of_any_geometry_agree_with_the_reference_on_every_unit),
        LIST(the_cases_in_bf16_are_packed_as_tiles_take_them),
        LIST(one_faulty_bf16_tile_turns_them_all_off),
        LIST(bundles_of_any_geometry_agree_with_the_reference),
        LIST(a_tap_that_meets_only_padding_gets_a_gradient_of_exactly_zero),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
