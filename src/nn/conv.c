#include "nn/conv.h"

#include "graph/ops.h"
#include "nn/init.h"

static int add_direction(vf_params *params, int size, int taps, const char *name, char letter) {
    vf_param vector = vf_vector_param(VF_BUFFER, size, vf_fill_direction);
    vector.axes.kernel_size = taps;
    return vf_params_add(params, vector, "%s.weight_%c", name, letter);
}

vf_conv_layer vf_conv_declare(vf_params *params, vf_conv_spec spec, const char *format, ...) {
    char name[VF_NAME_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    spec.stride = (int)vf_max(spec.stride, 1);
    spec.dilation = (int)vf_max(spec.dilation, 1);
    spec.groups = (int)vf_max(spec.groups, 1);

    int rows = spec.transposed ? spec.in : spec.out, rank = spec.columns     ? 4
                                                            : spec.is_linear ? 2
                                                                             : 3;
    int across = (spec.transposed ? spec.out : spec.in) / spec.groups,
        fan = across * spec.kernel_size;
    vf_param weight = {
        .role = VF_WEIGHT,
        .shape = vf_shared_shape(rows, fan),
        .axes = {rank, {rows, across, spec.kernel_size, 1}, spec.kernel_size},
        .init = spec.init == VF_ZERO_INIT ? NULL : vf_fill_uniform,
        .init_args = {vf_random_key(0, name), fan, spec.init == VF_GLOROT_INIT ? sqrtf(3) : 1}};
    vf_param bias = vf_vector_param(VF_WEIGHT, spec.out, weight.init);
    bias.init_args = (vf_init_args){vf_random_key(1, name), fan, 1};
    if (spec.init == VF_NORMAL_INIT) {
        weight.init = vf_fill_normal;
        weight.init_args.gain = sqrtf(spec.variance);
        bias.init = NULL;
    }

    if (spec.is_frozen && params->numerics.precision == VF_PRECISION_BF16)
        weight.shape.type = VF_BF16;

    vf_conv_layer layer = {spec};
    if (spec.form == VF_PLAIN_KERNEL)
        layer.weight = vf_params_add(params, weight, "%s.weight", name);
    if (!spec.has_no_bias)
        layer.bias = vf_params_add(params, bias, "%s.bias", name);
    if (spec.form == VF_SPECTRALLY_NORMED) {
        layer.weight = vf_params_add(params, weight, "%s.weight_orig", name);
        layer.u = add_direction(params, rows, 1, name, 'u');
        layer.v = add_direction(params, fan, spec.kernel_size, name, 'v');
    } else if (spec.form == VF_WEIGHT_NORMED) {
        vf_param gain = {.role = VF_WEIGHT,
                         .shape = vf_shared_shape(rows, 1),
                         .axes = {rank, {rows, 1, 1, 1}, 1},
                         .init =
                             spec.init == VF_NORMAL_INIT ? vf_fill_normal_length : vf_fill_length,
                         .init_args = weight.init_args};
        layer.gain = vf_params_add(params, gain, "%s.weight_g", name);
        layer.weight = vf_params_add(params, weight, "%s.weight_v", name);
    }
    return layer;
}

static vf_tensor kernel_of(vf_graph *graph, const vf_conv_layer *layer) {
    vf_tensor weight = vf_read(graph, layer->weight);
    switch (layer->spec.form) {
    case VF_WEIGHT_NORMED:
        return vf_weight_norm(graph, weight, vf_read(graph, layer->gain));
    case VF_SPECTRALLY_NORMED:
        return vf_spectral_norm(graph, weight, layer->u, layer->v);
    default:
        return weight;
    }
}

static vf_tensor convolve(vf_graph *graph, const vf_conv_spec *s, vf_tensor x, vf_tensor kernel,
                          vf_tensor bias) {
    int surplus = s->is_unpadded ? 0 : vf_conv_span(s) - (s->transposed ? s->stride : 1);
    vf_geometry geometry = {.kernel_size = s->kernel_size,
                            .stride = s->stride,
                            .dilation = s->dilation,
                            .padding = surplus / 2,
                            .groups = s->groups,
                            .lanes = s->columns};
    return (s->transposed ? vf_conv_transpose : vf_conv)(graph, x, kernel, bias, geometry);
}

vf_tensor vf_conv_apply(vf_graph *graph, const vf_conv_layer *layer, vf_tensor x) {
    vf_tensor kernel = kernel_of(graph, layer);
    vf_tensor bias = layer->spec.has_no_bias ? VF_NONE : vf_read(graph, layer->bias);
    return convolve(graph, &layer->spec, x, kernel, bias);
}

vf_tensor vf_conv_apply_part(vf_graph *graph, const vf_conv_layer *layer, vf_tensor x, int first,
                             int count) {
    vf_tensor kernel = vf_rows_of(graph, kernel_of(graph, layer), first, count);
    return convolve(graph, &layer->spec, x, kernel,
                    vf_channels_of(graph, vf_read(graph, layer->bias), first, count));
}

vf_tensor vf_conv_apply_all(vf_graph *graph, const vf_conv_layer *layers, int count, vf_tensor x) {
    vf_tensor kernel = kernel_of(graph, layers), bias = vf_read(graph, layers->bias);
    for (int i = 1; i < count; i++) {
        kernel = vf_concat_rows(graph, kernel, kernel_of(graph, &layers[i]));
        bias = vf_concat_channels(graph, bias, vf_read(graph, layers[i].bias));
    }
    return convolve(graph, &layers->spec, x, kernel, bias);
}

vf_depthwise_layer vf_depthwise_declare(const vf_scope *scope, int channels, int kernel_size,
                                        int dilation) {
    vf_param weight = vf_matrix_param(1, kernel_size * channels, vf_fill_uniform, kernel_size, 1);
    vf_param bias = vf_vector_param(VF_WEIGHT, channels, vf_fill_uniform);
    weight.axes = (vf_axes){3, {channels, 1, kernel_size}, kernel_size};
    bias.init_args = weight.init_args;
    vf_depthwise_layer layer = {kernel_size, dilation,
                                vf_scope_add(scope, weight, true, "", ".weight")};
    layer.bias = vf_scope_add(scope, bias, true, "", ".bias");
    return layer;
}

// As a sum of shifted rows, since no channel meets another in a product.
vf_tensor vf_depthwise_apply(vf_graph *graph, const vf_depthwise_layer *layer, vf_tensor x) {
    vf_shape shape = vf_shape_of(graph, x);
    vf_tensor weight = vf_read(graph, layer->weight), y = vf_read(graph, layer->bias);
    for (int tap = 0; tap < layer->kernel_size; tap++) {
        int shift = (tap - layer->kernel_size / 2) * layer->dilation;
        vf_tensor factors = vf_channels_of(graph, weight, tap * shape.channels, shape.channels);
        y = vf_affine(graph, shift ? vf_slice_rows(graph, x, shift, shape) : x, factors, y);
    }
    return y;
}

vf_tensor vf_average_pool(vf_graph *graph, vf_tensor x, int taps, int stride, int padding) {
    vf_tensor kernel = vf_fill(graph, vf_shared_shape(1, taps), 1.0F / (float)taps);
    return vf_conv(graph, x, kernel, VF_NONE,
                   (vf_geometry){.kernel_size = taps, .stride = stride, .padding = padding});
}
