// What the op cases are built with, and the cases themselves.
#pragma once

#include "runtime/selftest/selftest.h"

// A case's last variants may go past what a GPU takes at once: in clips, and then in one clip's
// size.
typedef enum { ORDINARY, MANY_CLIPS, HUGE_CLIP } extreme;

enum { MAX_CLIPS = 35 };

typedef struct {
    vf_selftest *t;
    vf_graph *g;
    bool small;
    extreme extreme;
} builder;

static inline int size_of(builder b, int small, int large) {
    return vf_selftest_between(b.t, 1, b.small ? small : large);
}

static inline vf_shape clips_of(builder b, int shortest, int multiple, int channels) {
    int64_t lengths[MAX_CLIPS];
    int longest = b.extreme == MANY_CLIPS ? 30 : 330;
    for (int clip = 0; clip < b.g->clips; clip++)
        lengths[clip] = (int64_t)(shortest - 1 + size_of(b, 4, longest / multiple)) * multiple;
    return vf_ragged_shape(b.g, lengths, channels);
}

static inline vf_tensor signal_of(builder b, vf_shape shape) {
    vf_shape picks = shape;
    picks.channels = b.small ? (int)shape.rows : 1;
    vf_tensor input = vf_selftest_input(b.t, picks);
    for (int64_t i = 0; input && b.small && i < vf_elements(picks); i++)
        b.t->inputs[b.g->inputs.count - 1][i] = (float)(i / shape.rows == i % shape.rows);
    // One product an element is exact, so both back ends see the same signs in the signal.
    return vf_conv(b.g, input, vf_selftest_weight(b.t, shape.channels, picks.channels, 1), VF_NONE,
                   (vf_geometry){.kernel_size = 1});
}

static inline vf_tensor any_signal(builder b) {
    return signal_of(b, clips_of(b, 1, 1, size_of(b, 3, 150)));
}

static inline vf_tensor through(builder b, vf_tensor weight) {
    vf_tensor x = vf_selftest_input(b.t, vf_even_shape(b.g, 3, vf_shape_of(b.g, weight).channels));
    return vf_linear(b.g, x, weight, VF_NONE);
}

// Returns a batched result, or a loss of its own, or VF_NONE if it has made its own outputs.
typedef vf_tensor vf_case(builder b);

// conv_cases.c
vf_case vf_conv_case, vf_conv_transpose_case, vf_residual_conv_case, vf_grouped_conv_case,
    vf_product_case, vf_small_m_case, vf_rounded_conv_case, vf_rounded_product_case,
    vf_few_channel_conv_case, vf_rounded_few_channel_case, vf_variable_conv_case;

// tiling_cases.c
vf_case vf_float32_tiles_case, vf_bf16_tiles_case, vf_tf32_tiles_case, vf_bf16_attention_case,
    vf_tf32_attention_case;

// fusion_cases.c
vf_case vf_chain_case, vf_attention_step_case, vf_rounded_frame_case, vf_many_weights_case,
    vf_folded_casts_case;

// row_cases.c
vf_case vf_pointwise_case, vf_windows_case, vf_gathering_case, vf_sums_case, vf_layer_norm_case,
    vf_gate_case, vf_inverse_case, vf_unfold_case, vf_reflection_case, vf_magnitude_case,
    vf_absolute_error_case, vf_weight_norm_case, vf_spectral_norm_case, vf_curves_case,
    vf_group_norm_case, vf_classes_case, vf_spline_case, vf_quantized_update_case, vf_rms_norm_case;

// sequence_cases.c
vf_case vf_attention_case, vf_causal_attention_case, vf_alignment_case, vf_recurrence_case,
    vf_lstm_cell_case, vf_slice_rows_case, vf_bmm_case, vf_small_bmm_case, vf_decode_attention_case,
    vf_kv_cache_case, vf_paged_kv_cache_case, vf_shared_product_case, vf_biased_attention_case,
    vf_rotary_case;
