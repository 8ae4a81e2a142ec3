#include "nn/hifigan_generator.h"

#include "graph/ops.h"

enum { OUTER_KERNEL_SIZE = 7 };

#define SLOPE 0.1F
// The last activation is PyTorch's default, not the model's own slope.
#define LAST_SLOPE 0.01F

static void declare_block(vf_resblock *block, const vf_generator_spec *spec, int stage, int j,
                          vf_params *params, const char *name) {
    int channels = spec->channels >> (stage + 1), number = stage * spec->blocks + j;
    vf_conv_spec conv = {
        .in = channels, .out = channels, .kernel_size = spec->block_kernel_sizes[j]};
    for (int m = 0; m < spec->depth; m++) {
        conv.dilation = spec->dilations[j][m];
        block->dilated[m] = vf_conv_declare(params, conv, "%s.resblocks.%d.%s.%d", name, number,
                                            spec->paired ? "convs1" : "convs", m);
    }
    conv.dilation = 1;
    for (int m = 0; m < spec->depth && spec->paired; m++)
        block->plain[m] =
            vf_conv_declare(params, conv, "%s.resblocks.%d.convs2.%d", name, number, m);
}

void vf_generator_declare(vf_generator *g, const vf_generator_spec *spec, vf_params *params,
                          const char *name) {
    g->spec = *spec;
    g->weights.first = params->count;
    vf_kernel_form outer = spec->has_plain_ends ? VF_PLAIN_KERNEL : VF_WEIGHT_NORMED;
    vf_conv_spec pre = {spec->in_channels, spec->channels, OUTER_KERNEL_SIZE, .form = outer};
    g->pre = vf_conv_declare(params, pre, "%s.conv_pre", name);
    for (int i = 0; i < spec->stages; i++) {
        vf_conv_spec up = {.in = spec->channels >> i,
                           .out = spec->channels >> (i + 1),
                           .kernel_size = spec->upsample_kernel_sizes[i],
                           .stride = spec->rates[i],
                           .transposed = true};
        g->ups[i] = vf_conv_declare(params, up, "%s.ups.%d", name, i);
    }
    for (int i = 0; i < spec->stages; i++)
        for (int j = 0; j < spec->blocks; j++)
            declare_block(&g->blocks[i][j], spec, i, j, params, name);
    vf_conv_spec post = {spec->channels >> spec->stages, 1, OUTER_KERNEL_SIZE, .form = outer,
                         .has_no_bias = spec->has_plain_ends};
    g->post = vf_conv_declare(params, post, "%s.conv_post", name);
    if (spec->condition_channels)
        g->condition =
            vf_conv_declare(params, vf_plain_conv(spec->condition_channels, spec->channels, 1),
                            "%s.%s", name, spec->condition_name);
    for (int i = 0; i < spec->stages && spec->conditions_stages; i++)
        g->stage_conditions[i] =
            vf_conv_declare(params, vf_plain_conv(spec->condition_channels, g->ups[i].spec.out, 1),
                            "%s.conds.%d", name, i);
    g->weights.end = params->count;
}

static vf_tensor activate_and_convolve(vf_graph *graph, const vf_conv_layer *layer, vf_tensor x) {
    return vf_conv_apply(graph, layer, vf_leaky_relu(graph, x, SLOPE));
}

static vf_tensor residual_block(vf_graph *graph, const vf_generator_spec *spec,
                                const vf_resblock *block, vf_tensor x) {
    for (int m = 0; m < spec->depth; m++) {
        vf_tensor change = activate_and_convolve(graph, &block->dilated[m], x);
        if (spec->paired)
            change = activate_and_convolve(graph, &block->plain[m], change);
        x = vf_add(graph, x, change);
    }
    return x;
}

static vf_tensor add_condition(vf_graph *graph, const vf_conv_layer *layer, vf_tensor condition,
                               vf_tensor x) {
    vf_tensor row = vf_conv_apply(graph, layer, condition);
    return vf_add(graph, x, vf_repeat(graph, row, vf_shape_of(graph, x)));
}

vf_tensor vf_generator_apply(vf_graph *graph, const vf_generator *g, vf_tensor frames,
                             vf_tensor condition) {
    const vf_generator_spec *spec = &g->spec;
    vf_tensor x = vf_conv_apply(graph, &g->pre, frames); // [frames, C]
    if (condition)
        x = add_condition(graph, &g->condition, condition, x);
    for (int i = 0; i < spec->stages; i++) {
        x = activate_and_convolve(graph, &g->ups[i], x); // [rate times as long, half the channels]
        if (spec->conditions_stages)
            x = add_condition(graph, &g->stage_conditions[i], condition, x);
        vf_tensor sum = VF_NONE;
        for (int j = 0; j < spec->blocks; j++)
            sum = vf_add(graph, sum, residual_block(graph, spec, &g->blocks[i][j], x));
        x = vf_scale(graph, sum, 1.0F / (float)spec->blocks);
    }
    return vf_tanh(
        graph, vf_conv_apply(graph, &g->post, vf_leaky_relu(graph, x, LAST_SLOPE))); // [samples, 1]
}

// Follows the reach of one frame's samples back through the layers.
int vf_generator_context_frames(const vf_generator_spec *spec) {
    int64_t widest_block = 0, reach = OUTER_KERNEL_SIZE / 2;
    for (int j = 0; j < spec->blocks; j++) {
        int64_t block = 0;
        for (int m = 0; m < spec->depth; m++)
            block +=
                (int64_t)(spec->dilations[j][m] + spec->paired) * (spec->block_kernel_sizes[j] / 2);
        widest_block = vf_max(widest_block, block);
    }
    for (int i = spec->stages - 1; i >= 0; i--)
        reach = vf_ceil_div(reach + widest_block +
                                (spec->upsample_kernel_sizes[i] - spec->rates[i]) / 2,
                            spec->rates[i]);
    return (int)reach + OUTER_KERNEL_SIZE / 2;
}
