#include "models/gpt_settings.h"

// Adapters are few and start at zero, so they hardly move at a recipe's rate.
#define ADAPTERS_RATE 3e-4

float vf_read_lora_scale(vf_config *config) {
    double rank = json_number_value(vf_config_value(config, VF_LORA_RANK_KEY));
    return vf_config_is_null(config, "lora.alpha")
               ? 1
               : (float)(vf_config_number(config, "lora.alpha", 1e-6, 1e6) / fmax(rank, 1));
}

vf_lora_spec vf_read_lora(vf_config *config, int max_rank) {
    vf_lora_spec lora = {vf_config_int(config, VF_LORA_RANK_KEY, 0, max_rank)};
    lora.scale = vf_read_lora_scale(config);
    vf_config_require_effect(config, "lora.alpha", lora.rank > 0, "--lora RANK");
    return lora;
}

double vf_read_gpt_rate(vf_config *config, const char *key, vf_lora_spec lora, double of_recipe) {
    if (!vf_config_is_null(config, key))
        return vf_config_number(config, key, 0, 1e12);
    return lora.rank ? ADAPTERS_RATE : of_recipe;
}
