// The settings that Tortoise and XTTS have in common, beyond their originals'.
#pragma once

#include "config/config.h"
#include "nn/linear.h"

#define VF_LORA_RANK_KEY "lora.rank"

vf_lora_spec vf_read_lora(vf_config *config, int max_rank);
float vf_read_lora_scale(vf_config *config);

// The learning rate. Null means the recipe's, or with adapters one of their own.
double vf_read_gpt_rate(vf_config *config, const char *key, vf_lora_spec lora, double of_recipe);
