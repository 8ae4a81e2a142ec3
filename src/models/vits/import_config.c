#include "base/numbers.h"
#include "base/strings.h"
#include "formats/python_json.h"
#include "models/vits/import.h"
#include "models/vits/onnx_voice.h"
#include "models/vits/text.h"

// One of their keys, with any section. Ours has the same last part unless it is named.
typedef struct {
    const char *theirs, *ours;
} setting;

// clang-format off
#define DECODER(section, ending) \
    {section "upsample_rates" ending, "upsample_rates"}, \
    {section "upsample_kernel_sizes" ending, "upsample_kernel_sizes"}, \
    {section "upsample_initial_channel" ending, "upsample_initial_channel"}, \
    {section "resblock_kernel_sizes" ending, "resblock_kernel_sizes"}, \
    {section "resblock_dilation_sizes" ending, "resblock_dilation_sizes"}
#define NETWORK(section) \
    {section "hidden_channels"}, {section "inter_channels"}, {section "filter_channels"}, \
    {section "n_heads"}, {section "n_layers"}, {section "kernel_size"}, {section "p_dropout"}, \
    {section "use_sdp"}, {section "gin_channels"}, {section "use_spectral_norm"}, \
    {section "resblock"}, DECODER(section, "")
#define FEATURES(section) \
    {section "filter_length"}, {section "hop_length"}, {section "win_length"}, \
    {section "mel_fmin"}, {section "mel_fmax"}
#define TRAINING(section) \
    {section "batch_size"}, {section "segment_size"}, {section "c_mel"}, {section "c_kl"}, \
    {section "learning_rate"}, {section "betas"}, {section "eps"}, {section "lr_decay"}

static const setting piper[] = {
    NETWORK(""), FEATURES(""), TRAINING(""),
    {"sample_rate"}, {"mel_channels"}, {"num_symbols"}, {"num_speakers"},
    {"learning_rate_d"}, {"betas_d"}, {0}};

static const setting original[] = {
    NETWORK("model."), FEATURES("data."), TRAINING("train."), {"train.seed"}, {"train.epochs"},
    {"data.sampling_rate", "sample_rate"}, {"data.n_mel_channels", "mel_channels"},
    {"data.n_speakers", "num_speakers"}, {0}};

static const setting coqui[] = {
    {"audio.sample_rate"}, {"audio.fft_size", "filter_length"}, {"audio.win_length"},
    {"audio.hop_length"}, {"audio.num_mels", "mel_channels"}, {"audio.mel_fmin"},
    {"audio.mel_fmax"},
    {"model_args.num_chars", "num_symbols"},
    {"model_args.hidden_channels"}, {"model_args.hidden_channels", "inter_channels"},
    {"model_args.hidden_channels_ffn_text_encoder", "filter_channels"},
    {"model_args.num_heads_text_encoder", "n_heads"},
    {"model_args.num_layers_text_encoder", "n_layers"},
    {"model_args.kernel_size_text_encoder", "kernel_size"},
    {"model_args.dropout_p_text_encoder", "p_dropout"}, {"model_args.use_sdp"},
    {"model_args.resblock_type_decoder", "resblock"}, DECODER("model_args.", "_decoder"),
    {"model_args.inference_noise_scale", "noise_scale"},
    {"model_args.inference_noise_scale_dp", "noise_w"}, {"model_args.length_scale"}, {0}};

static const setting coqui_speakers[] = {
    {"model_args.num_speakers"}, {"model_args.speaker_embedding_channels", "gin_channels"}, {0}};

static const setting hugging_face[] = {
    {"sampling_rate", "sample_rate"}, {"vocab_size", "num_symbols"}, {"num_speakers"},
    {"speaker_embedding_size", "gin_channels"}, {"hidden_size", "hidden_channels"},
    {"flow_size", "inter_channels"}, {"ffn_dim", "filter_channels"},
    {"num_attention_heads", "n_heads"}, {"num_hidden_layers", "n_layers"},
    {"ffn_kernel_size", "kernel_size"}, {"hidden_dropout", "p_dropout"},
    {"use_stochastic_duration_prediction", "use_sdp"}, DECODER("", ""),
    {"noise_scale"}, {"noise_scale_duration", "noise_w"}, {0}};

// What the ports let their users choose, and the original's code fixes.
static const char coqui_fixed[] = VF_JSON({
    "model_args.use_d_vector_file": false, "model_args.use_language_embedding": false,
    "model_args.encoder_sample_rate": null,
    "model_args.kernel_size_posterior_encoder": 5, "model_args.num_layers_posterior_encoder": 16,
    "model_args.dilation_rate_posterior_encoder": 1,
    "model_args.kernel_size_flow": 5, "model_args.num_layers_flow": 4,
    "model_args.dilation_rate_flow": 1
});
static const char hugging_face_fixed[] = VF_JSON({
    "window_size": 4, "use_bias": true, "hidden_act": "relu", "layer_norm_eps": 1e-5,
    "leaky_relu_slope": 0.1, "depth_separable_channels": 2, "depth_separable_num_layers": 3,
    "duration_predictor_flow_bins": 10, "duration_predictor_tail_bound": 5,
    "duration_predictor_kernel_size": 3, "duration_predictor_num_flows": 4,
    "prior_encoder_num_flows": 4, "prior_encoder_num_wavenet_layers": 4,
    "posterior_encoder_num_wavenet_layers": 16, "wavenet_kernel_size": 5, "wavenet_dilation_rate": 1
});
// clang-format on

enum { ORIGINAL_SYMBOLS = 178, SEGMENT_FRAMES = 32, MAX_SIZE = 1 << 20 };

// Another program's config, on its way into ours.
typedef struct {
    vf_config *config;
    json_t *values;
    const char *path;
} source;

static const char *last_part(const char *key) {
    const char *dot = strrchr(key, '.');
    return dot ? dot + 1 : key;
}

static const char *our_key(const setting *s) {
    return s->ours ? s->ours : last_part(s->theirs);
}

static void put(source from, const char *key, json_t *value) {
    vf_config_put(from.config, key, value, from.path);
}

static void take(source from, const setting *settings) {
    for (const setting *s = settings; s->theirs; s++) {
        json_t *value = vf_config_lookup(from.values, s->theirs);
        // A pickle's bools arrive as numbers.
        if (json_is_integer(value) && json_is_boolean(vf_config_value(from.config, our_key(s))))
            value = json_boolean(json_integer_value(value));
        if (value)
            put(from, our_key(s), json_incref(value));
    }
}

static bool is_same(const json_t *a, const json_t *b) {
    return json_is_number(a) && json_is_number(b) ? json_number_value(a) == json_number_value(b)
                                                  : json_equal(a, b);
}

static void require_fixed(source from, const char *fixed) {
    vf_error *error = from.config->error;
    json_t *wanted = json_loads(fixed, 0, NULL), *value = NULL;
    const char *key = NULL;
    if (!wanted)
        vf_json_out_of_memory(error);
    json_object_foreach(wanted, key, value) {
        const json_t *given = vf_config_lookup(from.values, key);
        char *text = given && !is_same(given, value) ? vf_json_text(value, 0, error) : NULL;
        if (text)
            vf_error_set(error, VF_BAD_INPUT,
                         "%s: %s is not %s, so this is a variant of VITS that voicefit does not "
                         "have. Use a voice with the usual network.",
                         from.path, key, text);
        vf_free(text);
    }
    json_decref(wanted);
}

static json_int_t size_at(const json_t *values, const char *key) {
    return vf_clamp(json_integer_value(vf_config_lookup(values, key)), 0, MAX_SIZE);
}

// Null if there is no such file.
static json_t *read_beside(source from, const char *name) {
    vf_error *error = from.config->error;
    char *path =
        vf_format(error, "%.*s%s", (int)(vf_path_name(from.path) - from.path), from.path, name);
    vf_buffer text = {0};
    bool is_read =
        path && vf_path_kind_of(path) == VF_PATH_FILE && vf_settings_text(path, &text, error);
    json_t *values = is_read ? vf_python_json_parse(&text, path, error) : NULL;
    VF_FREE_ALL(text.items, path);
    return values;
}

// These trainers compare it with the text "1", and build the second type from anything else.
static void take_bare_resblock(source from) {
    if (json_is_number(vf_config_value(from.config, "resblock")))
        put(from, "resblock", json_string("2"));
}

static void take_piper_settings(source from) {
    take(from, piper);
    take_bare_resblock(from);
    put(from, "trainer",
        json_string(json_object_get(from.values, "learning_rate_d") ? "piper1" : "piper"));
}

static void take_piper_config(source from) {
    json_t *keys = json_object();
    vf_error *error = from.config->error;
    json_int_t speakers = vf_max(size_at(from.values, "num_speakers"), 1);
    take(from, (const setting[]){{"num_symbols"}, {0}});
    if (vf_json_put(keys, "num_speakers", json_integer(speakers), error) &&
        vf_piper_take_sidecar(from.values, from.path, keys, error))
        vf_config_overlay(from.config, keys, from.path);
    json_decref(keys);
}

static void take_original(source from) {
    take(from, original);
    take_bare_resblock(from);
    put(from, "trainer", json_string("original"));
    put(from, "num_symbols", json_integer(ORIGINAL_SYMBOLS));
    vf_vits_take_original_text(from.config, json_object_get(from.values, "data"), from.path);
}

// Newer versions list the names in the config, and older ones count the speakers there.
static void take_coqui_speakers(source from) {
    json_t *names = json_object_get(from.values, "speakers");
    take(from, coqui_speakers);
    if (!json_array_size(names))
        return;
    put(from, "speakers", json_incref(names));
    put(from, "num_speakers", json_integer((json_int_t)json_array_size(names)));
}

static void take_coqui(source from) {
    require_fixed(from, coqui_fixed);
    take(from, coqui);
    take_bare_resblock(from);
    if (json_is_true(vf_config_lookup(from.values, "model_args.use_speaker_embedding")))
        take_coqui_speakers(from);
    put(from, "segment_size",
        json_integer(SEGMENT_FRAMES * size_at(from.config->values, "hop_length")));
    if (!vf_vits_take_coqui_text(from.config, from.values, from.path))
        return;
    // Coqui counts its symbols anew when it builds the model, whatever num_chars says.
    json_int_t symbols = 0;
    const char *symbol = NULL;
    json_t *ids = NULL;
    json_object_foreach(vf_config_value(from.config, "phoneme_id_map"), symbol, ids) {
        symbols = vf_max(symbols, json_integer_value(json_array_get(ids, 0)) + 1);
    }
    put(from, "num_symbols", json_integer(symbols));
}

// Its config has only what speaking needs, from which the features follow.
static void derive_features(source from) {
    const json_t *rates = vf_config_value(from.config, "upsample_rates");
    json_int_t hop = 1, bins = size_at(from.values, "spectrogram_bins");
    for (size_t i = 0; i < json_array_size(rates); i++)
        hop = vf_min(hop * vf_clamp(json_integer_value(json_array_get(rates, i)), 1, MAX_SIZE),
                     MAX_SIZE);
    put(from, "hop_length", json_integer(hop));
    put(from, "segment_size", json_integer(SEGMENT_FRAMES * hop));
    if (!bins)
        return;
    put(from, "filter_length", json_integer(2 * (bins - 1)));
    put(from, "win_length", json_integer(2 * (bins - 1)));
}

static void take_hugging_face(source from) {
    require_fixed(from, hugging_face_fixed);
    vf_config_overlay_named(from.config, "high"); // which has its defaults, and its only resblock
    take(from, hugging_face);
    derive_features(from);
    double rate = json_number_value(json_object_get(from.values, "speaking_rate"));
    if (rate > 0 && isfinite(1 / rate))
        put(from, "length_scale", json_real(1 / rate));

    json_t *vocabulary = read_beside(from, "vocab.json");
    json_t *tokenizer = read_beside(from, "tokenizer_config.json");
    if (vocabulary)
        vf_vits_take_hugging_face_text(from.config, vocabulary, tokenizer, from.path);
    else
        vf_error_set(from.config->error, VF_BAD_INPUT,
                     "%s has no vocab.json beside it, which gives the ids of the voice's symbols. "
                     "Copy it from where the voice came from.",
                     from.path);
    json_decref(vocabulary);
    json_decref(tokenizer);
}

static bool has_section(const json_t *values, const char *name) {
    return json_is_object(json_object_get(values, name));
}

bool vf_vits_overlay_upstream(vf_config *config, json_t *values, const char *path) {
    source from = {config, values, path};
    if (has_section(values, VITS_PIPER_SETTINGS))
        take_piper_settings((source){config, json_object_get(values, VITS_PIPER_SETTINGS), path});
    else if (has_section(values, "model_args"))
        take_coqui(from);
    else if (has_section(values, "audio"))
        take_piper_config(from);
    else if (has_section(values, "model") && has_section(values, "data"))
        take_original(from);
    else if (json_object_get(values, "model_type"))
        take_hugging_face(from);
    else
        return false;
    return true;
}

static json_t *settings_of(const vf_config *config, const setting *settings) {
    json_t *values = json_object();
    for (const setting *s = settings; s->theirs; s++) {
        const char *key = last_part(s->theirs);
        vf_phrase name;
        snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(s->theirs, "."), s->theirs);
        if (key != s->theirs && !json_object_get(values, name.text))
            vf_json_put(values, name.text, json_object(), config->error);
        vf_json_put(key == s->theirs ? values : json_object_get(values, name.text), key,
                    json_deep_copy(vf_config_value(config, our_key(s))), config->error);
    }
    if (vf_config_is_sound(config))
        return values;
    json_decref(values);
    return NULL;
}

json_t *vf_vits_piper_settings(const vf_config *config) {
    return settings_of(config, piper);
}

json_t *vf_vits_original_settings(const vf_config *config) {
    return settings_of(config, original);
}
