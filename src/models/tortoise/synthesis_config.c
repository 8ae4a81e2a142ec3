// The settings of Tortoise's whole synthesis, and its presets.
#include "models/tortoise/synthesis.h"

#define CANDIDATES_KEY TORTOISE_SYNTHESIS "num_autoregressive_samples"
#define STEPS_KEY TORTOISE_SYNTHESIS "diffusion_iterations"
#define GUIDED_KEY TORTOISE_SYNTHESIS "cond_free"

typedef struct {
    const char *name;
    int candidates, steps;
    bool is_guided;
} preset;

static const preset presets[] = {{"ultra_fast", 16, 30, false},
                                 {"fast", 96, 80, true},
                                 {"standard", 256, 200, true},
                                 {"high_quality", 256, 400, true}};

static preset read_preset(vf_config *config) {
    const char *name = vf_config_text(config, TORTOISE_PRESET_KEY);
    for (int i = 0; name && i < VF_COUNT(presets); i++)
        if (strcmp(name, presets[i].name) == 0)
            return presets[i];
    vf_config_require(config, TORTOISE_PRESET_KEY, false,
                      "be ultra_fast, fast, standard or high_quality");
    return presets[0];
}

// A preset that a flag names outranks what only a file says.
static bool overrides_preset(const vf_config *config, const char *key) {
    return !vf_config_is_null(config, key) &&
           (vf_config_is_from_flag(config, key) ||
            !vf_config_is_from_flag(config, TORTOISE_PRESET_KEY));
}

static preset read_effort(vf_config *config) {
    preset p = read_preset(config);
    if (overrides_preset(config, CANDIDATES_KEY))
        p.candidates = vf_config_int(config, CANDIDATES_KEY, 1, TORTOISE_MAX_CANDIDATES);
    if (overrides_preset(config, STEPS_KEY))
        p.steps = vf_config_int(config, STEPS_KEY, 2, DIFFUSION_TIMESTEPS);
    if (overrides_preset(config, GUIDED_KEY))
        p.is_guided = vf_config_flag(config, GUIDED_KEY);
    return p;
}

static void require_networks_to_fit(vf_config *config, const tortoise *t) {
    const tortoise_config *c = &t->config;
    vf_config_require(config, TORTOISE_GPT "model_dim",
                      c->width == t->diffusion.config.latent_channels,
                      "be the diffusion decoder's in_latent_channels, %d. The published networks "
                      "suit only a fine-tune of the published GPT",
                      t->diffusion.config.latent_channels);
    vf_config_require(config, TORTOISE_GPT "number_text_tokens",
                      c->sampling.candidates == 1 || c->text.size <= t->clvp.config.text.tokens,
                      "be at most CLVP's num_text_tokens, %d. --set " CANDIDATES_KEY
                      "=1 does without CLVP",
                      t->clvp.config.text.tokens);
    vf_config_require(config, TORTOISE_GPT "number_mel_codes", c->audio.size > TORTOISE_LAST_CODE,
                      "be above %d, the code that ends a candidate", TORTOISE_LAST_CODE);
    vf_config_require(config, TORTOISE_CLVP "num_speech_tokens",
                      t->clvp.config.speech.tokens > TORTOISE_LAST_CODE,
                      "be above %d, the code that ends a candidate", TORTOISE_LAST_CODE);
}

void vf_tortoise_read_synthesis_config(vf_config *config, tortoise *t) {
    vf_clvp_read_config(config, &t->clvp.config);
    vf_diffusion_read_config(config, &t->diffusion.config);
    vf_univnet_read_config(config, &t->vocoder.config);

    preset effort = read_effort(config);
    tortoise_sampling *s = &t->config.sampling;
    s->draw = vf_read_sampling(config, TORTOISE_SYNTHESIS);
    s->candidates = effort.candidates;
    s->max_codes = (int)vf_min(vf_config_int(config, TORTOISE_SYNTHESIS "max_mel_tokens",
                                             TORTOISE_ENDING_CODES, INT32_MAX),
                               t->config.audio.positions);
    s->drawn_codes = t->clvp.config.speech.tokens;
    // What follows a long silence is never spoken, but CLVP reads it.
    s->silence_code = s->candidates == 1 ? TORTOISE_SILENCE : -1;

    diffusion_sampling *d = &t->diffusion.config.sampling;
    *d = (diffusion_sampling){effort.steps, effort.is_guided};
    d->guidance = vf_config_number(config, TORTOISE_SYNTHESIS "cond_free_k", 0, 100);
    d->temperature = vf_config_number(config, TORTOISE_SYNTHESIS "diffusion_temperature", 0, 100);
    require_networks_to_fit(config, t);
}
