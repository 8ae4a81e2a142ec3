#include "runtime/selftest/cases.h"

#include "runtime/selftest/builder.h"

static const struct {
    const char *name;
    vf_case *build;
    int variants;
    extreme furthest; // each up to this one is a further variant
    bool one_clip;
} cases[VF_CASE_COUNT] = {
    {"convolution", vf_conv_case, 40, MANY_CLIPS},
    {"transposed convolution", vf_conv_transpose_case, 40, MANY_CLIPS},
    {"residual convolution", vf_residual_conv_case, 1},
    {"grouped convolution", vf_grouped_conv_case, 4},
    {"matrix product", vf_product_case, 3, MANY_CLIPS},
    {"pointwise", vf_pointwise_case, 4},
    {"unfold", vf_unfold_case, 12, MANY_CLIPS},
    {"reflection", vf_reflection_case, 6},
    {"magnitude", vf_magnitude_case, 4},
    {"absolute error", vf_absolute_error_case, 4},
    {"weight norm", vf_weight_norm_case, 4},
    {"spectral norm", vf_spectral_norm_case, 8},
    {"windows", vf_windows_case, 4},
    {"gathering", vf_gathering_case, 4, MANY_CLIPS},
    {"sums", vf_sums_case, 3},
    {"layer norm", vf_layer_norm_case, 4},
    {"gate and dropout", vf_gate_case, 6, MANY_CLIPS},
    {"attention", vf_attention_case, 12, HUGE_CLIP},
    {"alignment", vf_alignment_case, 6, HUGE_CLIP},
    {"inverse", vf_inverse_case, 3},
    {"scan", vf_recurrence_case, 6, MANY_CLIPS},
    {"small-M GEMM", vf_small_m_case, 24, MANY_CLIPS},
    {"curves", vf_curves_case, 3, MANY_CLIPS},
    {"LSTM cell", vf_lstm_cell_case, 3, MANY_CLIPS},
    {"slice", vf_slice_rows_case, 6, MANY_CLIPS},
    {"bmm", vf_bmm_case, 6, MANY_CLIPS},
    {"small bmm", vf_small_bmm_case, 8, MANY_CLIPS},
    {"causal attention", vf_causal_attention_case, 4, HUGE_CLIP},
    {"group norm", vf_group_norm_case, 3, MANY_CLIPS},
    {"cross-entropy", vf_classes_case, 4},
    {"spline", vf_spline_case, 3},
    {"8-bit update", vf_quantized_update_case, 6},
    {"bf16 convolution", vf_rounded_conv_case, 12, MANY_CLIPS},
    {"bf16 product", vf_rounded_product_case, 8, MANY_CLIPS},
    {"few-channel convolution", vf_few_channel_conv_case, 10, MANY_CLIPS},
    {"few-channel bf16 convolution", vf_rounded_few_channel_case, 4},
    {"decode attention", vf_decode_attention_case, 8, MANY_CLIPS},
    {"KV cache", vf_kv_cache_case, 8, .one_clip = true},
    {"paged KV cache", vf_paged_kv_cache_case, 8, .one_clip = true},
    {"shared product", vf_shared_product_case, 4},
    {"tiled product", vf_float32_tiles_case, 1},
    {"tiled bf16 product", vf_bf16_tiles_case, 1},
    {"tiled TF32 product", vf_tf32_tiles_case, 1},
    {"tiled bf16 attention", vf_bf16_attention_case, 3},
    {"tiled TF32 attention", vf_tf32_attention_case, 3},
    {"chain", vf_chain_case, 2, MANY_CLIPS},
    {"attention step", vf_attention_step_case, 6, MANY_CLIPS},
    {"scan's layer in bf16", vf_rounded_frame_case, 4},
    {"update of many weights", vf_many_weights_case, 2},
    {"folded cast", vf_folded_casts_case, 6, MANY_CLIPS},
    {"biased attention", vf_biased_attention_case, 6, HUGE_CLIP},
    {"RMS norm", vf_rms_norm_case, 3},
    {"rotary embedding", vf_rotary_case, 4, MANY_CLIPS},
    {"location-variable convolution", vf_variable_conv_case, 6, MANY_CLIPS},
};

const char *vf_case_name(int index) {
    return cases[index].name;
}

int vf_case_variants(int index) {
    return cases[index].variants + (int)cases[index].furthest;
}

static void output_gradients(vf_selftest *t, vf_tensor loss) {
    vf_autograd autograd = vf_autograd_for(&t->graph, (vf_param_range){0, t->params_used});
    vf_autograd_backward(&autograd, loss, VF_NONE);
    for (int param = 0; param < t->params_used; param++)
        if (t->params.items[param].role == VF_WEIGHT)
            vf_selftest_output(t, vf_autograd_take_grad(&autograd, t->graph.current[param]));
    vf_autograd_free(&autograd);
}

// Every third variant has one bad number in its gradient, and must then change no parameter.
static void update(vf_selftest *t, int variant) {
    vf_shape shape = t->params.items[0].shape;
    vf_tensor gradient = vf_selftest_input(t, shape);
    const float bad[] = {NAN, -INFINITY, 2 * VF_SELFTEST_GRADIENT_BOUND};
    if (gradient && variant % 3 == 2)
        t->inputs[t->graph.inputs.count - 1]
                 [vf_selftest_between(t, 0, (int)vf_elements(shape) - 1)] =
            bad[vf_selftest_between(t, 0, VF_COUNT(bad) - 1)];
    vf_tensor preview = vf_selftest_update(t, 0, gradient);
    vf_selftest_output(t, t->graph.found_inf);
    if (variant % 3 != 2)
        vf_selftest_output(t, preview);
}

vf_selftest *vf_case_build(int index, int variant, bool small) {
    extreme reached =
        small ? ORDINARY : (extreme)vf_max(ORDINARY, variant + 1 - cases[index].variants);
    int clips = small ? 2 : reached == MANY_CLIPS ? MAX_CLIPS : 1 + (variant + 3) % 5;
    vf_selftest *t = vf_selftest_begin(1000 * (uint64_t)index + (uint64_t)variant,
                                       cases[index].one_clip ? 1 : clips);
    if (!t)
        return NULL;
    vf_graph *g = &t->graph;
    g->drops = true;
    g->dropout_key = t->key;
    vf_tensor y = cases[index].build((builder){t, g, small, reached}), loss = y;
    if (!y) {
        vf_graph_end(g);
        return t;
    }
    if (vf_shape_of(g, y).clips) {
        y = vf_add(g, y, vf_selftest_input(t, vf_shape_of(g, y)));
        loss = vf_batch_sum(g, vf_shared_shape(1, 1));
        vf_add_mse_to_constant(g, loss, 3, y, 0.25F);
    }
    vf_selftest_output(t, loss);
    vf_selftest_output(t, y);
    output_gradients(t, loss);
    if (!small)
        update(t, variant);
    vf_graph_end(g);
    return t;
}
