// Glow-TTS's settings: the presets, and the checks that refuse what the original breaks on.
#include "models/centred_mel.h"
#include "models/glowtts/glowtts.h"
#include "models/text_config.h"

#include <string.h>
#include <strings.h>

// clang-format off
const vf_preset vf_glowtts_presets[] = {
    {"base", VF_JSON({
        "train": {
            "seed": 1234, "epochs": 10000, "batch_size": 32, "ddi": true,
            "learning_rate": 1, "betas": [0.9, 0.98], "eps": 1e-9,
            "scheduler": "noam", "warmup_steps": 4000
        },
        "data": {
            "sampling_rate": 22050, "filter_length": 1024, "hop_length": 256, "win_length": 1024,
            "n_mel_channels": 80, "mel_fmin": 0, "mel_fmax": 8000,
            "add_noise": true, "load_mel_from_disk": false,
            "min_text_len": null, "max_text_len": null, "add_blank": false,
            "text_cleaners": ["english_cleaners"], "cmudict_path": null, "lexicon_path": null,
            "language": null, "reading": null, "speakers": [], "symbols": null
        },
        "model": {
            "hidden_channels": 192, "hidden_channels_enc": 192, "hidden_channels_dec": 192,
            "filter_channels": 768, "filter_channels_dp": 256, "kernel_size": 3,
            "n_layers_enc": 6, "n_heads": 2, "window_size": 4, "block_length": null,
            "prenet": true, "mean_only": true, "p_dropout": 0.1,
            "n_blocks_dec": 12, "n_block_layers": 4, "kernel_size_dec": 5, "dilation_rate": 1,
            "n_sqz": 2, "n_split": 4, "sigmoid_scale": false, "p_dropout_dec": 0.05,
            "n_speakers": 0, "gin_channels": 0
        }
    })},
    {"base_blank", VF_JSON({"data": {"add_blank": true}})},
    {"tiny", VF_JSON({
        "train": {"batch_size": 8, "learning_rate": 0.4, "warmup_steps": 200},
        "model": {
            "hidden_channels": 64, "hidden_channels_enc": 64, "hidden_channels_dec": 64,
            "filter_channels": 128, "filter_channels_dp": 64, "n_layers_enc": 2,
            "n_blocks_dec": 4, "n_block_layers": 2, "kernel_size_dec": 3
        }
    })},
    {0},
};

const char vf_glowtts_absent_values[] = VF_JSON({"model": {
    "hidden_channels_enc": null, "hidden_channels_dec": null, "window_size": null,
    "prenet": false, "mean_only": false, "p_dropout": 0, "p_dropout_dec": 0,
    "dilation_rate": 5, "n_sqz": 1
}});
// clang-format on

const char *const vf_glowtts_ignored_keys[] = {"train.use_cuda", "train.log_interval", NULL};

const vf_unread_key vf_glowtts_unread_keys[] = {
    {"train.fp16_run", VF_INSTEAD_OF_FP16},
    {"data.training_files", VF_INSTEAD_OF_TRAINING_LIST},
    {"data.validation_files", VF_INSTEAD_OF_VALIDATION_LIST},
    {"data.max_wav_value", VF_INSTEAD_OF_WAV_SCALE},
    {"data.add_space", "texts are read as they are, and data.add_blank puts blanks around symbols"},
    {0}};

enum { MOST_CHANNELS = 16384, MOST_DILATION = 1 << 16, MOST_SPEAKERS = 1 << 20 };

static int count_or(vf_config *config, const char *key, int low, int high, int if_null) {
    return vf_config_is_null(config, key) ? if_null : vf_config_int(config, key, low, high);
}

static void read_features(vf_config *config, glowtts_config *c) {
    c->mel = vf_centred_mel_settings(config);
    c->dithers = vf_config_flag(config, "data.add_noise");
    c->stored_mels = vf_config_flag(config, "data.load_mel_from_disk");
}

static void read_text(vf_config *config, glowtts_config *c) {
    vf_text_tables tables = vf_text_config_read(config);
    c->symbols = tables.symbols;
    c->blanks = vf_config_flag(config, "data.add_blank");
    c->shortest_text = count_or(config, "data.min_text_len", 0, INT32_MAX, 0);
    c->longest_text = count_or(config, "data.max_text_len", 1, INT32_MAX, INT32_MAX);
    c->speakers = vf_config_int(config, "model.n_speakers", 0, MOST_SPEAKERS);
    c->speaker_channels = vf_config_int(config, "model.gin_channels", 0, MOST_CHANNELS);
    vf_config_require(config, "model.gin_channels", c->speakers <= 1 || c->speaker_channels,
                      "be above 0, such as 256, since model.n_speakers is %d", c->speakers);
    vf_config_require(config, "model.n_speakers", c->speakers > 1 || !c->speaker_channels,
                      "be 2 or more, since model.gin_channels is %d", c->speaker_channels);
    if (c->speaker_channels && tables.named_speakers > c->speakers)
        vf_config_rewrite(config, "model.n_speakers",
                          json_integer(c->speakers = tables.named_speakers));
    c->speakers = c->speaker_channels ? c->speakers : 0;
}

static void read_encoder(vf_config *config, glowtts_config *c) {
    c->schedule_channels = vf_config_int(config, "model.hidden_channels", 1, MOST_CHANNELS);
    c->encoder.channels =
        count_or(config, "model.hidden_channels_enc", 1, MOST_CHANNELS, c->schedule_channels);
    c->encoder.filter_channels = vf_config_int(config, "model.filter_channels", 1, MOST_CHANNELS);
    c->encoder.duration_channels =
        vf_config_int(config, "model.filter_channels_dp", 1, MOST_CHANNELS);
    c->encoder.taps = vf_config_odd_taps(config, "model.kernel_size");
    c->encoder.layers = vf_config_int(config, "model.n_layers_enc", 0, GLOWTTS_MAX_LAYERS);
    c->encoder.heads = vf_config_int(config, "model.n_heads", 1, MOST_CHANNELS);
    vf_config_require(config, "model.n_heads", c->encoder.channels % c->encoder.heads == 0,
                      "divide the encoder's %d channels", c->encoder.channels);
    c->encoder.window = count_or(config, "model.window_size", 0, 1024, GLOWTTS_NO_WINDOW);
    c->encoder.reach = count_or(config, "model.block_length", 0, VF_ANY_REACH, VF_ANY_REACH);
    c->encoder.prenet = vf_config_flag(config, "model.prenet");
    c->encoder.mean_only = vf_config_flag(config, "model.mean_only");
    c->encoder.dropout = (float)vf_config_number(config, "model.p_dropout", 0, 0.99);
}

static void read_decoder(vf_config *config, glowtts_config *c) {
    c->decoder.channels =
        count_or(config, "model.hidden_channels_dec", 2, MOST_CHANNELS, c->schedule_channels);
    vf_config_require(config, "model.hidden_channels_dec", c->decoder.channels % 2 == 0,
                      "give the decoder an even number of channels");
    c->decoder.blocks = vf_config_int(config, "model.n_blocks_dec", 1, GLOWTTS_MAX_BLOCKS);
    c->decoder.layers = vf_config_int(config, "model.n_block_layers", 1, GLOWTTS_MAX_BLOCK_LAYERS);
    c->decoder.taps = vf_config_odd_taps(config, "model.kernel_size_dec");
    c->decoder.dilation_rate = vf_config_int(config, "model.dilation_rate", 1, MOST_DILATION);
    vf_config_require(config, "model.dilation_rate",
                      pow(c->decoder.dilation_rate, c->decoder.layers - 1) <= MOST_DILATION,
                      "keep the dilation of the last of %d layers within %d", c->decoder.layers,
                      MOST_DILATION);
    c->decoder.squeeze = vf_config_int(config, "model.n_sqz", 1, 8);
    c->decoder.width = c->mel.bands * c->decoder.squeeze;
    c->decoder.split = vf_config_int(config, "model.n_split", 2, VF_LARGEST_INVERSE);
    vf_config_require(config, "model.n_split",
                      c->decoder.split % 2 == 0 && c->decoder.width % c->decoder.split == 0,
                      "be even and divide n_mel_channels times n_sqz, which is %d",
                      c->decoder.width);
    c->decoder.sigmoid_scale = vf_config_flag(config, "model.sigmoid_scale");
    c->decoder.dropout = (float)vf_config_number(config, "model.p_dropout_dec", 0, 0.99);
}

static double beta(vf_config *config, size_t index) {
    const json_t *betas = vf_config_value(config, "train.betas");
    double value = json_number_value(json_array_get(betas, index));
    vf_config_require(config, "train.betas",
                      json_array_size(betas) == 2 && json_is_number(json_array_get(betas, index)) &&
                          value >= 0 && value < 1,
                      "be two numbers from 0 to below 1");
    return value;
}

// The original takes any other word than "noam" for a constant rate, and so a typo too.
static void read_schedule(vf_config *config, glowtts_config *c) {
    const char *scheduler = vf_config_text(config, "train.scheduler");
    bool is_noam = scheduler && strcmp(scheduler, "noam") == 0;
    int warmup_steps = vf_config_int(config, "train.warmup_steps", 1, INT32_MAX);
    c->warmup_steps = is_noam ? warmup_steps : 0;
    if (is_noam || config->is_settled)
        return;
    vf_config_require(config, "train.scheduler",
                      !scheduler || strcasecmp(scheduler, "none") == 0 ||
                          strcasecmp(scheduler, "constant") == 0,
                      "be noam, or none for a constant rate");
    vf_config_require(config, "train.learning_rate",
                      !vf_config_is_from_preset(config, "train.learning_rate"),
                      "be a rate such as 1e-4, not a factor on noam, since train.scheduler is off");
    vf_config_require_effect(config, "train.warmup_steps", false, "train.scheduler=noam");
}

static void read_training(vf_config *config, glowtts_config *c) {
    c->batch_size = vf_config_int(config, "train.batch_size", 1, 1024);
    c->epochs = vf_config_int(config, "train.epochs", 1, INT32_MAX);
    c->seed = (uint64_t)vf_config_integer(config, "train.seed", 0, INT64_MAX);
    c->starts_from_data = vf_config_flag(config, "train.ddi");
    c->learning_rate = vf_config_number(config, "train.learning_rate", 0, 1e12);
    read_schedule(config, c);
    c->adam.beta1 = beta(config, 0);
    c->adam.beta2 = beta(config, 1);
    c->adam.epsilon = vf_config_number(config, "train.eps", 1e-30, 1);
    c->adam.clamp = 5; // fixed in the original's code
}

bool vf_glowtts_read_config(vf_config *config, glowtts_config *c) {
    read_features(config, c);
    read_text(config, c);
    read_encoder(config, c);
    read_decoder(config, c);
    read_training(config, c);
    return vf_config_is_sound(config);
}
