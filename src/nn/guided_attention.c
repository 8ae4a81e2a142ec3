#include "nn/guided_attention.h"

#include "graph/ops.h"

#define SMALLEST 1e-12F

static vf_tensor power(vf_graph *graph, vf_tensor x, float exponent) {
    return vf_exp(graph, vf_scale(graph, vf_log_clamped(graph, x, SMALLEST), exponent));
}

vf_tensor vf_relative_positions(vf_graph *graph, vf_shape like) {
    vf_tensor length = vf_sum_elements(graph, vf_fill(graph, vf_with_channels(like, 1), 1));
    vf_tensor middles = vf_add_scalar(graph, vf_arange(graph, like), 0.5F);
    vf_tensor place = vf_multiply(graph, middles, vf_repeat(graph, power(graph, length, -1), like));
    return vf_concat_channels(graph, place, vf_multiply(graph, place, place));
}

vf_tensor vf_guided_attention_loss(vf_graph *graph, vf_tensor attended) {
    vf_shape frames = vf_shape_of(graph, attended);
    vf_tensor time = vf_channels_of(graph, vf_relative_positions(graph, frames), 0, 1);
    vf_tensor place = vf_channels_of(graph, attended, 0, 1),
              square = vf_channels_of(graph, attended, 1, 1);
    vf_tensor gaps =
        vf_affine(graph, time, vf_add(graph, time, vf_scale(graph, place, -2)), square);
    vf_tensor distance = vf_new_loss(graph);
    vf_add_rows(graph, distance, vf_scale(graph, gaps, 1 / (float)frames.rows), VF_NONE);
    return distance;
}

vf_tensor vf_alignment_score(vf_graph *graph, vf_tensor attended) {
    vf_tensor spread = vf_scale(graph, vf_guided_attention_loss(graph, attended), 6);
    return vf_leaky_relu(
        graph, vf_add_scalar(graph, vf_scale(graph, power(graph, spread, 0.5F), -1), 1), 0);
}
