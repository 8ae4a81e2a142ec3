// HiFi-GAN's settings: the presets, and the checks that refuse what the original breaks on.
#include "models/generator_config.h"
#include "models/hifigan/coqui.h"
#include "models/hifigan/hifigan.h"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): JSON has none
#define HIGH_RATE(rate) VF_JSON({ \
    "sampling_rate": rate, "n_fft": 2048, "hop_size": 512, "win_size": 2048, "fmax": null, \
    "upsample_rates": [8, 8, 2, 2, 2], "upsample_kernel_sizes": [16, 16, 4, 4, 4], \
    "segment_size": 16384 \
})
// NOLINTEND(bugprone-macro-parentheses)

static const vf_preset presets[] = {
    {"v1", VF_JSON({
        "resblock": "1", "upsample_initial_channel": 512,
        "upsample_rates": [8, 8, 2, 2], "upsample_kernel_sizes": [16, 16, 4, 4],
        "resblock_kernel_sizes": [3, 7, 11],
        "resblock_dilation_sizes": [[1, 3, 5], [1, 3, 5], [1, 3, 5]],
        "discriminator_width": 1,
        "batch_size": 16, "segment_size": 8192, "seed": 1234, "epochs": null,
        "learning_rate": 0.0002, "adam_b1": 0.8, "adam_b2": 0.99, "lr_decay": null,
        "sampling_rate": 22050, "n_fft": 1024, "hop_size": 256, "win_size": 1024,
        "num_mels": 80, "fmin": 0, "fmax": 8000, "fmax_for_loss": null
    })},
    {"v2", VF_JSON({"upsample_initial_channel": 128})},
    {"v3", VF_JSON({
        "resblock": "2", "upsample_initial_channel": 256,
        "upsample_rates": [8, 8, 4], "upsample_kernel_sizes": [16, 16, 8],
        "resblock_kernel_sizes": [3, 5, 7], "resblock_dilation_sizes": [[1, 2], [2, 6], [3, 12]]
    })},
    {"tiny", VF_JSON({
        "resblock": "2", "upsample_initial_channel": 128,
        "upsample_rates": [8, 8, 4], "upsample_kernel_sizes": [16, 16, 8],
        "resblock_kernel_sizes": [3, 7], "resblock_dilation_sizes": [[1, 3], [2, 6]],
        "discriminator_width": 0.125,
        "batch_size": 4, "segment_size": 2048, "learning_rate": 0.001
    })},
    {"44k", HIGH_RATE(44100)},
    {"48k", HIGH_RATE(48000)},
    {0},
};

static const char original_values[] = VF_JSON({"lr_decay": 0.999, "epochs": 3100});
// clang-format on

static const char *const ignored_keys[] = {
    "num_freq", "num_gpus", "num_workers", "dist_config", "resblock_initial_channel", NULL};

static const vf_config_key keys[] = {{"batch_size", VF_KEY_BATCH_SIZE},
                                     {"seed", VF_KEY_SEED},
                                     {"epochs", VF_KEY_EPOCHS},
                                     {"sampling_rate", VF_KEY_AUDIO},
                                     {"n_fft", VF_KEY_AUDIO},
                                     {"hop_size", VF_KEY_AUDIO},
                                     {"win_size", VF_KEY_AUDIO},
                                     {"num_mels", VF_KEY_AUDIO},
                                     {"fmin", VF_KEY_AUDIO},
                                     {"fmax", VF_KEY_AUDIO},
                                     {"fmax_loss", VF_KEY_ALIAS, "fmax_for_loss"}, // as published
                                     {0}};

const vf_config_spec vf_hifigan_config = {presets,
                                          keys,
                                          .ignored_keys = ignored_keys,
                                          .original_values = original_values,
                                          .overlay_upstream = vf_hifigan_overlay_coqui,
                                          .coqui_model = "hifigan"};

enum { LONGEST_PERIOD = 11 };

static void read_features(vf_config *config, vf_model *model) {
    vf_mel_settings *mel = &model->features;
    *mel = (vf_mel_settings){.bands = HIFIGAN_BANDS, .epsilon = 1e-9F, .floor = 1e-5F};
    vf_config_require(config, "num_mels",
                      vf_config_integer(config, "num_mels", 1, 4096) == HIFIGAN_BANDS,
                      "be 80, since the original's first layer always has 80 inputs");
    mel->rate = vf_config_int(config, "sampling_rate", VF_MIN_RATE, VF_MAX_RATE);
    mel->fft_size = vf_config_int(config, "n_fft", 2, 16384);
    mel->hop = vf_config_int(config, "hop_size", 1, 16384);
    mel->window_size = vf_config_int(config, "win_size", 2, 16384);
    vf_config_require(config, "win_size", mel->window_size <= mel->fft_size,
                      "be at most n_fft, which is %d", mel->fft_size);
    vf_config_require(config, "n_fft",
                      mel->fft_size >= mel->hop && (mel->fft_size - mel->hop) % 2 == 0,
                      "equal hop_size, which is %d, plus an even number", mel->hop);
    mel->reflected = (mel->fft_size - mel->hop) / 2;
    model->loss_features = *mel;
    vf_config_read_band(config, "fmin", "fmax", mel);
    vf_config_read_band(config, "fmin", "fmax_for_loss", &model->loss_features);
}

// The original's decay is meant for epochs of LJ Speech, which have some 800 steps.
hifigan_decay vf_hifigan_read_decay(const json_t *values) {
    const json_t *factor = json_object_get(values, "lr_decay");
    return json_is_null(factor) ? (hifigan_decay){0.999, .min_interval = 800}
                                : (hifigan_decay){json_number_value(factor)};
}

static void read_training(vf_config *config, hifigan_config *c, vf_model *model) {
    model->batch_size = vf_config_int(config, "batch_size", 1, 1024);
    model->seed = (uint64_t)vf_config_integer(config, "seed", 0, INT64_MAX);
    c->segment = vf_config_int(config, "segment_size", LONGEST_PERIOD, 1 << 24);
    vf_config_require(config, "segment_size", c->segment % model->features.hop == 0,
                      "be a multiple of hop_size, which is %d", model->features.hop);
    vf_config_require(config, "segment_size", c->segment > model->features.reflected,
                      "be above (n_fft - hop_size) / 2, which is %d", model->features.reflected);
    double eighths = 8 * vf_config_number(config, "discriminator_width", 0.125, 16);
    vf_config_require(config, "discriminator_width", eighths == floor(eighths),
                      "be a multiple of 0.125, so that the channels divide into their groups");
    c->discriminator_eighths = (int)eighths;
    c->learning_rate = vf_config_number(config, "learning_rate", 0, 1e9);
    c->decay = vf_hifigan_read_decay(config->values);
    if (!vf_config_is_null(config, "lr_decay"))
        vf_config_number(config, "lr_decay", 0, 1);
    model->epochs = vf_config_epochs(config, &model->min_steps);
    c->adam.beta1 = vf_config_number(config, "adam_b1", 0, 0.999999);
    c->adam.beta2 = vf_config_number(config, "adam_b2", 0, 0.999999);
    c->adam.epsilon = 1e-8;
}

bool vf_hifigan_read_config(vf_config *config, hifigan *h) {
    h->config.generator.in_channels = HIFIGAN_BANDS;
    read_features(config, &h->model);
    vf_read_generator_config(config, &vf_hifigan_generator_keys, "hop_size", h->model.features.hop,
                             &h->config.generator);
    read_training(config, &h->config, &h->model);
    return vf_config_is_sound(config);
}
