#include "nn/conv.h"

#include "nn/fill.h"

#include <stdarg.h>
#include <stdio.h>

static int add_direction(vf_store *store, int size, int taps, const char *name, char letter) {
    vf_slot vector = vf_vector_slot(VF_BUFFER, size, vf_fill_direction);
    vector.axes.taps = taps;
    return vf_store_add(store, vector, "%s.weight_%c", name, letter);
}

vf_conv_layer vf_conv_declare(vf_store *store, vf_conv_spec spec, const char *format, ...) {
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
    int across = (spec.transposed ? spec.out : spec.in) / spec.groups, fan = across * spec.taps;
    vf_slot weight = {
        .role = VF_WEIGHT,
        .shape = vf_shared_shape(rows, fan),
        .axes = {rank, {rows, across, spec.taps, 1}, spec.taps},
        .fill = spec.start == VF_ZERO_START ? NULL : vf_fill_uniform,
        .start = {vf_random_key(0, name), fan, spec.start == VF_GLOROT_START ? sqrtf(3) : 1}};
    vf_slot bias = vf_vector_slot(VF_WEIGHT, spec.out, weight.fill);
    bias.start = (vf_start){vf_random_key(1, name), fan, 1};
    if (spec.start == VF_NORMAL_START) {
        weight.fill = vf_fill_normal;
        weight.start.gain = sqrtf(spec.variance);
        bias.fill = NULL;
    }

    vf_conv_layer layer = {spec};
    if (spec.form == VF_PLAIN_KERNEL)
        layer.weight = vf_store_add(store, weight, "%s.weight", name);
    layer.bias = vf_store_add(store, bias, "%s.bias", name);
    if (spec.form == VF_SPECTRALLY_NORMED) {
        layer.weight = vf_store_add(store, weight, "%s.weight_orig", name);
        layer.u = add_direction(store, rows, 1, name, 'u');
        layer.v = add_direction(store, fan, spec.taps, name, 'v');
    } else if (spec.form == VF_WEIGHT_NORMED) {
        vf_slot gain = {.role = VF_WEIGHT,
                        .shape = vf_shared_shape(rows, 1),
                        .axes = {rank, {rows, 1, 1, 1}, 1},
                        .fill =
                            spec.start == VF_NORMAL_START ? vf_fill_normal_length : vf_fill_length,
                        .start = weight.start};
        layer.gain = vf_store_add(store, gain, "%s.weight_g", name);
        layer.weight = vf_store_add(store, weight, "%s.weight_v", name);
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
    vf_geometry geometry = {.taps = s->taps,
                            .stride = s->stride,
                            .dilation = s->dilation,
                            .padding = surplus / 2,
                            .groups = s->groups,
                            .lanes = s->columns};
    return (s->transposed ? vf_deconv : vf_conv)(graph, x, kernel, bias, geometry);
}

vf_tensor vf_conv_apply(vf_graph *graph, const vf_conv_layer *layer, vf_tensor x) {
    vf_tensor kernel = kernel_of(graph, layer);
    return convolve(graph, &layer->spec, x, kernel, vf_read(graph, layer->bias));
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
        kernel = vf_above(graph, kernel, kernel_of(graph, &layers[i]));
        bias = vf_beside(graph, bias, vf_read(graph, layers[i].bias));
    }
    return convolve(graph, &layers->spec, x, kernel, bias);
}

vf_tensor vf_average_pool(vf_graph *graph, vf_tensor x, int taps, int stride, int padding) {
    vf_tensor kernel = vf_fill(graph, vf_shared_shape(1, taps), 1.0F / (float)taps);
    return vf_conv(graph, x, kernel, VF_NONE,
                   (vf_geometry){.taps = taps, .stride = stride, .padding = padding});
}
