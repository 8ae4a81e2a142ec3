// bf16 and moments of 8 bits. test_ops checks their kernels; this checks what is made of them.
#include "support/runs.h"
#include "support/selftests.h"
#include "support/tortoise_files.h"
#include "support/xtts_files.h"

#include <float.h>

TEST(bf16_rounds_to_even_and_keeps_what_is_not_finite) {
    CHECK(vf_round_to_bf16(1 + 0x1p-8F) == 1 && vf_round_to_bf16(1 + 0x3p-8F) == 1 + 0x1p-6F);
    CHECK(vf_from_bf16(vf_to_bf16(-1 - 0x1.01p-8F)) == -1 - 0x1p-7F);
    CHECK(vf_round_to_bf16(-INFINITY) == -INFINITY && vf_round_to_bf16(FLT_MAX) == INFINITY);
    const uint32_t nans[] = {0x7FFFFFFF, 0xFFFFFFFF, 0x7F800001};
    for (int i = 0; i < VF_COUNT(nans); i++)
        CHECK(isnan(vf_from_bf16(vf_to_bf16((vf_float_bits){.bits = nans[i]}.value))));
}

TEST(codes_are_close_and_come_back_from_float32_as_the_same_bytes) {
    enum { ROWS = 78, WIDTH = 301 };
    float *values = scratch_alloc((int64_t)ROWS * WIDTH, sizeof(float));
    float *decoded = scratch_alloc((int64_t)ROWS * WIDTH, sizeof(float));
    for (vf_type type = VF_SIGNED_CODES; type <= VF_UNSIGNED_CODES; type++) {
        vf_shape shape = vf_with_type(vf_shared_shape(ROWS, WIDTH), type);
        CHECK(vf_row_bytes(shape) == 2 * 4 + 304);
        for (int i = 0; i < ROWS * WIDTH; i++) { // rows from the subnormal numbers to the largest
            int row = i / WIDTH;
            float x = powf(vf_random_signed(1, (uint64_t)i), 3) * powf(10, (float)(row - 41));
            values[i] = type == VF_SIGNED_CODES ? x : fabsf(x);
        }
        char *first = scratch_alloc(vf_shape_bytes(shape), 1),
             *second = scratch_alloc(vf_shape_bytes(shape), 1);
        vf_pack(first, values, shape);
        vf_unpack(decoded, first, shape);
        vf_pack(second, decoded, shape);
        CHECK(memcmp(first, second, (size_t)vf_shape_bytes(shape)) == 0);
        for (int i = 15 * WIDTH; i < ROWS * WIDTH; i++) {
            int row = i / WIDTH;
            double share = fabsf(values[i]) / pow(10, row - 41);
            CHECK(share < 0.01 || fabs(decoded[i] / values[i] - 1.0) < 0.09);
            CHECK(type == VF_SIGNED_CODES || decoded[i] > 0);
        }
    }
}

// Each update moves these by a twentieth of a code or less, beside one that holds the block's size.
TEST(a_coded_variance_decays_as_slowly_as_it_should) {
    enum { UPDATES = 1000 };
    float values[VF_BLOCK_CODES], largest = 0;
    uint8_t codes[VF_BLOCK_CODES];
    vf_quantized_block block = {&largest, codes, false, VF_BLOCK_CODES};
    for (int update = 0; update < UPDATES; update++) {
        for (int i = 0; i < VF_BLOCK_CODES; i++)
            values[i] = i == 0 ? 1 : update == 0 ? 0.3F : 0.999F * values[i];
        vf_encode_block(block, values, update);
        vf_decode_block(values, block);
    }
    double mean = 0, wanted = 0.3 * pow(0.999, UPDATES - 1);
    for (int i = 1; i < VF_BLOCK_CODES; i++)
        mean += values[i] / (VF_BLOCK_CODES - 1);
    CHECK_NEAR(mean, wanted, 0.04 * wanted);
}

enum { WIDTH = 64, ROWS = 96, BLOCKS = 28 };

static vf_tensor layer(vf_selftest *t, vf_tensor x, int outs, vf_role role) {
    int ins = vf_shape_of(&t->graph, x).channels;
    int slot = vf_selftest_param(t, role, outs, ins, 1 / sqrtf((float)ins));
    return vf_linear(&t->graph, x, vf_read(&t->graph, slot), VF_NONE);
}

// Transformer blocks, of which only the first layer learns, so that the plan is mostly activations.
static vf_selftest *transformer(bool bf16) {
    vf_selftest *t = vf_selftest_begin(1, 1);
    vf_graph *g = &t->graph;
    g->precision = bf16 ? VF_PRECISION_BF16 : VF_PRECISION_FLOAT32;
    vf_tensor x = layer(t, vf_selftest_input(t, vf_even_shape(g, ROWS, WIDTH)), WIDTH, VF_WEIGHT);
    for (int i = 0; i < BLOCKS; i++) {
        vf_tensor y = vf_causal_attention(
            g, layer(t, vf_plain_layer_norm(g, x, 1e-5F), 3 * WIDTH, VF_BUFFER), 2, 0);
        x = vf_add(g, x, layer(t, vf_gelu(g, layer(t, y, 2 * WIDTH, VF_BUFFER)), WIDTH, VF_BUFFER));
    }
    vf_tensor loss = vf_batch_sum(g, vf_shared_shape(1, 1));
    vf_add_mse_to_constant(g, loss, 1, x, 0);
    vf_autograd tape = vf_autograd_for(g, (vf_param_range){0, 1});
    vf_autograd_backward(&tape, loss, VF_NONE);
    vf_selftest_output(t, vf_autograd_take_grad(&tape, g->current[0]));
    vf_autograd_free(&tape);
    return t;
}

typedef struct {
    vf_selftest_results results;
    int64_t store_bytes, tensor_bytes;
} measured;

static measured run_within(vf_selftest *t, int64_t budget) {
    vf_arena arena;
    vf_plan plan = {0};
    open_arena(t, &arena, (vf_cpu_options){.threads = 1});
    CHECK_OK(vf_plan_min_memory(&plan, &t->graph, arena.space, &t->error) &&
                 (!budget || vf_plan_improve(&plan, &t->graph, arena.space, budget, &t->error)),
             t->error);
    measured m = {run_planned(t, &arena, &plan), arena.space.base,
                  plan.bytes - plan.workspace_bytes};
    vf_plan_free(&plan);
    vf_arena_close(&arena);
    return m;
}

TEST(kept_activations_take_half_the_bytes_and_are_recomputed_to_the_same_bits) {
    vf_selftest *exact = transformer(false), *t = transformer(true);
    end_graph(exact);
    end_graph(t);
    measured whole = run_within(exact, VF_GIB), ample = run_within(t, VF_GIB),
             least = run_within(t, 0);
    CHECK((double)ample.tensor_bytes < 0.6 * (double)whole.tensor_bytes);
    CHECK(least.tensor_bytes < ample.tensor_bytes / 2);
    CHECK(memcmp((char *)least.results.outputs[0], (char *)ample.results.outputs[0],
                 sizeof(float[WIDTH * WIDTH])) == 0);
    CHECK_OK(vf_selftest_compare(exact, &ample.results, &whole.results, 0.02), exact->error);
    CHECK(!vf_selftest_compare(exact, &ample.results, &whole.results, 2e-4));
    vf_selftest_free(exact);
    vf_selftest_free(t);
}

// A layer, attention, a layer that asks for float32, and a product with a constant.
static const char *precisions_in(vf_precision precision) {
    vf_selftest *t = vf_selftest_begin(1, 1);
    vf_graph *g = &t->graph;
    g->precision = precision;
    vf_tensor x =
        layer(t, vf_selftest_input(t, vf_even_shape(g, ROWS, WIDTH)), 3 * WIDTH, VF_WEIGHT);
    x = vf_causal_attention(g, x, 2, 0);
    g->precision = VF_PRECISION_FLOAT32;
    x = layer(t, x, WIDTH, VF_WEIGHT);
    g->precision = precision;
    vf_tensor loss = vf_batch_sum(g, vf_shared_shape(1, 1));
    vf_add_mse_to_constant(g, loss, 1, layer(t, x, WIDTH, VF_CONSTANT), 0);
    vf_autograd tape = vf_autograd_for(g, (vf_param_range){0, 2});
    vf_autograd_backward(&tape, loss, VF_NONE);
    for (int param = 0; param < 2; param++)
        vf_selftest_output(t, vf_autograd_take_grad(&tape, g->current[param]));
    vf_autograd_free(&tape);
    end_graph(t);
    const char *said = "";
    for (const vf_node *node = g->nodes.items; node < g->nodes.items + g->nodes.count; node++) {
        if (vf_op_info_of(node->op)->flops && node->precision == precision)
            said = format("%s%s%s ", said, vf_op_name(node->op), vf_rounds(node) ? "!" : "");
        CHECK(node->op != VF_OP_CAST || precision == VF_PRECISION_BF16);
        CHECK(!vf_rounds(node) || node->precision == VF_PRECISION_BF16);
    }
    vf_selftest_free(t);
    return said;
}

TEST(only_learned_products_round_and_a_float32_layer_keeps_its_gradients_so_too) {
    assert_string_equal(precisions_in(VF_PRECISION_TF32),
                        "conv attention attention_grad conv_wgrad ");
    assert_string_equal(precisions_in(VF_PRECISION_BF16),
                        "conv! attention attention_grad conv_wgrad! ");
}

TEST(frozen_weights_in_bf16_are_read_where_they_lie) {
    vf_selftest *wide = transformer(true), *t = transformer(true);
    for (int slot = 1; slot < t->params_used; slot++) {
        vf_shape *shape = &t->params.items[slot].shape;
        shape->type = VF_BF16;
        vf_pack(t->param_values[slot], wide->param_values[slot], *shape);
    }
    end_graph(wide);
    end_graph(t);
    measured want = run_within(wide, VF_GIB), got = run_within(t, VF_GIB);
    CHECK((double)got.store_bytes < 0.51 * (double)want.store_bytes &&
          got.tensor_bytes == want.tensor_bytes);
    CHECK(memcmp((char *)got.results.outputs[0], (char *)want.results.outputs[0],
                 sizeof(float[WIDTH * WIDTH])) == 0);
    vf_selftest_free(wide);
    vf_selftest_free(t);
}

TEST(waveforms_constant_kernels_and_the_matrices_of_flows_are_not_rounded) {
    vf_selftest_results results[2];
    vf_selftest *trials[2];
    for (int bf16 = 0; bf16 < 2; bf16++) {
        vf_selftest *t = trials[bf16] = vf_selftest_begin(1, 2);
        vf_graph *g = &t->graph;
        g->precision = bf16 ? VF_PRECISION_BF16 : VF_PRECISION_FLOAT32;
        vf_tensor x = vf_selftest_input(t, vf_even_shape(g, 9, 4)),
                  matrix = vf_selftest_weight(t, 4, 4, 1);
        vf_selftest_output(t, layer(t, layer(t, x, 1, VF_WEIGHT), 4, VF_WEIGHT));
        vf_selftest_output(t, layer(t, x, 4, VF_CONSTANT));
        vf_selftest_output(t, vf_linear(g, x, matrix, VF_NONE));
        vf_selftest_output(t, vf_invert(g, matrix).transposed);
        end_graph(t);
        results[bf16] = run_unplanned(t);
    }
    check_results(trials[0], &results[1], &results[0], 0);
    vf_selftest_free(trials[0]);
    vf_selftest_free(trials[1]);
}

static bool has_same_weights(const char *a, const char *b, const char *name) {
    numbers first = read_tensor(a, name), second = read_tensor(b, name);
    return memcmp((char *)first.values, (char *)second.values,
                  (size_t)first.count * sizeof(float)) == 0;
}

// `weight` is large enough for coded moments.
static void check_options(const char *train, const char *weight) {
    const char *const options[] = {"--precision bf16", "--optimizer-bits 8"};
    train = format("train %s --threads 1 --validation none --batch-size 2", train);
    voicefit_ok("%s --out exact --steps 3", train);
    for (int i = 0; i < VF_COUNT(options); i++) {
        const char *whole = format("whole%d", i), *parts = format("parts%d", i);
        voicefit_ok("%s %s --out %s --steps 3", train, options[i], whole);
        check_same_losses("exact", whole, 0.03);
        CHECK(!has_same_weights(checkpoint("exact", 3), checkpoint(whole, 3), weight));
        voicefit_ok("%s %s --out %s --steps 2", train, options[i], parts);
        voicefit_ok("%s %s --out %s --steps 3", train, options[i], parts);
        CHECK(same_bytes(checkpoint(whole, 3), checkpoint(parts, 3)));
    }
}

static void check_synthesis(const char *command) {
    voicefit_ok("%s --threads 1 --out exact.wav", command);
    voicefit_ok("%s --threads 1 --out rounded.wav --precision bf16", command);
    CHECK(!same_bytes("exact.wav", "rounded.wav"));
}

TEST(tf32_without_tensor_cores_says_so_and_is_float32) {
    write_clips("d", 3, 0.1);
    const char *train = "train hifigan d --config tiny --set segment_size=512 --threads 1 "
                        "--validation none --batch-size 2 --steps 2 --device cpu";
    voicefit_ok("%s --out exact", train);
    CHECK_HAS(voicefit_ok("%s --out tf32 --precision tf32", train).err, "computes in float32");
    CHECK(has_same_weights(checkpoint("exact", 2), checkpoint("tf32", 2),
                           "generator.conv_pre.weight_v"));
}

TEST(hifigan_takes_both_options) {
    write_clips("d", 3, 0.1);
    check_options(
        "hifigan d --config tiny --set segment_size=512 --set upsample_initial_channel=32",
        "generator.conv_pre.weight_v");
    check_synthesis("vocode exact d/0.wav");
}

TEST(glowtts_takes_both_options) {
    write_spoken_clips(3, 0.3, 0);
    check_options("glowtts list.txt " NARROW_GLOWTTS, "encoder.encoder.ffn_layers.0.conv_1.weight");
    check_synthesis("speak exact Cat");
}

TEST(tacotron2_takes_both_options) {
    write_spoken_clips(3, 0.3, 0);
    check_options("tacotron2 list.txt " NARROW_TACOTRON "--set prenet_dim=64",
                  "decoder.prenet.layers.0.linear_layer.weight");
    check_synthesis("speak exact Cat");
}

TEST(deepvoice3_takes_both_options_with_amsgrad) {
    write_spoken_clips(3, 0.3, 0);
    check_options("deepvoice3 list.txt --config tiny --set amsgrad=true --set text_embed_dim=32 "
                  "--set encoder_channels=32 --set decoder_channels=12 --set converter_channels=8 "
                  "--set max_positions=64 --set fft_size=512 --set num_mels=10",
                  "seq2seq.encoder.embed_tokens.weight");
    check_synthesis("speak exact Cat");
}

TEST(tortoise_takes_both_options) {
    write_tortoise_files();
    write_spoken_clips(3, 0.6, 0);
    check_options("tortoise list.txt " NARROW_TORTOISE "--set networks.gpt.kwargs.model_dim=32",
                  "gpt.h.0.mlp.c_fc.weight");
    voicefit_ok("speak whole0 Cat --precision bf16 --threads 1 --out rounded.wav");
}

TEST(xtts_takes_both_options_with_clipping) {
    write_xtts_files();
    write_spoken_clips(3, 0.6, 0);
    check_options("xtts list.txt " NARROW_XTTS "--set grad_clip=0.1",
                  "gpt.conditioning_perceiver.layers.0.0.to_q.weight");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(bf16_rounds_to_even_and_keeps_what_is_not_finite),
        LIST(codes_are_close_and_come_back_from_float32_as_the_same_bytes),
        LIST(a_coded_variance_decays_as_slowly_as_it_should),
        LIST(kept_activations_take_half_the_bytes_and_are_recomputed_to_the_same_bits),
        LIST(only_learned_products_round_and_a_float32_layer_keeps_its_gradients_so_too),
        LIST(tf32_without_tensor_cores_says_so_and_is_float32),
        LIST(frozen_weights_in_bf16_are_read_where_they_lie),
        LIST(waveforms_constant_kernels_and_the_matrices_of_flows_are_not_rounded),
        LIST(hifigan_takes_both_options),
        LIST(glowtts_takes_both_options),
        LIST(tacotron2_takes_both_options),
        LIST(deepvoice3_takes_both_options_with_amsgrad),
        LIST(tortoise_takes_both_options),
        LIST(xtts_takes_both_options_with_clipping),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
