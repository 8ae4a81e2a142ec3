#include "trial/cases.h"

#include "trial/builder.h"

#include <math.h>

static const struct {
    const char *name;
    vf_case *build;
    int variants;
    extreme furthest; // each up to this one is a further variant
} cases[VF_CASE_COUNT] = {
    {"convolution", vf_conv_case, 40, CROWDED},
    {"transposed convolution", vf_deconv_case, 40, CROWDED},
    {"residual convolution", vf_residual_conv_case, 1},
    {"grouped convolution", vf_grouped_conv_case, 4},
    {"matrix product", vf_product_case, 3, CROWDED},
    {"pointwise", vf_pointwise_case, 4},
    {"frames", vf_frames_case, 12, CROWDED},
    {"reflection", vf_reflection_case, 6},
    {"magnitude", vf_magnitude_case, 4},
    {"absolute error", vf_absolute_error_case, 4},
    {"weight norm", vf_weight_norm_case, 4},
    {"spectral norm", vf_spectral_norm_case, 4},
    {"windows", vf_windows_case, 4},
    {"gathering", vf_gathering_case, 4, CROWDED},
    {"sums", vf_sums_case, 3},
    {"layer norm", vf_layer_norm_case, 4},
    {"gate and dropout", vf_gate_case, 6, CROWDED},
    {"attention", vf_attention_case, 12, VAST},
    {"alignment", vf_alignment_case, 6, VAST},
    {"inverse", vf_inverse_case, 3},
    {"scan", vf_recurrence_case, 6, CROWDED},
    {"thin layer", vf_thin_layer_case, 24, CROWDED},
    {"curves", vf_curves_case, 3, CROWDED},
    {"LSTM cell", vf_cell_case, 3, CROWDED},
    {"stretch", vf_stretches_case, 6, CROWDED},
    {"clip product", vf_clip_products_case, 6, CROWDED},
    {"thin clip product", vf_thin_clip_products_case, 8, CROWDED},
    {"causal attention", vf_causal_attention_case, 4, VAST},
    {"group norm", vf_group_norm_case, 3, CROWDED},
    {"cross-entropy", vf_classes_case, 4},
    {"8-bit update", vf_coded_update_case, 6},
    {"bf16 convolution", vf_rounded_conv_case, 12, CROWDED},
    {"bf16 product", vf_rounded_product_case, 8, CROWDED},
    {"slender convolution", vf_slender_conv_case, 10, CROWDED},
    {"slender bf16 convolution", vf_rounded_slender_case, 4},
};

const char *vf_case_name(int index) {
    return cases[index].name;
}

int vf_case_variants(int index) {
    return cases[index].variants + (int)cases[index].furthest;
}

static void output_gradients(vf_trial *t, vf_tensor loss) {
    vf_tape tape = vf_tape_for(&t->graph, (vf_slot_range){0, t->slots_used});
    vf_tape_pull(&tape, loss, VF_NONE);
    for (int slot = 0; slot < t->slots_used; slot++)
        if (t->store.slots.items[slot].role == VF_WEIGHT)
            vf_trial_output(t, vf_tape_take(&tape, t->graph.current[slot]));
    vf_tape_free(&tape);
}

// Every third variant has one bad number in its gradient, and must then change no slot.
static void update(vf_trial *t, int variant) {
    vf_shape shape = t->store.slots.items[0].shape;
    vf_tensor gradient = vf_trial_input(t, shape);
    const float bad[] = {NAN, -INFINITY, 2 * VF_TRIAL_GRADIENT_BOUND};
    if (gradient && variant % 3 == 2)
        t->inputs[t->graph.inputs.count - 1][vf_trial_between(t, 0, (int)vf_elements(shape) - 1)] =
            bad[vf_trial_between(t, 0, VF_COUNT(bad) - 1)];
    vf_tensor preview = vf_trial_update(t, 0, gradient);
    vf_trial_output(t, t->graph.verdict);
    if (variant % 3 != 2)
        vf_trial_output(t, preview);
}

vf_trial *vf_case_build(int index, int variant, bool small) {
    extreme reached = small ? USUAL : (extreme)vf_max(USUAL, variant + 1 - cases[index].variants);
    int clips = small ? 2 : reached == CROWDED ? MOST_CLIPS : 1 + (variant + 3) % 5;
    vf_trial *t = vf_trial_begin(1000 * (uint64_t)index + (uint64_t)variant, clips);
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
        y = vf_add(g, y, vf_trial_input(t, vf_shape_of(g, y)));
        loss = vf_batch_sum(g, vf_shared_shape(1, 1));
        vf_add_mean_squared_error(g, loss, 3, y, 0.25F);
    }
    vf_trial_output(t, loss);
    vf_trial_output(t, y);
    output_gradients(t, loss);
    if (!small)
        update(t, variant);
    vf_graph_end(g);
    return t;
}
