#include "models/generator_config.h"

enum { MAX_KERNEL_SIZE = 1024, MAX_DILATION = 1024 };

const vf_generator_keys vf_hifigan_generator_keys = {
    "resblock",       "resblock_kernel_sizes", "resblock_dilation_sizes",
    "upsample_rates", "upsample_kernel_sizes", "upsample_initial_channel"};

static void read_block_type(vf_config *config, const char *key, vf_generator_spec *c) {
    const json_t *value = vf_config_value(config, key);
    double number = json_number_value(value);
    const char *type = number == 1 ? "1" : number == 2 ? "2" : json_string_value(value);
    c->paired = type && strcmp(type, "1") == 0;
    if (number == 1)
        vf_logf(config->log,
                "taking resblock 1 for \"1\". The original trainer builds type \"2\" from "
                "the bare number, so write \"2\" for weights that it trained that way.");
    if (vf_config_require(config, key, c->paired || (type && strcmp(type, "2") == 0),
                          "be \"1\" or \"2\""))
        vf_config_rewrite(config, key, json_string(c->paired ? "1" : "2"));
}

static void read_blocks(vf_config *config, const vf_generator_keys *keys, vf_generator_spec *c) {
    c->paired = true;
    if (keys->block_type)
        read_block_type(config, keys->block_type, c);
    c->depth = c->paired ? 3 : 2;
    c->blocks = vf_config_integers(config, keys->block_kernel_sizes, -1, MAX_KERNEL_SIZE,
                                   c->block_kernel_sizes, VF_GENERATOR_MAX_BLOCKS);
    const char *key = keys->dilations;
    vf_config_require(config, key, (int)json_array_size(vf_config_value(config, key)) == c->blocks,
                      "hold a list for each of the %d %s", c->blocks, keys->block_kernel_sizes);
    for (int j = 0; j < c->blocks; j++) {
        int dilations[8] = {0};
        int count =
            vf_config_integers(config, key, j, MAX_DILATION, dilations, VF_COUNT(dilations));
        vf_config_require(config, key, count >= c->depth,
                          "have at least %d dilations in each list for this resblock", c->depth);
        vf_config_require(config, keys->block_kernel_sizes, c->block_kernel_sizes[j] % 2 == 1,
                          "all be odd");
        memcpy(c->dilations[j], dilations, sizeof c->dilations[j]);
    }
}

static void read_stages(vf_config *config, const vf_generator_keys *keys, vf_generator_spec *c,
                        const char *hop_key, int hop) {
    c->stages = vf_config_integers(config, keys->rates, -1, MAX_KERNEL_SIZE, c->rates,
                                   VF_GENERATOR_MAX_STAGES);
    const char *key = keys->upsample_kernel_sizes;
    int count = vf_config_integers(config, key, -1, MAX_KERNEL_SIZE, c->upsample_kernel_sizes,
                                   VF_GENERATOR_MAX_STAGES);
    vf_config_require(config, key, count == c->stages, "have a size for each of the %d %s",
                      c->stages, keys->rates);
    double product = 1;
    for (int i = 0; i < c->stages; i++) {
        int surplus = c->upsample_kernel_sizes[i] - c->rates[i];
        vf_config_require(config, key, surplus >= 0 && surplus % 2 == 0,
                          "each equal their upsample rate plus 0, 2, 4 or another even number");
        product *= c->rates[i];
    }
    vf_config_require(config, hop_key, product == hop, "be the product of %s, which is %.0f",
                      keys->rates, product);
    c->channels = vf_config_int(config, keys->channels, 1 << c->stages, 65536);
}

void vf_read_generator_config(vf_config *config, const vf_generator_keys *keys, const char *hop_key,
                              int hop, vf_generator_spec *spec) {
    read_stages(config, keys, spec, hop_key, hop);
    read_blocks(config, keys, spec);
}
