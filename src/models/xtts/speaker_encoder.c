// An image has a row for each pixel, band after band. A 3x3 convolution gathers each pixel's
// neighbours in time into its channels, and then runs along the bands with a lane for each frame.
#include "models/xtts/speaker_encoder.h"

#include "graph/ops.h"

enum { FFT_SIZE = 512, WINDOW_SIZE = 400, BINS = FFT_SIZE / 2 + 1, BANDS = 64 };
enum { SIDE = 3, ATTENTION_CHANNELS = 128 };
enum { LAST_BANDS = BANDS >> (XTTS_RESNET_STAGES - 1) };

#define PREEMPHASIS 0.97F
#define MIN_VARIANCE 1e-5F

const vf_mel_settings vf_xtts_speaker_mel = {.rate = 16000,
                                             .fft_size = FFT_SIZE,
                                             .hop = 160,
                                             .window_size = WINDOW_SIZE,
                                             .bands = BANDS,
                                             .reflected = FFT_SIZE / 2,
                                             .high_hz = 8000,
                                             .is_htk = true,
                                             .is_power = true,
                                             .is_hamming = true,
                                             .has_unit_peaks = true,
                                             .offset = 1e-6F};

static void fill_preemphasis(const vf_param *param, uint64_t seed, int64_t row, float *values) {
    (void)param, (void)seed, (void)row;
    memcpy(values, (const float[]){-PREEMPHASIS, 1}, sizeof(float[2]));
}

static void fill_window(const vf_param *param, uint64_t seed, int64_t row, float *values) {
    (void)seed, (void)row;
    for (int i = 0; i < param->shape.channels; i++)
        values[i] = (float)vf_mel_window(&vf_xtts_speaker_mel, (FFT_SIZE - WINDOW_SIZE) / 2 + i);
}

static void fill_filters(const vf_param *param, uint64_t seed, int64_t bin, float *values) {
    (void)param, (void)seed;
    for (int band = 0; band < BANDS; band++) {
        float weights[BINS];
        vf_mel_filter(&vf_xtts_speaker_mel, band, weights);
        values[band] = weights[bin];
    }
}

// The original keeps its mel's constants among its weights, so a whole file has them.
static void declare_mel_constants(const vf_scope *s) {
    vf_param preemphasis = vf_vector_param(VF_BUFFER, 2, fill_preemphasis);
    preemphasis.axes = (vf_axes){3, {1, 1, 2}};
    vf_scope_add(s, preemphasis, false, "torch_spec.0", ".filter");
    vf_scope_add(s, vf_vector_param(VF_BUFFER, WINDOW_SIZE, fill_window), false,
                 "torch_spec.1.spectrogram", ".window");
    vf_scope_add(s, vf_matrix_param(BINS, BANDS, fill_filters, 1, 1), false,
                 "torch_spec.1.mel_scale", ".fb");
}

static int declare_kernel(const vf_scope *scope, int in, int out, int side, const char *name) {
    int fan = side * side * in;
    vf_param kernel = vf_matrix_param(out, fan, vf_fill_uniform, fan, 1);
    kernel.axes = (vf_axes){4, {out, in, side, side}, side * side};
    return vf_scope_add(scope, kernel, true, name, ".weight");
}

static vf_batch_norm_layer declare_norm(const vf_scope *scope, int channels, const char *name) {
    return vf_batch_norm_declare(scope->params, channels,
                                 vf_scope_within(scope, "%s", name).prefix);
}

static void declare_block(xtts_resnet_block *b, int in, int out, bool halves, const vf_scope *s) {
    int squeezed = out / XTTS_SQUEEZE_RATIO;
    b->first_kernel = declare_kernel(s, in, out, SIDE, "conv1");
    b->first_norm = declare_norm(s, out, "bn1");
    b->second_kernel = declare_kernel(s, out, out, SIDE, "conv2");
    b->second_norm = declare_norm(s, out, "bn2");
    b->squeeze = vf_linear_declare(s, out, squeezed, 2, vf_fill_uniform, "se.fc.0");
    b->excite = vf_linear_declare(s, squeezed, out, 2, vf_fill_uniform, "se.fc.2");
    if (!halves)
        return;
    b->skip_kernel = declare_kernel(s, in, out, 1, "downsample.0");
    b->skip_norm = declare_norm(s, out, "downsample.1");
}

void vf_xtts_speaker_encoder_declare(xtts_speaker_encoder *e, xtts_resnet_spec spec,
                                     const vf_scope *s) {
    int channels = spec.channels[0], first = s->params->count;
    e->spec = spec;
    e->entry_kernel = declare_kernel(s, 1, channels, SIDE, "conv1");
    e->entry_bias =
        vf_scope_add(s, vf_vector_param(VF_WEIGHT, channels, NULL), false, "conv1", ".bias");
    e->entry_norm = declare_norm(s, channels, "bn1");
    for (int i = 0; i < XTTS_RESNET_STAGES; i++)
        for (int j = 0; j < spec.blocks[i]; j++) {
            const vf_scope block = vf_scope_within(s, "layer%d.%d.", i + 1, j);
            declare_block(&e->blocks[i][j], channels, spec.channels[i], i && !j, &block);
            channels = spec.channels[i];
        }

    declare_mel_constants(s);
    channels *= LAST_BANDS;
    e->attention_in =
        vf_linear_declare(s, channels, ATTENTION_CHANNELS, 3, vf_fill_uniform, "attention.0");
    e->attention_norm = declare_norm(s, ATTENTION_CHANNELS, "attention.2");
    e->attention_out =
        vf_linear_declare(s, ATTENTION_CHANNELS, channels, 3, vf_fill_uniform, "attention.3");
    e->exit = vf_linear_declare(s, 2 * channels, spec.out_channels, 2, vf_fill_uniform, "fc");
    vf_params_freeze(s->params, (vf_param_range){first, s->params->count});
}

static void standardise(float *values, int64_t count) {
    double mean = 0, variance = 0;
    for (int64_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    for (int64_t i = 0; i < count; i++)
        variance += (values[i] - mean) * (values[i] - mean) / (double)count;
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)((values[i] - mean) / sqrt(variance + MIN_VARIANCE));
}

int64_t vf_xtts_speaker_image(vf_mel *mel, float *samples, int64_t count, float *image) {
    float before = samples[1]; // mirrored
    for (int64_t i = 0; i < count; i++) {
        float sample = samples[i];
        samples[i] -= PREEMPHASIS * before;
        before = sample;
    }

    int64_t frames = vf_mel_frame_count(&vf_xtts_speaker_mel, count);
    for (int64_t frame = 0; frame < frames; frame++) {
        float levels[BANDS];
        vf_mel_frames(mel, (vf_excerpt){samples, 0, count}, frame, 1, levels);
        for (int band = 0; band < BANDS; band++)
            image[band * frames + frame] = levels[band];
    }
    for (int band = 0; band < BANDS; band++)
        standardise(image + band * frames, frames);
    return frames;
}

// How convolutions of one stride read images of one size.
typedef struct {
    int stride, bands, frames; // the last two of their output
    vf_tensor
        neighbours; // for each band read and frame written, three pixels' rows; -1 for padding
} sweep;

// The pixels are numbered from 1 at first, since it is zeros that pad.
static sweep sweep_over(vf_graph *graph, int bands, int frames, int stride) {
    int kept = (int)vf_ceil_div(frames, stride), width = (int)vf_round_up(frames + 2, stride);
    vf_tensor x = vf_arange(graph, vf_even_shape(graph, (int64_t)bands * frames, 1));
    x = vf_reshape(graph, vf_add_scalar(graph, x, 1), frames); // [bands, frames]
    x = vf_concat_channels(graph, x,
                           vf_fill(graph, vf_even_shape(graph, bands, width - frames), 0));
    x = vf_slice_rows(graph, vf_reshape(graph, x, 1), -1,
                      vf_even_shape(graph, (int64_t)bands * width + SIDE - stride, 1));
    x = vf_reshape(graph, vf_unfold(graph, x, SIDE, stride, 0), SIDE * width / stride);
    x = vf_reshape(graph, vf_channels_of(graph, x, 0, SIDE * kept), 1);
    return (sweep){stride, bands / stride, kept, vf_add_scalar(graph, x, -1)};
}

// Each pixel's channels, between those of the frames before and after it.
static vf_tensor patches_of(vf_graph *graph, sweep s, vf_tensor image) {
    return vf_reshape(graph, vf_gather(graph, image, s.neighbours),
                      SIDE * vf_shape_of(graph, image).channels);
}

static vf_tensor convolve(vf_graph *graph, sweep s, vf_tensor patches, int kernel, int side,
                          vf_tensor bias) {
    vf_geometry along_bands = {side, s.stride, .padding = side / 2, .lanes = s.frames};
    return vf_conv(graph, patches, vf_read(graph, kernel), bias, along_bands);
}

static vf_tensor relu(vf_graph *graph, vf_tensor x) {
    return vf_leaky_relu(graph, x, 0);
}

static vf_tensor relu_and_norm(vf_graph *graph, const vf_batch_norm_layer *norm, vf_tensor x) {
    return vf_batch_norm_eval(graph, norm, relu(graph, x), VF_NONE);
}

// A layer takes a clip's rows, and a mean over them belongs to no clip.
static vf_tensor as_clip(vf_graph *graph, vf_tensor row) {
    return vf_repeat(graph, row, vf_even_shape(graph, 1, 1));
}

static vf_tensor excitation(vf_graph *graph, const xtts_resnet_block *b, vf_tensor image) {
    vf_tensor x = as_clip(graph, vf_mean_row(graph, image, VF_NONE));
    x = vf_linear_apply(graph, b->excite, relu(graph, vf_linear_apply(graph, b->squeeze, x)));
    return vf_mean_row(graph, vf_sigmoid(graph, x), VF_NONE);
}

static vf_tensor residual_block(vf_graph *graph, const xtts_resnet_block *b, sweep first,
                                sweep second, vf_tensor x) {
    vf_tensor patches = patches_of(graph, first, x);
    vf_tensor y = convolve(graph, first, patches, b->first_kernel, SIDE, VF_NONE);
    if (first.stride > 1) {
        int channels = vf_shape_of(graph, x).channels;
        x = vf_channels_of(graph, patches, channels, channels);
        x = convolve(graph, first, x, b->skip_kernel, 1, VF_NONE);
        x = vf_batch_norm_eval(graph, &b->skip_norm, x, VF_NONE);
    }
    patches = patches_of(graph, second, relu_and_norm(graph, &b->first_norm, y));
    y = convolve(graph, second, patches, b->second_kernel, SIDE, VF_NONE);
    y = vf_batch_norm_eval(graph, &b->second_norm, y, VF_NONE);
    return relu(graph, vf_affine(graph, y, excitation(graph, b, y), x));
}

// A row for each frame, which holds [channel][band].
static vf_tensor frames_of(vf_graph *graph, vf_tensor image, int frames) {
    vf_tensor columns = VF_NONE;
    for (int band = 0; band < LAST_BANDS; band++) {
        vf_tensor x = vf_slice_rows(graph, image, band * frames, vf_even_shape(graph, frames, 1));
        x = vf_reshape(graph, x, 1);
        columns = band ? vf_concat_channels(graph, columns, x) : x;
    }
    return vf_reshape(graph, columns, LAST_BANDS * vf_shape_of(graph, image).channels);
}

// The mean and the deviation of the frames, under weights that each channel chooses for itself.
static vf_tensor pool(vf_graph *graph, const xtts_speaker_encoder *e, vf_tensor x, int frames) {
    vf_tensor w = vf_linear_apply(graph, e->attention_in, x);
    w = vf_linear_apply(graph, e->attention_out, relu_and_norm(graph, &e->attention_norm, w));
    vf_tensor weighted =
        vf_multiply(graph, x, vf_scale(graph, vf_softmax(graph, w), (float)frames));
    vf_tensor mean = vf_mean_row(graph, weighted, VF_NONE);
    vf_tensor mean_square = vf_mean_row(graph, weighted, x);
    vf_tensor variance = vf_subtract(graph, mean_square, vf_multiply(graph, mean, mean));
    return vf_concat_channels(graph, mean, vf_pow(graph, variance, 0.5F, MIN_VARIANCE));
}

vf_tensor vf_xtts_speaker_encoder_apply(vf_graph *graph, const xtts_speaker_encoder *e,
                                        vf_tensor pixels) {
    sweep level = sweep_over(graph, BANDS, (int)(vf_shape_of(graph, pixels).rows / BANDS), 1);
    vf_tensor x = patches_of(graph, level, pixels);
    x = convolve(graph, level, x, e->entry_kernel, SIDE, vf_read(graph, e->entry_bias));
    x = relu_and_norm(graph, &e->entry_norm, x);
    for (int i = 0; i < XTTS_RESNET_STAGES; i++) {
        sweep entry = level;
        if (i) {
            entry = sweep_over(graph, level.bands, level.frames, 2);
            level = sweep_over(graph, entry.bands, entry.frames, 1);
        }
        for (int j = 0; j < e->spec.blocks[i]; j++)
            x = residual_block(graph, &e->blocks[i][j], j ? level : entry, level, x);
    }
    x = pool(graph, e, frames_of(graph, x, level.frames), level.frames);
    return vf_linear_apply(graph, e->exit, as_clip(graph, x));
}
