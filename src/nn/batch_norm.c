#include "nn/batch_norm.h"

#include "base/numbers.h"
#include "nn/fill.h"

#define EPSILON 1e-5F
#define MOMENTUM 0.1F

vf_batch_norm_layer vf_batch_norm_declare(vf_store *store, int channels, const char *name) {
    vf_batch_norm_layer layer;
    layer.gain =
        vf_store_add(store, vf_vector_slot(VF_WEIGHT, channels, vf_fill_ones), "%s.weight", name);
    layer.shift = vf_store_add(store, vf_vector_slot(VF_WEIGHT, channels, NULL), "%s.bias", name);
    layer.running_mean =
        vf_store_add(store, vf_vector_slot(VF_BUFFER, channels, NULL), "%s.running_mean", name);
    layer.running_variance = vf_store_add(store, vf_vector_slot(VF_BUFFER, channels, vf_fill_ones),
                                          "%s.running_var", name);
    return layer;
}

static vf_tensor scale_for(vf_graph *graph, const vf_batch_norm_layer *layer, vf_tensor variance) {
    vf_tensor logarithm = vf_log_above(graph, vf_plus(graph, variance, EPSILON), EPSILON / 2);
    vf_tensor precision = vf_exp(graph, vf_scale(graph, logarithm, -0.5F));
    return vf_multiply(graph, precision, vf_read(graph, layer->gain));
}

static void move_towards(vf_graph *graph, int slot, vf_tensor value) {
    vf_tensor kept = vf_scale(graph, vf_read(graph, slot), 1 - MOMENTUM);
    vf_assign(graph, slot, vf_add(graph, kept, vf_scale(graph, value, MOMENTUM)));
}

// The variance is taken in a second pass, since a mean of squares would lose its digits.
vf_tensor vf_batch_norm_learn(vf_graph *graph, const vf_batch_norm_layer *layer, vf_tensor x,
                              vf_tensor bias) {
    vf_tensor mean = vf_mean_row(graph, x, VF_NONE),
              ones = vf_fill(graph, vf_shape_of(graph, mean), 1);
    vf_tensor centred = vf_affine(graph, x, ones, vf_scale(graph, mean, -1));
    vf_tensor variance = vf_mean_row(graph, centred, centred);

    int64_t count = vf_shape_of(graph, x).rows;
    move_towards(graph, layer->running_mean, vf_add(graph, mean, bias));
    move_towards(graph, layer->running_variance,
                 vf_scale(graph, variance, (float)count / (float)vf_max(count - 1, 1)));

    // The bias gets a gradient of zeros, so that weight decay still moves it.
    vf_tensor shift = vf_scale(graph, bias, 0);
    shift = vf_add(graph, shift, vf_read(graph, layer->shift));
    return vf_affine(graph, centred, scale_for(graph, layer, variance), shift);
}

vf_tensor vf_batch_norm_recall(vf_graph *graph, const vf_batch_norm_layer *layer, vf_tensor x,
                               vf_tensor bias) {
    vf_tensor scale = scale_for(graph, layer, vf_read(graph, layer->running_variance));
    vf_tensor offset =
        vf_add(graph, bias, vf_scale(graph, vf_read(graph, layer->running_mean), -1));
    return vf_affine(graph, x, scale,
                     vf_affine(graph, offset, scale, vf_read(graph, layer->shift)));
}
