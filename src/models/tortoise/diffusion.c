// The diffusion decoder's networks. Each part is a graph of its own, by how often it runs: once for
// a recording of the voice, once for a sentence, once for all timesteps, and at each step.
//
// A guided step takes its two passes as the lanes of one clip, so that each weight is read once.
#include "models/tortoise/diffusion.h"

enum { MAX_CHANNELS = 8192, MAX_IDS = 1 << 17 };
enum { UNUSED_BLOCKS = 3 };

// Relative positions fall into T5's buckets: half for each direction, and half of those for the
// nearest distances, one each. The others grow geometrically up to MAX_DISTANCE.
enum { BUCKETS = 32, EXACT_DISTANCES = BUCKETS / 4, MAX_DISTANCE = 64 };

void vf_diffusion_read_config(vf_config *config, diffusion_config *c) {
    c->channels = vf_config_int(config, TORTOISE_DIFFUSION "model_channels", 4, MAX_CHANNELS);
    c->layers = vf_config_int(config, TORTOISE_DIFFUSION "num_layers", 0, DIFFUSION_MAX_LAYERS);
    c->heads = vf_config_int(config, TORTOISE_DIFFUSION "num_heads", 1, c->channels);
    vf_config_require(config, TORTOISE_DIFFUSION "model_channels",
                      c->channels % 4 == 0 && c->channels % c->heads == 0,
                      "be a multiple of 4 and of the %d heads", c->heads);
    c->latent_channels =
        vf_config_int(config, TORTOISE_DIFFUSION "in_latent_channels", 1, 2 * MAX_CHANNELS);
    c->tokens = vf_config_int(config, TORTOISE_DIFFUSION "in_tokens", 1, MAX_IDS);
    int in = vf_config_int(config, TORTOISE_DIFFUSION "in_channels", 1, MAX_CHANNELS);
    int out = vf_config_int(config, TORTOISE_DIFFUSION "out_channels", 1, MAX_CHANNELS);
    vf_config_require(config, TORTOISE_DIFFUSION "in_channels", in == DIFFUSION_BANDS,
                      "be %d, the bands of its mel", DIFFUSION_BANDS);
    vf_config_require(config, TORTOISE_DIFFUSION "out_channels", out == 2 * DIFFUSION_BANDS,
                      "be %d: the noise in each band, and then a variance", 2 * DIFFUSION_BANDS);
    c->voice_frames = DIFFUSION_VOICE_FRAMES;
    c->is_replayed = config->batch != NULL;
}

// ---- Parameters.

static vf_scope root_of(vf_params *params) {
    return (vf_scope){params, TORTOISE_DIFFUSION_PREFIX, .is_frozen = true};
}

// Those that meet a mel are small, and stay float32 in any precision.
static vf_conv_layer declare_conv(const vf_scope *scope, int in, int out, int stride,
                                  const char *name) {
    vf_conv_spec spec = vf_plain_conv(in, out, 3);
    spec.stride = stride;
    spec.is_frozen = in != DIFFUSION_BANDS && out != 2 * DIFFUSION_BANDS;
    return vf_conv_declare(scope->params, spec, "%s%s", scope->prefix, name);
}

static diffusion_attention declare_attention(vf_scope scope, int width, int heads) {
    diffusion_attention a = {vf_attention_block_declare(&scope, width, heads)};
    a.biases = vf_scope_add(&scope, vf_matrix_param(BUCKETS, heads, NULL, 1, 1), false,
                            "relative_pos_embeddings.relative_attention_bias", ".weight");
    return a;
}

void vf_diffusion_declare_voice(vf_model *model, vf_params *params) {
    tortoise_diffusion *d = &((tortoise *)model)->diffusion;
    const vf_scope root = root_of(params), scope = vf_scope_within(&root, "contextual_embedder.");
    int width = d->config.channels;
    d->voice_convs[0] = declare_conv(&scope, DIFFUSION_BANDS, width, 2, "0");
    d->voice_convs[1] = declare_conv(&scope, width, 2 * width, 2, "1");
    for (int i = 0; i < DIFFUSION_VOICE_BLOCKS; i++)
        d->voice_blocks[i] =
            declare_attention(vf_scope_within(&scope, "%d.", 2 + i), 2 * width, d->config.heads);
}

void vf_diffusion_declare_conditioning(vf_model *model, vf_params *params) {
    tortoise_diffusion *d = &((tortoise *)model)->diffusion;
    const diffusion_config *c = &d->config;
    const vf_scope root = root_of(params), scope = vf_scope_within(&root, "latent_conditioner.");
    d->latent_conv = declare_conv(&scope, c->latent_channels, c->channels, 1, "0");
    for (int i = 0; i < DIFFUSION_LATENT_BLOCKS; i++)
        d->latent_blocks[i] =
            declare_attention(vf_scope_within(&scope, "%d.", 1 + i), c->channels, c->heads);
    d->latent_norm = vf_block_norm_declare(&root, c->channels, "code_norm");
}

// The integrator's layers come first, and the last few have no attention.
static bool is_full(const diffusion_config *c, int layer) {
    return layer < vf_diffusion_all_layers(c) - DIFFUSION_BARE_LAYERS;
}

static vf_scope scope_of_layer(vf_params *params, int layer, const char *part) {
    const vf_scope root = root_of(params);
    return layer < DIFFUSION_INTEGRATOR_LAYERS
               ? vf_scope_within(&root, "conditioning_timestep_integrator.%d.%s", layer, part)
               : vf_scope_within(&root, "layers.%d.%s", layer - DIFFUSION_INTEGRATOR_LAYERS, part);
}

static vf_scope scope_of_residual_block(const diffusion_config *c, vf_params *params, int layer) {
    return scope_of_layer(params, layer, is_full(c, layer) ? "resblk." : "");
}

void vf_diffusion_declare_timesteps(vf_model *model, vf_params *params) {
    tortoise_diffusion *d = &((tortoise *)model)->diffusion;
    const vf_scope root = root_of(params);
    int width = d->config.channels;
    d->time_in = vf_linear_declare(&root, width, width, 2, NULL, "time_embed.0");
    d->time_out = vf_linear_declare(&root, width, width, 2, NULL, "time_embed.2");
    for (int i = 0; i < vf_diffusion_all_layers(&d->config); i++) {
        const vf_scope scope = scope_of_residual_block(&d->config, params, i);
        d->layers[i].time = vf_linear_declare(&scope, width, 2 * width, 2, NULL, "emb_layers.1");
    }
}

static void declare_layer(diffusion_layer *l, const diffusion_config *c, vf_params *params,
                          int index) {
    const vf_scope scope = scope_of_residual_block(c, params, index);
    l->in_norm = vf_block_norm_declare(&scope, c->channels, "in_layers.0");
    l->in = vf_linear_declare(&scope, c->channels, c->channels, 3, NULL, "in_layers.2");
    l->out_norm = vf_block_norm_declare(&scope, c->channels, "out_layers.0");
    l->out = declare_conv(&scope, c->channels, c->channels, 1, "out_layers.3");
    if (is_full(c, index))
        l->attention =
            declare_attention(scope_of_layer(params, index, "attn."), c->channels, c->heads);
}

void vf_diffusion_declare_step(vf_model *model, vf_params *params) {
    tortoise_diffusion *d = &((tortoise *)model)->diffusion;
    const vf_scope root = root_of(params);
    int width = d->config.channels;
    vf_param column = {.shape = vf_shared_shape(1, width), .axes = {3, {1, width, 1}, 1}};
    d->unconditioned = vf_scope_add(&root, column, false, "unconditioned_embedding", "");
    d->entry = declare_conv(&root, DIFFUSION_BANDS, width, 1, "inp_block");
    d->joiner = vf_linear_declare(&root, 2 * width, width, 3, NULL, "integrating_conv");
    for (int i = 0; i < vf_diffusion_all_layers(&d->config); i++)
        declare_layer(&d->layers[i], &d->config, params, i);
    d->exit_norm = vf_block_norm_declare(&root, width, "out.0");
    d->exit = declare_conv(&root, width, 2 * DIFFUSION_BANDS, 1, "out.2");
}

void vf_diffusion_declare_unused(vf_model *model, vf_params *params) {
    const diffusion_config *c = &((tortoise *)model)->diffusion.config;
    const vf_scope root = root_of(params);
    vf_scope_add(&root, vf_matrix_param(c->tokens, c->channels, NULL, 1, 1), false,
                 "code_embedding", ".weight");
    for (int i = 0; i < UNUSED_BLOCKS; i++)
        declare_attention(vf_scope_within(&root, "code_converter.%d.", i), c->channels, c->heads);
    declare_conv(&root, c->channels, DIFFUSION_BANDS, 1, "mel_head");
}

// ---- Layers.

// What all layers of a graph share.
typedef struct {
    vf_graph *graph;
    int lanes;
    vf_tensor buckets; // of each relative position
} pass;

static pass begin(vf_graph *graph, int lanes) {
    vf_shape positions = vf_shared_shape(2 * MAX_DISTANCE + 1, 1);
    return (pass){graph, lanes, vf_input(graph, "buckets", positions, (vf_axes){0})};
}

static int bucket_of(int ahead) {
    int distance = abs(ahead), later = ahead > 0 ? BUCKETS / 2 : 0;
    if (distance < EXACT_DISTANCES)
        return later + distance;
    double share =
        log((double)distance / EXACT_DISTANCES) / log((double)MAX_DISTANCE / EXACT_DISTANCES);
    return later + (int)fmin(EXACT_DISTANCES * (1 + share), 2 * EXACT_DISTANCES - 1);
}

const float *vf_diffusion_run(vf_runner *runner, const char *graph, vf_lengths lengths,
                              vf_error *error) {
    float *buckets = vf_buffer_of(runner, graph, "buckets");
    for (int ahead = -MAX_DISTANCE; ahead <= MAX_DISTANCE; ahead++)
        *buckets++ = (float)bucket_of(ahead);
    return vf_run(runner, graph, lengths, error) ? vf_buffer_of(runner, graph, "output") : NULL;
}

static vf_tensor convolve(pass p, vf_conv_layer layer, vf_tensor x) {
    layer.spec.columns = p.lanes;
    return vf_conv_apply(p.graph, &layer, x);
}

// The biases count for the root of a head's depth.
static vf_tensor attention_block(pass p, const diffusion_attention *a, vf_tensor x) {
    vf_graph *graph = p.graph;
    int depth = vf_shape_of(graph, x).channels / a->block.heads;
    vf_tensor bias = vf_gather(graph, vf_read(graph, a->biases), p.buckets);
    bias = vf_scale(graph, bias, sqrtf((float)depth));
    vf_tensor y = vf_block_norm_apply(graph, a->block.norm, x, p.lanes);
    y = vf_attention_block_attend(graph, &a->block, y, p.lanes, bias);
    return vf_add(graph, x, vf_linear_apply(graph, a->block.out, y));
}

// norm(x) (1 + s) + b, where `film` is a shared row of s and then b. They join the norm's own row.
static vf_tensor modulated_norm(pass p, vf_norm_layer norm, vf_tensor x, vf_tensor film) {
    vf_graph *graph = p.graph;
    int width = vf_shape_of(graph, x).channels;
    vf_tensor gain = vf_add_scalar(graph, vf_channels_of(graph, film, 0, width), 1);
    vf_tensor shift = vf_channels_of(graph, film, width, width);
    shift = vf_affine(graph, gain, vf_read(graph, norm.bias), shift);
    gain = vf_multiply(graph, gain, vf_read(graph, norm.weight));
    return vf_affine(graph, vf_block_norm_plain(graph, norm, x, p.lanes), gain, shift);
}

static vf_tensor residual_block(pass p, const diffusion_layer *l, vf_tensor x, vf_tensor film) {
    vf_graph *graph = p.graph;
    vf_tensor y = vf_silu(graph, vf_block_norm_apply(graph, l->in_norm, x, p.lanes));
    y = modulated_norm(p, l->out_norm, vf_linear_apply(graph, l->in, y), film);
    return vf_add(graph, x, convolve(p, l->out, vf_silu(graph, y)));
}

static vf_tensor apply_layers(pass p, const tortoise_diffusion *d, int first, int end, vf_tensor x,
                              vf_tensor time) {
    int film_channels = 2 * d->config.channels;
    for (int i = first; i < end && vf_graph_ok(p.graph); i++) {
        vf_tensor film = vf_channels_of(p.graph, time, i * film_channels, film_channels);
        x = residual_block(p, &d->layers[i], x, film);
        if (is_full(&d->config, i))
            x = attention_block(p, &d->layers[i].attention, x);
    }
    return x;
}

// ---- Graphs.

void vf_diffusion_build_voice(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    (void)lengths;
    const tortoise_diffusion *d = &((const tortoise *)model)->diffusion;
    pass p = begin(graph, 1);
    vf_tensor x = vf_fixed_length_input(graph, "mel", d->config.voice_frames, DIFFUSION_BANDS);
    x = convolve(p, d->voice_convs[1], convolve(p, d->voice_convs[0], x));
    for (int i = 0; i < DIFFUSION_VOICE_BLOCKS && vf_graph_ok(graph); i++)
        x = attention_block(p, &d->voice_blocks[i], x);
    vf_output(graph, vf_mean_row(graph, x, VF_NONE), (vf_axes){0}, "output");
}

const float *vf_diffusion_embed_voice(const vf_model *model, vf_runner *runner, const float *mel,
                                      vf_error *error) {
    size_t frames = (size_t)((const tortoise *)model)->diffusion.config.voice_frames;
    memcpy(vf_buffer_of(runner, "diffusion_voice", "mel"), mel,
           frames * sizeof(float[DIFFUSION_BANDS]));
    return vf_diffusion_run(runner, "diffusion_voice", (vf_lengths){0}, error);
}

void vf_diffusion_build_conditioning(const vf_model *model, vf_graph *graph,
                                     const vf_lengths *lengths) {
    const tortoise_diffusion *d = &((const tortoise *)model)->diffusion;
    int64_t codes = vf_tortoise_codes_in(model, lengths);
    pass p = begin(graph, 1);
    vf_tensor x = vf_fixed_length_input(graph, "latents", codes, d->config.latent_channels);
    vf_tensor voice =
        vf_input(graph, "voice", vf_shared_shape(1, 2 * d->config.channels), (vf_axes){0});
    vf_tensor nearest = vf_fixed_length_input(graph, "nearest", vf_diffusion_frames(codes), 1);
    x = convolve(p, d->latent_conv, x);
    for (int i = 0; i < DIFFUSION_LATENT_BLOCKS && vf_graph_ok(graph); i++)
        x = attention_block(p, &d->latent_blocks[i], x);
    x = modulated_norm(p, d->latent_norm, x, voice);
    vf_output(graph, vf_gather(graph, x, nearest), (vf_axes){0}, "output");
}

const float *vf_diffusion_condition(const vf_model *model, vf_runner *runner, const float *latents,
                                    int64_t codes, const float *voice, vf_error *error) {
    const diffusion_config *c = &((const tortoise *)model)->diffusion.config;
    const char *graph = "diffusion_conditioning";
    memcpy(vf_buffer_of(runner, graph, "latents"), latents,
           (size_t)(codes * c->latent_channels) * sizeof *latents);
    memcpy(vf_buffer_of(runner, graph, "voice"), voice, 2 * (size_t)c->channels * sizeof *voice);
    float *nearest = vf_buffer_of(runner, graph, "nearest");
    for (int64_t frame = 0, frames = vf_diffusion_frames(codes); frame < frames; frame++)
        nearest[frame] = (float)vf_floor_div(frame * codes, frames);
    return vf_diffusion_run(runner, graph, vf_tortoise_lengths_of(model, codes), error);
}

// Some layers' s and b, side by side. Joining halves copies far less than joining one at a time.
static vf_tensor films_of(vf_graph *graph, const diffusion_layer *layers, int count, vf_tensor e) {
    if (count == 1)
        return vf_linear_apply(graph, layers->time, e);
    vf_tensor left = films_of(graph, layers, count / 2, e);
    return vf_concat_channels(graph, left,
                              films_of(graph, layers + count / 2, count - count / 2, e));
}

// A row for each step.
void vf_diffusion_build_timesteps(const vf_model *model, vf_graph *graph,
                                  const vf_lengths *lengths) {
    (void)lengths;
    const tortoise_diffusion *d = &((const tortoise *)model)->diffusion;
    vf_tensor e =
        vf_fixed_length_input(graph, "sinusoids", d->config.sampling.steps, d->config.channels);
    e = vf_silu(graph, vf_linear_apply(graph, d->time_in, e));
    e = vf_silu(graph, vf_linear_apply(graph, d->time_out, e));
    vf_output(graph, films_of(graph, d->layers, vf_diffusion_all_layers(&d->config), e),
              (vf_axes){0}, "time");
}

static vf_tensor as_lanes(pass p, vf_tensor first, vf_tensor second) {
    if (p.lanes == 1)
        return first;
    return vf_reshape(p.graph, vf_concat_channels(p.graph, first, second),
                      vf_shape_of(p.graph, first).channels);
}

// `integrating_conv` takes the mel's channels and then the conditioning's. The first half of its
// sum is the same in both passes.
static vf_tensor join(pass p, const tortoise_diffusion *d, vf_tensor mel, vf_tensor conditioning) {
    vf_graph *graph = p.graph;
    int width = d->config.channels;
    vf_tensor weight = vf_read(graph, d->joiner.weight), bias = vf_read(graph, d->joiner.bias);
    vf_tensor x = vf_conv_apply(graph, &d->entry, mel);
    x = vf_linear(graph, x, vf_channels_of(graph, weight, 0, width), bias);
    x = as_lanes(p, x, x);
    return vf_add(
        graph, x,
        vf_linear(graph, conditioning, vf_channels_of(graph, weight, width, width), VF_NONE));
}

void vf_diffusion_build_step(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const tortoise_diffusion *d = &((const tortoise *)model)->diffusion;
    const diffusion_config *c = &d->config;
    int64_t frames = vf_diffusion_frames(vf_tortoise_codes_in(model, lengths));
    pass p = begin(graph, vf_diffusion_passes(c));
    vf_tensor mel = vf_fixed_length_input(graph, "mel", frames, DIFFUSION_BANDS);
    vf_tensor x = vf_fixed_length_input(graph, "conditioning", frames, c->channels);
    vf_tensor time =
        vf_input(graph, "time", vf_shared_shape(1, vf_diffusion_time_channels(c)), (vf_axes){0});

    x = as_lanes(p, x, vf_repeat(graph, vf_read(graph, d->unconditioned), vf_shape_of(graph, x)));
    x = apply_layers(p, d, 0, DIFFUSION_INTEGRATOR_LAYERS, x, time);
    x = join(p, d, mel, x);
    x = apply_layers(p, d, DIFFUSION_INTEGRATOR_LAYERS, vf_diffusion_all_layers(c), x, time);
    x = vf_silu(graph, vf_block_norm_apply(graph, d->exit_norm, x, p.lanes));
    vf_output(graph, convolve(p, d->exit, x), (vf_axes){0}, "output");
}
