// The encoders are x-transformers': RMS norms before each branch, rotary positions, and GEGLU.
#include "models/tortoise/clvp.h"

enum { HEAD_CHANNELS = 64, ROTARY_PAIRS = 16 };
enum { MAX_CHANNELS = 16384, MAX_IDS = 1 << 17 };

#define RMS_FLOOR 1e-8F
#define NORM_EPSILON 1e-5F
#define SHORTEST_LATENT 1e-12

static clvp_encoder_config read_encoder(vf_config *config, const char *tokens, const char *width,
                                        const char *layers, const char *heads) {
    clvp_encoder_config c = {vf_config_int(config, tokens, 1, MAX_IDS)};
    c.width = vf_config_int(config, width, 1, MAX_CHANNELS);
    c.layers = vf_config_int(config, layers, 1, CLVP_MAX_LAYERS);
    c.heads = vf_config_int(config, heads, 1, MAX_CHANNELS / HEAD_CHANNELS);
    return c;
}

void vf_clvp_read_config(vf_config *config, clvp_config *c) {
    c->text = read_encoder(config, TORTOISE_CLVP "num_text_tokens", TORTOISE_CLVP "dim_text",
                           TORTOISE_CLVP "text_enc_depth", TORTOISE_CLVP "text_heads");
    c->speech = read_encoder(config, TORTOISE_CLVP "num_speech_tokens", TORTOISE_CLVP "dim_speech",
                             TORTOISE_CLVP "speech_enc_depth", TORTOISE_CLVP "speech_heads");
    c->latent_channels = vf_config_int(config, TORTOISE_CLVP "dim_latent", 1, MAX_CHANNELS);
    vf_config_require(config, TORTOISE_CLVP "use_xformers",
                      vf_config_flag(config, TORTOISE_CLVP "use_xformers"),
                      "be true, as in the published CLVP; false is another network");
}

static int declare_vector(const vf_scope *scope, int size, const char *name) {
    return vf_scope_add(scope, vf_vector_param(VF_WEIGHT, size, NULL), false, name, "");
}

static int declare_projection(const vf_scope *scope, int in, int out, const char *name) {
    return vf_scope_add(scope, vf_matrix_param(out, in, NULL, 1, 1), true, name, ".weight");
}

static clvp_layer declare_layer(const vf_scope *scope, clvp_encoder_config c, int index) {
    static const char *const thirds[] = {"1.wrap.to_q", "1.wrap.to_k", "1.wrap.to_v"};
    const vf_scope first = vf_scope_within(scope, "attn_layers.layers.%d.", 2 * index);
    const vf_scope second = vf_scope_within(scope, "attn_layers.layers.%d.", 2 * index + 1);
    int inner = c.heads * HEAD_CHANNELS;
    clvp_layer l = {declare_vector(&first, c.width, "0.0.g")};
    for (int i = 0; i < VF_COUNT(thirds); i++)
        l.qkv[i] = declare_projection(&first, c.width, inner, thirds[i]);
    l.attention_out = vf_linear_declare(&first, inner, c.width, 2, NULL, "1.wrap.to_out");
    l.feed_forward_gain = declare_vector(&second, c.width, "0.0.g");
    l.feed_forward_in =
        vf_linear_declare(&second, c.width, 4 * c.width, 2, NULL, "1.wrap.net.0.proj");
    l.feed_forward_out = vf_linear_declare(&second, 2 * c.width, c.width, 2, NULL, "1.wrap.net.3");
    return l;
}

// The two ends stay float32 in any precision, since scores differ only in their later digits.
static void declare_encoder(clvp_encoder *e, clvp_encoder_config c, int latent_channels,
                            vf_params *params, const char *side) {
    const vf_scope root = {params, TORTOISE_CLVP_PREFIX, .is_frozen = true};
    const vf_scope scope = vf_scope_within(&root, "%s_transformer.transformer.", side);
    e->embedding = vf_params_add(params, vf_matrix_param(c.tokens, c.width, NULL, 1, 1),
                                 TORTOISE_CLVP_PREFIX "%s_emb.weight", side);
    for (int i = 0; i < c.layers; i++)
        e->layers[i] = declare_layer(&scope, c, i);
    e->frequencies = declare_vector(&scope, ROTARY_PAIRS, "attn_layers.rotary_pos_emb.inv_freq");
    e->norm = vf_norm_declare(&scope, c.width, NORM_EPSILON, false, "norm");
    e->to_latent = vf_params_add(params, vf_matrix_param(latent_channels, c.width, NULL, 1, 1),
                                 TORTOISE_CLVP_PREFIX "to_%s_latent.weight", side);
}

void vf_clvp_declare_text(vf_model *model, vf_params *params) {
    tortoise_clvp *clvp = &((tortoise *)model)->clvp;
    declare_encoder(&clvp->text, clvp->config.text, clvp->config.latent_channels, params, "text");
    clvp->temperature = vf_params_add(params, (vf_param){.shape = vf_shared_shape(1, 1)},
                                      TORTOISE_CLVP_PREFIX "temperature");
}

void vf_clvp_declare_speech(vf_model *model, vf_params *params) {
    tortoise_clvp *clvp = &((tortoise *)model)->clvp;
    declare_encoder(&clvp->speech, clvp->config.speech, clvp->config.latent_channels, params,
                    "speech");
}

static vf_tensor rms_norm(vf_graph *graph, vf_tensor x, int gain) {
    return vf_multiply(graph, vf_plain_rms_norm(graph, x, RMS_FLOOR), vf_read(graph, gain));
}

// The values are rotated too, and the result is not rotated back.
static vf_tensor attend(vf_graph *graph, const clvp_layer *l, vf_tensor x, int frequencies,
                        int heads) {
    x = rms_norm(graph, x, l->attention_gain);
    vf_tensor qkv = vf_project(graph, x, l->qkv[0]);
    for (int i = 1; i < VF_COUNT(l->qkv); i++)
        qkv = vf_concat_channels(graph, qkv, vf_project(graph, x, l->qkv[i]));
    qkv = vf_rotary(graph, qkv, vf_read(graph, frequencies), HEAD_CHANNELS);
    x = vf_attention(graph, qkv, VF_NONE, VF_NONE, heads, VF_ANY_REACH, 0);
    return vf_linear_apply(graph, l->attention_out, x);
}

static vf_tensor feed_forward(vf_graph *graph, const clvp_layer *l, vf_tensor x) {
    x = vf_linear_apply(graph, l->feed_forward_in, rms_norm(graph, x, l->feed_forward_gain));
    int half = vf_shape_of(graph, x).channels / 2;
    vf_tensor gate = vf_exact_gelu(graph, vf_channels_of(graph, x, half, half));
    x = vf_multiply(graph, gate, vf_channels_of(graph, x, 0, half));
    return vf_linear_apply(graph, l->feed_forward_out, x);
}

static void encode(vf_graph *graph, const clvp_encoder *e, clvp_encoder_config c, vf_tensor ids) {
    vf_tensor x = vf_embed(graph, e->embedding, VF_NO_PADDING_ID, ids);
    for (int i = 0; i < c.layers && vf_graph_ok(graph); i++) {
        x = vf_add(graph, x, attend(graph, &e->layers[i], x, e->frequencies, c.heads));
        x = vf_add(graph, x, feed_forward(graph, &e->layers[i], x));
    }
    x = vf_mean_row(graph, vf_layer_norm_apply(graph, e->norm, x), VF_NONE);
    x = vf_project(graph, vf_repeat(graph, x, vf_even_shape(graph, 1, 1)), e->to_latent);
    vf_output(graph, x, (vf_axes){0}, "latent");
}

// One 0 follows the tokens.
void vf_clvp_build_text(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const tortoise_clvp *clvp = &((const tortoise *)model)->clvp;
    vf_tensor ids = vf_fixed_length_input(graph, "symbols", lengths->symbols, 1);
    ids = vf_slice_rows(graph, ids, 0, vf_even_shape(graph, lengths->symbols + 1, 1));
    encode(graph, &clvp->text, clvp->config.text, ids);
    vf_output(graph, vf_exp(graph, vf_read(graph, clvp->temperature)), (vf_axes){0}, "scale");
}

void vf_clvp_build_speech(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const tortoise_clvp *clvp = &((const tortoise *)model)->clvp;
    encode(graph, &clvp->speech, clvp->config.speech,
           vf_fixed_length_input(graph, "codes", vf_tortoise_codes_in(model, lengths), 1));
}

static double cosine(const float *a, const float *b, int count) {
    double ab = 0, aa = 0, bb = 0;
    for (int i = 0; i < count; i++) {
        ab += (double)a[i] * b[i];
        aa += (double)a[i] * a[i];
        bb += (double)b[i] * b[i];
    }
    return ab / fmax(sqrt(aa), SHORTEST_LATENT) / fmax(sqrt(bb), SHORTEST_LATENT);
}

bool vf_clvp_score(const vf_model *model, vf_runner *runner, const vf_request *request,
                   const float *candidates, int count, int64_t codes, float *scores,
                   vf_error *error) {
    if (!vf_run_on_text(runner, "clvp_text", request, error))
        return false;
    const float *text = vf_buffer_of(runner, "clvp_text", "latent");
    const float *speech = vf_buffer_of(runner, "clvp_speech", "latent");
    double scale = *vf_buffer_of(runner, "clvp_text", "scale");
    int channels = ((const tortoise *)model)->clvp.config.latent_channels;
    for (int i = 0; i < count; i++) {
        memcpy(vf_buffer_of(runner, "clvp_speech", "codes"), candidates + i * codes,
               (size_t)codes * sizeof *candidates);
        if (!vf_run(runner, "clvp_speech", vf_tortoise_lengths_of(model, codes), error))
            return false;
        scores[i] = (float)(scale * cosine(text, speech, channels));
        if (!vf_may_go_on(runner, VOICEFIT_RANKING, i + 1, count))
            return false;
    }
    return true;
}
