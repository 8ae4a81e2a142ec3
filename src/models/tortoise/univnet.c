#include "models/tortoise/univnet.h"

#include "models/tortoise/diffusion.h"

#include <float.h>

enum { OUTER_TAPS = 7, TAPS = 3, PREDICTOR_TAPS = 5, PREDICTOR_CHANNELS = 64 };
enum { MAX_CHANNELS = 512, MAX_HOP = 1024, MAX_DILATION = 1024 };

#define SLOPE 0.2F
#define SILENT_MEL (-11.5129F)

static void read_strides(vf_config *config, univnet_config *c) {
    const char *key = TORTOISE_VOCODER "strides";
    c->stages = vf_config_integers(config, key, -1, MAX_HOP, c->strides, UNIVNET_MAX_STAGES);
    c->hop = vf_config_int(config, TORTOISE_VOCODER "hop_length", 2, MAX_HOP);
    double product = 1;
    for (int i = 0; i < c->stages; i++) {
        vf_config_require(config, key, c->strides[i] % 2 == 0, "all be even");
        product *= c->strides[i];
    }
    vf_config_require(config, key, product == c->hop, "multiply to hop_length, which is %d",
                      c->hop);
}

void vf_univnet_read_config(vf_config *config, univnet_config *c) {
    c->noise_channels = vf_config_int(config, TORTOISE_VOCODER "noise_dim", 1, MAX_CHANNELS);
    c->channels = vf_config_int(config, TORTOISE_VOCODER "channel_size", 1, MAX_CHANNELS);
    c->layers = vf_config_integers(config, TORTOISE_VOCODER "dilations", -1, MAX_DILATION,
                                   c->dilations, UNIVNET_MAX_LAYERS);
    read_strides(config, c);
    int bands = vf_config_int(config, TORTOISE_VOCODER "n_mel_channels", 1, MAX_CHANNELS);
    vf_config_require(config, TORTOISE_VOCODER "n_mel_channels", bands == DIFFUSION_BANDS,
                      "be %d, the bands of the diffusion decoder's mel", DIFFUSION_BANDS);
}

// Of one layer at one frame.
static int kernel_floats(const univnet_config *c) {
    return c->channels * 2 * c->channels * TAPS;
}

#define STAGE TORTOISE_VOCODER_PREFIX "res_stack.%d."
#define PREDICTOR STAGE "kernel_predictor."

static void declare_predictor(univnet_kernel_predictor *p, const univnet_config *c,
                              vf_params *params, int stage) {
    vf_conv_spec spec = {DIFFUSION_BANDS, PREDICTOR_CHANNELS, PREDICTOR_TAPS};
    p->entry = vf_conv_declare(params, spec, PREDICTOR "input_conv.0", stage);
    spec = (vf_conv_spec){PREDICTOR_CHANNELS, PREDICTOR_CHANNELS, TAPS};
    for (int r = 0; r < UNIVNET_PREDICTOR_BLOCKS; r++)
        for (int i = 0; i < 2; i++)
            p->blocks[r][i] = vf_conv_declare(params, spec, PREDICTOR "residual_convs.%d.%d", stage,
                                              r, 1 + 2 * i);
    spec.out = c->layers * kernel_floats(c);
    p->kernels = vf_conv_declare(params, spec, PREDICTOR "kernel_conv", stage);
    spec.out = c->layers * 2 * c->channels;
    p->biases = vf_conv_declare(params, spec, PREDICTOR "bias_conv", stage);
}

static void declare_stage(univnet_stage *s, const univnet_config *c, vf_params *params, int stage) {
    int width = c->channels, stride = c->strides[stage];
    declare_predictor(&s->predictor, c, params, stage);
    vf_conv_spec spec = {width, width, 2 * stride, stride, .transposed = true};
    s->upsampler = vf_conv_declare(params, spec, STAGE "convt_pre.1", stage);
    for (int j = 0; j < c->layers; j++) {
        spec = (vf_conv_spec){width, width, TAPS, .dilation = c->dilations[j]};
        s->convs[j] = vf_conv_declare(params, spec, STAGE "conv_blocks.%d.1", stage, j);
    }
}

// It is so small a part of the work that it stays float32 in any precision.
void vf_univnet_declare(vf_model *model, vf_params *params) {
    tortoise_univnet *u = &((tortoise *)model)->vocoder;
    const univnet_config *c = &u->config;
    vf_conv_spec spec = {c->noise_channels, c->channels, OUTER_TAPS, .is_unpadded = true};
    u->entry = vf_conv_declare(params, spec, TORTOISE_VOCODER_PREFIX "conv_pre");
    for (int i = 0; i < c->stages; i++)
        declare_stage(&u->stages[i], c, params, i);
    spec = (vf_conv_spec){c->channels, 1, OUTER_TAPS, .is_unpadded = true};
    u->exit = vf_conv_declare(params, spec, TORTOISE_VOCODER_PREFIX "conv_post.1");
}

static vf_tensor activate(vf_graph *graph, vf_tensor x) {
    return vf_leaky_relu(graph, x, SLOPE);
}

static vf_tensor activated(vf_graph *graph, const vf_conv_layer *layer, vf_tensor x) {
    return activate(graph, vf_conv_apply(graph, layer, x));
}

// What an outer convolution reads for its first `rows` outputs: x, mirrored at both ends.
static vf_tensor reflect(vf_graph *graph, vf_tensor x, int64_t rows) {
    const int margin = OUTER_TAPS / 2;
    vf_require(graph, VF_OP_GATHER, vf_shape_of(graph, x).rows < 1 << FLT_MANT_DIG,
               "a float must be able to count the samples");
    float last = (float)(vf_shape_of(graph, x).rows - 1);
    vf_tensor row = vf_arange(graph, vf_even_shape(graph, rows + OUTER_TAPS - 1, 1));
    row = vf_abs(graph, vf_add_scalar(graph, row, (float)-margin));
    vf_tensor from_last = vf_abs(graph, vf_add_scalar(graph, row, -last));
    return vf_gather(graph, x, vf_add_scalar(graph, vf_scale(graph, from_last, -1), last));
}

static vf_tensor predictor_features(vf_graph *graph, const univnet_kernel_predictor *p,
                                    vf_tensor mel) {
    vf_tensor z = activated(graph, &p->entry, mel);
    for (int r = 0; r < UNIVNET_PREDICTOR_BLOCKS; r++)
        z = vf_add(graph, z,
                   activated(graph, &p->blocks[r][1], activated(graph, &p->blocks[r][0], z)));
    return z;
}

// Each layer's kernels are predicted only when they are due.
static vf_tensor apply_stage(vf_graph *graph, const univnet_stage *s, const univnet_config *c,
                             vf_tensor x, vf_tensor mel) {
    const univnet_kernel_predictor *p = &s->predictor;
    int width = c->channels, floats = kernel_floats(c);
    vf_tensor z = predictor_features(graph, p, mel);
    x = vf_conv_apply(graph, &s->upsampler, activate(graph, x));
    for (int j = 0; j < c->layers && vf_graph_ok(graph); j++) {
        vf_tensor kernels = vf_conv_apply_part(graph, &p->kernels, z, j * floats, floats);
        vf_tensor biases = vf_conv_apply_part(graph, &p->biases, z, j * 2 * width, 2 * width);
        vf_tensor y = activated(graph, &s->convs[j], activate(graph, x));
        y = vf_variable_conv(graph, y, kernels, biases);
        vf_tensor gate = vf_sigmoid(graph, vf_channels_of(graph, y, 0, width));
        x = vf_affine(graph, gate, vf_tanh(graph, vf_channels_of(graph, y, width, width)), x);
    }
    return x;
}

void vf_univnet_build(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const tortoise_univnet *u = &((const tortoise *)model)->vocoder;
    const univnet_config *c = &u->config;
    int64_t frames = vf_diffusion_frames(vf_tortoise_codes_in(model, lengths));
    int64_t all = frames + UNIVNET_ADDED_FRAMES;
    vf_tensor mel = vf_fixed_length_input(graph, "mel", all, DIFFUSION_BANDS);
    vf_tensor x = vf_fixed_length_input(graph, "noise", all, c->noise_channels);
    x = vf_conv_apply(graph, &u->entry, reflect(graph, x, all));
    for (int i = 0; i < c->stages; i++)
        x = apply_stage(graph, &u->stages[i], c, x, mel);
    x = vf_conv_apply(graph, &u->exit, activate(graph, reflect(graph, x, frames * c->hop)));
    vf_output(graph, vf_tanh(graph, x), (vf_axes){0}, "audio");
}

const float *vf_univnet_vocode(const vf_model *model, vf_runner *runner, const float *mel,
                               int64_t codes, tortoise_noise noise, vf_error *error) {
    int channels = ((const tortoise *)model)->vocoder.config.noise_channels;
    int64_t frames = vf_diffusion_frames(codes), all = frames + UNIVNET_ADDED_FRAMES;
    float *padded = vf_buffer_of(runner, "univnet", "mel"),
          *x = vf_buffer_of(runner, "univnet", "noise");
    for (int64_t at = 0; at < all * DIFFUSION_BANDS; at++)
        padded[at] = at < frames * DIFFUSION_BANDS ? mel[at] : SILENT_MEL;
    for (int64_t at = 0; at < all * channels; at++)
        x[at] = (float)vf_tortoise_noise_at(noise, at % channels * all + at / channels);
    return vf_run(runner, "univnet", vf_tortoise_lengths_of(model, codes), error)
               ? vf_buffer_of(runner, "univnet", "audio")
               : NULL;
}
