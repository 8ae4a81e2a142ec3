// VITS's settings, under piper1's names: the presets, and the checks that refuse what cannot work.
#include "models/generator_config.h"
#include "models/vits/import.h"
#include "models/vits/text.h"
#include "models/vits/vits.h"

// clang-format off
#define V1_DECODER \
    "\"resblock\": \"1\", \"upsample_initial_channel\": 512," \
    "\"upsample_rates\": [8, 8, 2, 2], \"upsample_kernel_sizes\": [16, 16, 4, 4]," \
    "\"resblock_kernel_sizes\": [3, 7, 11]," \
    "\"resblock_dilation_sizes\": [[1, 3, 5], [1, 3, 5], [1, 3, 5]]"
#define ORIGINAL V1_DECODER \
    ", \"trainer\": \"original\", \"num_symbols\": 178, \"batch_size\": 64," \
    "\"phoneme_type\": \"phonemizer\", \"phoneme_id_map\": \"original\"," \
    "\"cleaning_steps\": [\"ascii\", \"lowercase\", \"abbreviations\"]," \
    "\"bos_token\": null, \"eos_token\": null"

// NOLINTBEGIN(bugprone-macro-parentheses): JSON has none
#define HIGH_RATE(rate) VF_JSON({ \
    "sample_rate": rate, "filter_length": 2048, "hop_length": 512, "win_length": 2048, \
    "mel_channels": 128, "upsample_rates": [8, 8, 8], "upsample_kernel_sizes": [16, 16, 16], \
    "segment_size": 16384 \
})
// NOLINTEND(bugprone-macro-parentheses)

static const vf_preset presets[] = {
    {"medium", VF_JSON({
        "sample_rate": 22050, "filter_length": 1024, "hop_length": 256, "win_length": 1024,
        "mel_channels": 80, "mel_fmin": 0, "mel_fmax": null,
        "num_symbols": 256, "num_speakers": 1, "gin_channels": 0,
        "hidden_channels": 192, "inter_channels": 192, "filter_channels": 768,
        "n_heads": 2, "n_layers": 6, "kernel_size": 3, "p_dropout": 0.1, "use_sdp": true,
        "resblock": "2", "upsample_initial_channel": 256,
        "upsample_rates": [8, 8, 4], "upsample_kernel_sizes": [16, 16, 8],
        "resblock_kernel_sizes": [3, 5, 7], "resblock_dilation_sizes": [[1, 2], [2, 6], [3, 12]],
        "discriminator_width": 1, "use_spectral_norm": false, "use_mrd": false,
        "trainer": "piper1", "batch_size": 32, "segment_size": 8192, "seed": 1234, "epochs": 10000,
        "c_mel": 45, "c_kl": 1, "eps": 1e-9, "lr_decay": 0.999875,
        "learning_rate": 0.0002, "betas": [0.8, 0.99],
        "learning_rate_d": 0.0001, "betas_d": [0.5, 0.9],
        "small_posterior_encoder": false,
        "adaptation": {
            "base_sample_rate": null, "gain": 1, "bandwidth": null, "distillation_steps": 0,
            "train_text_encoder": false, "use_discriminators": false, "fit_speaking_rate": true
        },
        "noise_scale": 0.667, "length_scale": 1, "noise_w": 0.8,
        "phoneme_type": "espeak", "language": "en-us", "espeak_version": null, "cleaning_steps": [],
        "phoneme_id_map": null, "phoneme_map": null, "vowel_clusters": null,
        "bos_token": "^", "blank_token": "_", "eos_token": "$", "speakers": []
    })},
    {"low", VF_JSON({"sample_rate": 16000})},
    {"x-low", VF_JSON({
        "sample_rate": 16000, "hidden_channels": 96, "inter_channels": 96, "filter_channels": 384
    })},
    {"high", "{" V1_DECODER "}"},
    {"ljs_base", "{" ORIGINAL "}"},
    {"ljs_nosdp", "{" ORIGINAL ", \"use_sdp\": false}"},
    {"vctk_base", "{" ORIGINAL ", \"num_speakers\": 109, \"gin_channels\": 256}"},
    {"tiny", VF_JSON({
        "hidden_channels": 32, "inter_channels": 32, "filter_channels": 64, "n_layers": 2,
        "upsample_initial_channel": 64,
        "resblock_kernel_sizes": [3, 7], "resblock_dilation_sizes": [[1, 3], [2, 6]],
        "discriminator_width": 0.125,
        "batch_size": 4, "segment_size": 2048, "learning_rate": 0.001
    })},
    {"44k", HIGH_RATE(44100)},
    {"48k", HIGH_RATE(48000)},
    {0},
};
// clang-format on

// Piper never reads these either.
static const char *const ignored_keys[] = {"n_layers_q", "init_lr_ratio", "warmup_epochs",
                                           "grad_clip",  "lr_decay_d",    NULL};

static const vf_config_key keys[] = {{"batch_size", VF_KEY_BATCH_SIZE},
                                     {"seed", VF_KEY_SEED},
                                     {"epochs", VF_KEY_EPOCHS},
                                     {"sample_rate", VF_KEY_AUDIO},
                                     {"num_symbols", VF_KEY_AUDIO}, // kept with the voice's map
                                     {"win_length", VF_KEY_AUDIO | VF_KEY_WINDOW},
                                     {"filter_length", VF_KEY_AUDIO | VF_KEY_WINDOW},
                                     {"hop_length", VF_KEY_AUDIO | VF_KEY_HOP},
                                     {"num_speakers", VF_KEY_SPEAKERS},
                                     {"gin_channels", VF_KEY_SPEAKER_CHANNELS, "512"},
                                     {"noise_scale", VF_KEY_CHANGEABLE},
                                     {"length_scale", VF_KEY_CHANGEABLE},
                                     {"noise_w", VF_KEY_CHANGEABLE},
                                     {0}};

const vf_config_spec vf_vits_config = {presets,
                                       keys,
                                       .ignored_keys = ignored_keys,
                                       .text_section = "",
                                       .overlay_upstream = vf_vits_overlay_upstream,
                                       .coqui_model = "vits"};

enum { MAX_CHANNELS = 16384, MAX_FFT_SIZE = 16384, MAX_SYMBOLS = 1 << 16, MAX_SPEAKERS = 1 << 20 };
// All are fixed in Piper's code.
enum { DEFAULT_SPEAKER_CHANNELS = 512, ATTENTION_WINDOW = 4, LONGEST_PERIOD = 11 };

static vf_mel_settings read_features(vf_config *config) {
    vf_mel_settings mel = {.epsilon = 1e-6F, .floor = 1e-5F};
    mel.rate = vf_config_int(config, "sample_rate", VF_MIN_RATE, VF_MAX_RATE);
    mel.fft_size = vf_config_int(config, "filter_length", 2, MAX_FFT_SIZE);
    mel.window_size = vf_config_int(config, "win_length", 2, mel.fft_size);
    mel.hop = vf_config_int(config, "hop_length", 1, mel.fft_size);
    vf_config_require(config, "filter_length", (mel.fft_size - mel.hop) % 2 == 0,
                      "equal hop_length, which is %d, plus an even number", mel.hop);
    mel.reflected = (mel.fft_size - mel.hop) / 2;
    mel.bands = vf_config_int(config, "mel_channels", 1, 1024);
    vf_config_read_band(config, "mel_fmin", "mel_fmax", &mel);
    return mel;
}

static void read_text(vf_config *config, vits_config *c) {
    c->symbols = vf_config_int(config, "num_symbols", 1, MAX_SYMBOLS);
    int named_speakers = vf_vits_read_text_config(config, c->symbols);
    int speakers = vf_config_int(config, "num_speakers", 0, MAX_SPEAKERS);
    int channels = vf_config_int(config, "gin_channels", 0, MAX_CHANNELS);
    if (speakers <= 1)
        return;
    c->speakers = (int)vf_max(speakers, named_speakers);
    c->speaker_channels = channels ? channels : DEFAULT_SPEAKER_CHANNELS;
    vf_config_rewrite(config, "num_speakers", json_integer(c->speakers));
    vf_config_rewrite(config, "gin_channels", json_integer(c->speaker_channels));
}

static void read_networks(vf_config *config, vits_config *c, int hop) {
    vf_transformer_spec *e = &c->encoder;
    *e = (vf_transformer_spec){
        .window = ATTENTION_WINDOW, .reach = VF_ANY_REACH, .norm_epsilon = VITS_NORM_EPSILON};
    e->channels = vf_config_int(config, "hidden_channels", 1, MAX_CHANNELS);
    e->filter_channels = vf_config_int(config, "filter_channels", 1, MAX_CHANNELS);
    e->kernel_size = vf_config_odd_taps(config, "kernel_size");
    e->layers = vf_config_int(config, "n_layers", 1, VF_TRANSFORMER_MAX_LAYERS);
    e->heads = vf_config_int(config, "n_heads", 1, MAX_CHANNELS);
    vf_config_require(config, "n_heads", e->channels % e->heads == 0,
                      "divide hidden_channels, which is %d", e->channels);
    e->dropout = (float)vf_config_number(config, "p_dropout", 0, 0.99);
    c->latent_channels = vf_config_int(config, "inter_channels", 2, MAX_CHANNELS);
    vf_config_require(config, "inter_channels", c->latent_channels % 2 == 0, "be even");
    c->has_stochastic_durations = vf_config_flag(config, "use_sdp");
    c->has_small_posterior = vf_config_flag(config, "small_posterior_encoder");

    c->decoder =
        (vf_generator_spec){c->latent_channels, .has_plain_ends = true,
                            .condition_channels = c->speaker_channels, .condition_name = "cond"};
    vf_read_generator_config(config, &vf_hifigan_generator_keys, "hop_length", hop, &c->decoder);
}

static void read_discriminators(vf_config *config, vits_config *c) {
    double eighths = 8 * vf_config_number(config, "discriminator_width", 0.125, 16);
    vf_config_require(config, "discriminator_width", eighths == 1 || fmod(eighths, 2) == 0,
                      "be 0.125 or a multiple of 0.25, so that the channels divide into groups");
    c->discriminator_eighths = (int)eighths;
    vf_config_require(config, "use_spectral_norm", !vf_config_flag(config, "use_spectral_norm"),
                      "be false, since voicefit has only the discriminators with weight norm");
    vf_config_require(config, "use_mrd", !vf_config_flag(config, "use_mrd"),
                      "be false, since voicefit has no discriminators of spectrograms");
}

static vits_trainer read_trainer(vf_config *config) {
    static const char *const names[] = {[VITS_PIPER1] = "piper1",
                                        [VITS_OLD_PIPER] = "piper",
                                        [VITS_ORIGINAL] = "original",
                                        [VITS_ADAPTATION] = "adaptation"};
    const char *name = vf_config_text(config, "trainer");
    for (int i = 0; name && i < VF_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (vits_trainer)i;
    vf_config_require(config, "trainer", false,
                      "be \"piper1\", \"piper\", \"original\" or \"adaptation\"");
    return VITS_PIPER1;
}

static void read_optimizers(vf_config *config, vits_config *c) {
    c->trainer = read_trainer(config);
    bool is_piper1 = c->trainer == VITS_PIPER1;
    for (int group = 0; group < VITS_GROUPS; group++) {
        bool has_own = is_piper1 && group == VITS_DISCRIMINATOR_GROUP;
        c->learning_rates[group] =
            vf_config_number(config, has_own ? "learning_rate_d" : "learning_rate", 0, 1e9);
        c->adam[group].epsilon = vf_config_number(config, "eps", 0, 1);
        vf_config_betas(config, has_own ? "betas_d" : "betas", &c->adam[group].beta1,
                        &c->adam[group].beta2);
    }
    double decay = vf_config_number(config, "lr_decay", 0, 1);
    c->decay = is_piper1 ? 1 : decay;
    vf_config_require_effect(config, "lr_decay", !is_piper1 && c->trainer != VITS_ADAPTATION,
                             "trainer=piper or trainer=original");
    vf_config_require_effect(config, "learning_rate_d", is_piper1, "trainer=piper1");
    vf_config_require_effect(config, "betas_d", is_piper1, "trainer=piper1");
}

static void read_training(vf_config *config, vits_config *c, vf_model *model) {
    const vf_mel_settings *mel = &model->features;
    model->batch_size = vf_config_int(config, "batch_size", 1, 1024);
    model->seed = (uint64_t)vf_config_integer(config, "seed", 0, INT64_MAX);
    model->epochs = vf_config_int(config, "epochs", 1, INT32_MAX);
    int segment = vf_config_int(config, "segment_size", LONGEST_PERIOD, 1 << 24);
    vf_config_require(config, "segment_size", segment % mel->hop == 0 && segment > mel->reflected,
                      "be a multiple of hop_length, which is %d, and above %d", mel->hop,
                      mel->reflected);
    c->segment_frames = segment / mel->hop;
    c->mel_weight = (float)vf_config_number(config, "c_mel", 0, 1e9);
    c->kl_weight = (float)vf_config_number(config, "c_kl", 0, 1e9);
}

static void read_adaptation(vf_config *config, vits_config *c, vf_model *model) {
    vits_adaptation_config *a = &c->adaptation;
    int rate = model->features.rate;
    model->adapts = c->trainer == VITS_ADAPTATION;
    if (model->adapts && !vf_config_is_null(config, "adaptation.base_sample_rate"))
        model->base_rate =
            vf_config_int(config, "adaptation.base_sample_rate", VF_MIN_RATE, VF_MAX_RATE);
    const char *const unread[] = {"c_mel", "betas", "eps"};
    for (int i = 0; i < VF_COUNT(unread); i++)
        vf_config_require_effect(config, unread[i], !model->adapts, "another trainer");
    a->gain = (float)vf_config_number(config, "adaptation.gain", 1e-6, 1e6);
    a->bandwidth_hz =
        vf_config_is_null(config, "adaptation.bandwidth")
            ? rate / 2.0
            : vf_config_number(config, "adaptation.bandwidth", rate / 32.0, rate / 2.0);
    a->distillation_steps = vf_config_int(config, "adaptation.distillation_steps", 0, INT32_MAX);
    a->trains_text_encoder = vf_config_flag(config, "adaptation.train_text_encoder");
    a->uses_discriminators = vf_config_flag(config, "adaptation.use_discriminators");
    a->fits_speaking_rate = vf_config_flag(config, "adaptation.fit_speaking_rate");
}

bool vf_vits_read_config(vf_config *config, vits *v) {
    vits_config *c = &v->config;
    v->model.features = read_features(config);
    read_text(config, c);
    read_networks(config, c, v->model.features.hop);
    read_discriminators(config, c);
    read_optimizers(config, c);
    read_training(config, c, &v->model);
    read_adaptation(config, c, &v->model);
    c->noise_scale = vf_config_number(config, "noise_scale", 0, 10);
    c->length_scale = vf_config_number(config, "length_scale", 0.01, 100);
    c->duration_noise_scale = vf_config_number(config, "noise_w", 0, 10);
    return vf_config_is_sound(config);
}
