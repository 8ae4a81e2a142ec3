// The three files that the user supplies: the tokenizer, the mel norms and the DVAE.
#include "config/text_keys.h"
#include "data/feature_cache.h"
#include "models/tortoise/tortoise.h"

static const vf_supplied_file
    tokenizer = {"tortoise", TORTOISE_TOKENIZER_KEY, "tokenizer", "its tokenizer",
                 "It is tortoise/data/tokenizer.json in Tortoise's source."},
    norms = {"tortoise", TORTOISE_NORMS_KEY, "mel_norms", "its mel norms",
             "They are tortoise/data/mel_norms.pth in Tortoise's source."},
    dvae = {"tortoise", TORTOISE_DVAE_KEY, "dvae", "the DVAE that turns audio into its codes",
            "Its author has withdrawn dvae.pth, so it must be a copy that you already have."};

vf_front_end *vf_tortoise_open_tokenizer(const vf_model *model, vf_config *config) {
    (void)model;
    const char *path = vf_find_supplied(config, tokenizer, config->error);
    return path ? vf_tokenizing_front_end_for(config, path, TORTOISE_GPT "number_text_tokens")
                : NULL;
}

static bool has_room_for_codes(const tortoise_config *c, vf_config *config, vf_error *error) {
    return c->dvae.codes <= vf_min(c->audio.start, c->audio.stop) ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "%s: the DVAE has %d codes (num_tokens), so start_mel_token and stop_mel_token "
                   "must be at least that, not %d and %d. Give the DVAE's own config with --set "
                   "dvae_config=FILE, or raise them.",
                   vf_config_origin(config, TORTOISE_GPT "start_mel_token"), c->dvae.codes,
                   c->audio.start, c->audio.stop);
}

bool vf_tortoise_read_norms(tortoise *t, vf_config *config, vf_error *error) {
    return vf_read_mel_norms(config, norms, t->norms, error);
}

static const char *find_dvae(vf_model *model, vf_config *config, vf_error *error) {
    tortoise *t = (tortoise *)model;
    vf_supplied_file window_norms = norms;
    if (vf_config_text(config, TORTOISE_WINDOW_NORMS_KEY))
        window_norms.key = TORTOISE_WINDOW_NORMS_KEY;
    const char *path = vf_find_supplied(config, dvae, error);
    bool ok = path && vf_tortoise_read_norms(t, config, error) &&
              vf_read_mel_norms(config, window_norms, t->window_norms, error) &&
              has_room_for_codes(&t->config, config, error);
    model->preprocess_key =
        vf_hash_floats((uint64_t)t->config.max_samples, t->norms, VF_DVAE_BANDS);
    return ok ? path : NULL;
}

const vf_weights_file vf_tortoise_dvae_file = {
    "DVAE", VF_DVAE_PREFIX,
    "Give another with --set dvae=FILE, or its sizes with --set dvae_config=FILE.", find_dvae};
