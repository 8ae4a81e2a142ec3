#include "nn/conv.h"

#include "base/random.h"

#include <stdarg.h>
#include <stdio.h>

// Uniform in +-1 / sqrt(fan).
static float uniform_at(const vf_slot *slot, uint64_t seed, int64_t index) {
    return vf_random_signed(vf_random(slot->start.site, seed), (uint64_t)index) /
           sqrtf((float)slot->start.fan);
}

static void fill_uniform(const vf_slot *slot, uint64_t seed, int64_t row, float *values) {
    for (int i = 0; i < slot->shape.channels; i++)
        values[i] = uniform_at(slot, seed, row * slot->shape.channels + i);
}

// The length of a row of the weight, whose site and fan the gain shares.
static void fill_gain(const vf_slot *slot, uint64_t seed, int64_t row, float *values) {
    double sum = 0;
    for (int64_t i = 0; i < slot->start.fan; i++) {
        double value = uniform_at(slot, seed, row * slot->start.fan + i);
        sum += value * value;
    }
    values[0] = (float)sqrt(sum);
}

static void fill_direction(const vf_slot *slot, uint64_t seed, int64_t row, float *values) {
    (void)row;
    uint64_t key = vf_random_key(seed, slot->name);
    double sum = 0;
    for (int i = 0; i < slot->shape.channels; i++) {
        values[i] = (float)vf_random_normal(key, (uint64_t)i);
        sum += (double)values[i] * values[i];
    }
    for (int i = 0; i < slot->shape.channels; i++)
        values[i] = (float)(values[i] / sqrt(sum));
}

static vf_slot vector_slot(vf_role role, int size, int taps, vf_filler *fill) {
    return (vf_slot){
        .role = role, .shape = vf_shared_shape(1, size), .axes = {1, {size}, taps}, .fill = fill};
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

    int rows = spec.transposed ? spec.in : spec.out, rank = spec.columns ? 4 : 3;
    int across = (spec.transposed ? spec.out : spec.in) / spec.groups, fan = across * spec.taps;
    vf_slot weight = {.role = VF_WEIGHT,
                      .shape = vf_shared_shape(rows, fan),
                      .axes = {rank, {rows, across, spec.taps, 1}, spec.taps},
                      .fill = fill_uniform,
                      .start = {.site = vf_random_key(0, name), .fan = fan}};
    vf_slot bias = vector_slot(VF_WEIGHT, spec.out, 1, fill_uniform);
    bias.start.site = vf_random_key(1, name);
    bias.start.fan = fan;

    vf_conv_layer layer = {spec, .bias = vf_store_add(store, bias, "%s.bias", name)};
    if (spec.spectral) {
        layer.weight = vf_store_add(store, weight, "%s.weight_orig", name);
        layer.u = vf_store_add(store, vector_slot(VF_BUFFER, rows, 1, fill_direction),
                               "%s.weight_u", name);
        layer.v = vf_store_add(store, vector_slot(VF_BUFFER, fan, spec.taps, fill_direction),
                               "%s.weight_v", name);
    } else {
        vf_slot gain = {.role = VF_WEIGHT,
                        .shape = vf_shared_shape(rows, 1),
                        .axes = {rank, {rows, 1, 1, 1}, 1},
                        .fill = fill_gain,
                        .start = weight.start};
        layer.gain = vf_store_add(store, gain, "%s.weight_g", name);
        layer.weight = vf_store_add(store, weight, "%s.weight_v", name);
    }
    return layer;
}

vf_tensor vf_conv_apply(vf_graph *graph, const vf_conv_layer *layer, vf_tensor x) {
    const vf_conv_spec *s = &layer->spec;
    vf_tensor weight = vf_read(graph, layer->weight), bias = vf_read(graph, layer->bias);
    vf_tensor kernel = s->spectral ? vf_spectral_norm(graph, weight, layer->u, layer->v)
                                   : vf_weight_norm(graph, weight, vf_read(graph, layer->gain));
    int span = s->dilation * (s->taps - 1) + 1;
    vf_geometry geometry = {.taps = s->taps,
                            .stride = s->stride,
                            .dilation = s->dilation,
                            .padding = (span - (s->transposed ? s->stride : 1)) / 2,
                            .groups = s->groups,
                            .lanes = s->columns};
    return (s->transposed ? vf_deconv : vf_conv)(graph, x, kernel, bias, geometry);
}

vf_tensor vf_average_pool(vf_graph *graph, vf_tensor x, int taps, int stride, int padding) {
    vf_tensor kernel = vf_fill(graph, vf_shared_shape(1, taps), 1.0F / (float)taps);
    return vf_conv(graph, x, kernel, VF_NONE,
                   (vf_geometry){.taps = taps, .stride = stride, .padding = padding});
}
