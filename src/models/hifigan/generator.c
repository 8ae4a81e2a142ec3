// The generator: transposed convolutions raise the rate, and after each, residual blocks with
// several receptive fields are averaged.
#include "models/hifigan/hifigan.h"

enum { OUTER_TAPS = 7 };

// The last activation is PyTorch's default, not the model's own slope.
#define LAST_SLOPE 0.01F

static void declare_block(hifigan_block *block, const hifigan_config *c, int stage, int j,
                          vf_store *store) {
    int channels = c->channels >> (stage + 1), number = stage * c->blocks + j;
    vf_conv_spec spec = {.in = channels, .out = channels, .taps = c->block_taps[j]};
    for (int m = 0; m < c->depth; m++) {
        spec.dilation = c->dilations[j][m];
        block->dilated[m] = vf_conv_declare(store, spec, "generator.resblocks.%d.%s.%d", number,
                                            c->paired ? "convs1" : "convs", m);
    }
    spec.dilation = 1;
    for (int m = 0; m < c->depth && c->paired; m++)
        block->plain[m] =
            vf_conv_declare(store, spec, "generator.resblocks.%d.convs2.%d", number, m);
}

void vf_hifigan_declare_generator(hifigan_generator *g, const hifigan_config *c, vf_store *store) {
    g->config = c;
    g->weights.first = store->slots.count;
    vf_conv_spec pre = {.in = HIFIGAN_BANDS, .out = c->channels, .taps = OUTER_TAPS};
    g->pre = vf_conv_declare(store, pre, "generator.conv_pre");
    for (int i = 0; i < c->stages; i++) {
        vf_conv_spec up = {.in = c->channels >> i,
                           .out = c->channels >> (i + 1),
                           .taps = c->upsample_taps[i],
                           .stride = c->rates[i],
                           .transposed = true};
        g->ups[i] = vf_conv_declare(store, up, "generator.ups.%d", i);
    }
    for (int i = 0; i < c->stages; i++)
        for (int j = 0; j < c->blocks; j++)
            declare_block(&g->blocks[i][j], c, i, j, store);
    vf_conv_spec post = {.in = c->channels >> c->stages, .out = 1, .taps = OUTER_TAPS};
    g->post = vf_conv_declare(store, post, "generator.conv_post");
    g->weights.end = store->slots.count;
}

static vf_tensor activate_and_convolve(vf_graph *graph, const vf_conv_layer *layer, vf_tensor x) {
    return vf_conv_apply(graph, layer, vf_leaky(graph, x, HIFIGAN_SLOPE));
}

static vf_tensor residual_block(vf_graph *graph, const hifigan_config *c,
                                const hifigan_block *block, vf_tensor x) {
    for (int m = 0; m < c->depth; m++) {
        vf_tensor change = activate_and_convolve(graph, &block->dilated[m], x);
        if (c->paired)
            change = activate_and_convolve(graph, &block->plain[m], change);
        x = vf_add(graph, x, change);
    }
    return x;
}

vf_tensor vf_hifigan_generate(vf_graph *graph, const hifigan_generator *g, vf_tensor mel) {
    const hifigan_config *c = g->config;
    vf_tensor x = vf_conv_apply(graph, &g->pre, mel); // [frames, C]
    for (int i = 0; i < c->stages; i++) {
        x = activate_and_convolve(graph, &g->ups[i], x); // [rate times as long, half the channels]
        vf_tensor sum = VF_NONE;
        for (int j = 0; j < c->blocks; j++)
            sum = vf_add(graph, sum, residual_block(graph, c, &g->blocks[i][j], x));
        x = vf_scale(graph, sum, 1.0F / (float)c->blocks);
    }
    return vf_tanh(graph,
                   vf_conv_apply(graph, &g->post, vf_leaky(graph, x, LAST_SLOPE))); // [samples, 1]
}

// Follows the reach of one frame's samples back through the layers.
int vf_hifigan_context_frames(const hifigan_config *c) {
    int64_t widest_block = 0, reach = OUTER_TAPS / 2;
    for (int j = 0; j < c->blocks; j++) {
        int64_t block = 0;
        for (int m = 0; m < c->depth; m++)
            block += (int64_t)(c->dilations[j][m] + c->paired) * (c->block_taps[j] / 2);
        widest_block = vf_max(widest_block, block);
    }
    for (int i = c->stages - 1; i >= 0; i--)
        reach = vf_ceil_div(reach + widest_block + (c->upsample_taps[i] - c->rates[i]) / 2,
                            c->rates[i]);
    return (int)reach + OUTER_TAPS / 2;
}
