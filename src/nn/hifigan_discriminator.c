#include "nn/hifigan_discriminator.h"

#include "graph/ops.h"

#define SLOPE 0.1F
#define FEATURE_WEIGHT 2.0F

// At the published width.
typedef struct {
    int out, kernel_size, stride, groups;
} layer_shape;

static const layer_shape period_layers[] = {
    {32, 5, 3, 1}, {128, 5, 3, 1}, {512, 5, 3, 1}, {1024, 5, 3, 1}, {1024, 5, 1, 1},
};

static const layer_shape scale_layers[] = {
    {128, 15, 1, 1},   {128, 41, 2, 4},   {256, 41, 2, 16}, {512, 41, 4, 16},
    {1024, 41, 4, 16}, {1024, 41, 1, 16}, {1024, 5, 1, 1},
};

static const layer_shape melgan_layers[] = {
    {16, 15, 1, 1},    {64, 41, 4, 4},     {256, 41, 4, 16},
    {1024, 41, 4, 64}, {1024, 41, 4, 256}, {1024, 5, 1, 1},
};

void vf_discriminator_declare(vf_discriminator *d, vf_discriminator_spec spec, vf_params *params,
                              const char *name) {
    const layer_shape *shapes = spec.period       ? period_layers
                                : spec.is_melgans ? melgan_layers
                                                  : scale_layers;
    int count = spec.period       ? VF_COUNT(period_layers)
                : spec.is_melgans ? VF_COUNT(melgan_layers)
                                  : VF_COUNT(scale_layers);
    int in = 1;
    *d = (vf_discriminator){spec, {params->count}, count + 1};
    for (int m = 0; m < count; m++) {
        vf_conv_spec conv = {in,
                             shapes[m].out * spec.eighths / 8,
                             shapes[m].kernel_size,
                             shapes[m].stride,
                             .groups = shapes[m].groups,
                             .columns = spec.period,
                             .form = spec.form};
        if (spec.is_melgans && conv.groups > 1) // a group keeps its four inputs at any width
            conv.groups = (int)vf_max(conv.groups * spec.eighths / 8, 1);
        d->layers[m] = vf_conv_declare(params, conv, "%s.convs.%d", name, m);
        in = conv.out;
    }
    vf_conv_spec post = {in, 1, 3, .columns = spec.period, .form = spec.form};
    d->layers[count] = vf_conv_declare(params, post, "%s.conv_post", name);
    d->weights.end = params->count;
}

vf_tensor vf_discriminator_input(vf_graph *graph, const vf_discriminator *d, vf_tensor audio) {
    if (d->spec.period)
        return vf_reflect_to_multiple(graph, audio, d->spec.period);
    for (int i = 0; i < d->spec.halvings; i++)
        audio = vf_average_pool(graph, audio, 4, 2, 2);
    return audio;
}

vf_feature_maps vf_discriminator_apply(vf_graph *graph, const vf_discriminator *d, vf_tensor x) {
    vf_feature_maps maps = {0};
    for (int m = 0; m < d->layer_count; m++) {
        x = vf_conv_apply(graph, &d->layers[m], x);
        if (m < d->layer_count - 1)
            x = vf_leaky_relu(graph, x, SLOPE);
        maps.features[m] = x;
    }
    maps.score = x;
    return maps;
}

void vf_add_discriminator_loss(vf_graph *graph, vf_tensor loss, vf_tensor score, bool is_real,
                               const char *name, int index) {
    vf_axes axes = {2, {graph->clips, vf_shape_of(graph, score).rows / graph->clips}, 1};
    vf_trace(graph, score, axes, "out/%s.%d.%s", name, index, is_real ? "real" : "fake");
    vf_add_mse_to_constant(graph, loss, 1, score, (float)is_real);
}

vf_tensor vf_generator_loss(vf_graph *graph, const vf_discriminator *d, vf_feature_maps on_real,
                            vf_feature_maps on_fake, vf_gan_losses *totals) {
    vf_tensor adversarial = vf_new_loss(graph), feature = vf_new_loss(graph);
    vf_add_mse_to_constant(graph, adversarial, 1, on_fake.score, 1);
    for (int m = 0; m < d->layer_count; m++)
        vf_add_l1_loss(graph, feature, FEATURE_WEIGHT, on_real.features[m], on_fake.features[m]);
    totals->adversarial = vf_add(graph, totals->adversarial, adversarial);
    totals->feature = vf_add(graph, totals->feature, feature);
    return vf_add(graph, adversarial, feature);
}
