// What the op cases are built with, and the cases themselves.
#ifndef VF_TRIAL_BUILDER_H
#define VF_TRIAL_BUILDER_H

#include "trial/trial.h"

// A case's last variants may go past what a GPU takes at once: in clips, and then in one clip's
// size.
typedef enum { USUAL, CROWDED, VAST } extreme;

enum { MOST_CLIPS = 35 };

typedef struct {
    vf_trial *t;
    vf_graph *g;
    bool small;
    extreme extreme;
} builder;

static inline int size_of(builder b, int small, int large) {
    return vf_trial_between(b.t, 1, b.small ? small : large);
}

static inline vf_shape clips_of(builder b, int shortest, int multiple, int channels) {
    int64_t lengths[MOST_CLIPS];
    int longest = b.extreme == CROWDED ? 30 : 330;
    for (int clip = 0; clip < b.g->clips; clip++)
        lengths[clip] = (int64_t)(shortest - 1 + size_of(b, 4, longest / multiple)) * multiple;
    return vf_ragged_shape(b.g, lengths, channels);
}

static inline vf_tensor signal_of(builder b, vf_shape shape) {
    vf_shape picks = shape;
    picks.channels = b.small ? (int)shape.rows : 1;
    vf_tensor input = vf_trial_input(b.t, picks);
    for (int64_t i = 0; input && b.small && i < vf_elements(picks); i++)
        b.t->inputs[b.g->inputs.count - 1][i] = (float)(i / shape.rows == i % shape.rows);
    // One product an element is exact, so both back ends see the same signs in the signal.
    return vf_conv(b.g, input, vf_trial_weight(b.t, shape.channels, picks.channels, 1), VF_NONE,
                   (vf_geometry){.taps = 1});
}

static inline vf_tensor any_signal(builder b) {
    return signal_of(b, clips_of(b, 1, 1, size_of(b, 3, 150)));
}

static inline vf_tensor through(builder b, vf_tensor kernel) {
    vf_tensor x = vf_trial_input(b.t, vf_even_shape(b.g, 3, vf_shape_of(b.g, kernel).channels));
    return vf_linear(b.g, x, kernel, VF_NONE);
}

// Returns a batched result, or a loss of its own, or VF_NONE if it has made its own outputs.
typedef vf_tensor vf_case(builder b);

// conv_cases.c
vf_case vf_conv_case, vf_deconv_case, vf_residual_conv_case, vf_grouped_conv_case, vf_product_case,
    vf_thin_layer_case, vf_rounded_conv_case, vf_rounded_product_case, vf_slender_conv_case,
    vf_rounded_slender_case;

// row_cases.c
vf_case vf_pointwise_case, vf_windows_case, vf_gathering_case, vf_sums_case, vf_layer_norm_case,
    vf_gate_case, vf_inverse_case, vf_frames_case, vf_reflection_case, vf_magnitude_case,
    vf_absolute_error_case, vf_weight_norm_case, vf_spectral_norm_case, vf_curves_case,
    vf_group_norm_case, vf_classes_case, vf_coded_update_case;

// sequence_cases.c
vf_case vf_attention_case, vf_causal_attention_case, vf_alignment_case, vf_recurrence_case,
    vf_cell_case, vf_stretches_case, vf_clip_products_case, vf_thin_clip_products_case;

#endif
