// The files of the published folder that lie beside the weights.
#include "data/feature_cache.h"
#include "models/xtts/xtts.h"

#define IN_FOLDER " in XTTS's published folder, which --init takes whole."

const vf_supplied_file vf_xtts_vocabulary_file = {"xtts", XTTS_TOKENIZER_KEY, "tokenizer",
                                                  "its vocabulary", "It is vocab.json" IN_FOLDER};

static const vf_supplied_file norms = {"xtts", XTTS_NORMS_KEY, "mel_norms", "its mel norms",
                                       "They are mel_stats.pth" IN_FOLDER},
                              dvae = {"xtts", XTTS_DVAE_KEY, "dvae",
                                      "the DVAE that turns audio into its codes",
                                      "It is dvae.pth" IN_FOLDER};

static const char *find_dvae(vf_model *model, vf_config *config, vf_error *error) {
    xtts *x = (xtts *)model;
    const char *path = vf_find_supplied(config, dvae, error);
    if (!path || !vf_read_mel_norms(config, norms, x->norms, error))
        return NULL;
    model->preprocess_key =
        vf_hash_floats((uint64_t)x->config.max_samples, x->norms, VF_DVAE_BANDS);
    return path;
}

const vf_weights_file vf_xtts_dvae_file = {
    "DVAE", VF_DVAE_PREFIX,
    "Give XTTS's own with --set dvae=FILE, or its sizes with --set dvae_config.KEY=VALUE.",
    find_dvae};
