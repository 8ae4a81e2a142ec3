#include "nn/norm.h"

#include "graph/ops.h"

#define EPSILON 1e-5F
#define MOMENTUM 0.1F

vf_norm_layer vf_norm_declare(const vf_scope *scope, int channels, float epsilon, bool is_greek,
                              const char *name) {
    vf_param ones = vf_vector_param(VF_WEIGHT, channels, vf_fill_ones);
    vf_param zeros = vf_vector_param(VF_WEIGHT, channels, NULL);
    vf_norm_layer layer = {.epsilon = epsilon};
    layer.weight = vf_scope_add(scope, ones, false, name, is_greek ? ".gamma" : ".weight");
    layer.bias = vf_scope_add(scope, zeros, false, name, is_greek ? ".beta" : ".bias");
    return layer;
}

vf_tensor vf_norm_affine(vf_graph *graph, vf_norm_layer layer, vf_tensor normalised) {
    vf_tensor weight = vf_read(graph, layer.weight);
    return vf_affine(graph, normalised, weight, vf_read(graph, layer.bias));
}

vf_tensor vf_layer_norm_apply(vf_graph *graph, vf_norm_layer layer, vf_tensor x) {
    return vf_norm_affine(graph, layer, vf_plain_layer_norm(graph, x, layer.epsilon));
}

vf_batch_norm_layer vf_batch_norm_declare(vf_params *params, int channels, const char *name) {
    vf_batch_norm_layer layer;
    layer.gain = vf_params_add(params, vf_vector_param(VF_WEIGHT, channels, vf_fill_ones),
                               "%s.weight", name);
    layer.shift =
        vf_params_add(params, vf_vector_param(VF_WEIGHT, channels, NULL), "%s.bias", name);
    layer.running_mean =
        vf_params_add(params, vf_vector_param(VF_BUFFER, channels, NULL), "%s.running_mean", name);
    layer.running_variance = vf_params_add(
        params, vf_vector_param(VF_BUFFER, channels, vf_fill_ones), "%s.running_var", name);
    return layer;
}

static vf_tensor scale_for(vf_graph *graph, const vf_batch_norm_layer *layer, vf_tensor variance) {
    vf_tensor logarithm =
        vf_log_clamped(graph, vf_add_scalar(graph, variance, EPSILON), EPSILON / 2);
    vf_tensor precision = vf_exp(graph, vf_scale(graph, logarithm, -0.5F));
    return vf_multiply(graph, precision, vf_read(graph, layer->gain));
}

static void move_towards(vf_graph *graph, int param, vf_tensor value) {
    vf_tensor kept = vf_scale(graph, vf_read(graph, param), 1 - MOMENTUM);
    vf_assign(graph, param, vf_add(graph, kept, vf_scale(graph, value, MOMENTUM)));
}

// The variance is taken in a second pass, since a mean of squares would lose its digits.
vf_tensor vf_batch_norm_train(vf_graph *graph, const vf_batch_norm_layer *layer, vf_tensor x,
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

vf_tensor vf_batch_norm_eval(vf_graph *graph, const vf_batch_norm_layer *layer, vf_tensor x,
                             vf_tensor bias) {
    vf_tensor scale = scale_for(graph, layer, vf_read(graph, layer->running_variance));
    vf_tensor offset =
        vf_add(graph, bias, vf_scale(graph, vf_read(graph, layer->running_mean), -1));
    return vf_affine(graph, x, scale,
                     vf_affine(graph, offset, scale, vf_read(graph, layer->shift)));
}
