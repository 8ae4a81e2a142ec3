// XTTS's vocabulary, and the sizes that it decides.
#include "config/text_keys.h"
#include "models/xtts/xtts.h"
#include "text/tokenizer.h"

#define SIZE_KEY XTTS_ARGS "gpt_number_text_tokens"

static void take_token(vf_config *config, const char *key, const vf_symbols *vocabulary,
                       const char *token, const char *path) {
    int id = vf_symbol_named(vocabulary, token);
    if (id == VF_NO_SYMBOL)
        vf_error_set(config->error, VF_BAD_INPUT,
                     "%s has no token %s. Give a vocabulary like XTTS's vocab.json.", path, token);
    else
        vf_config_rewrite(config, key, json_integer(id));
}

// A missing file is reported once a text needs it.
void vf_xtts_size_by_vocabulary(vf_config *config) {
    const char *path = vf_config_path(config, XTTS_TOKENIZER_KEY);
    if (!path || vf_path_kind_of(path) != VF_PATH_FILE)
        return;
    vf_tokenizer tokenizer;
    vf_symbols vocabulary = {0};
    if (vf_tokenizer_read(&tokenizer, path, true, &vocabulary, config->error)) {
        vf_config_rewrite(config, SIZE_KEY, json_integer(vocabulary.names.count));
        take_token(config, XTTS_ARGS "gpt_start_text_token", &vocabulary, "[START]", path);
        take_token(config, XTTS_ARGS "gpt_stop_text_token", &vocabulary, "[STOP]", path);
    }
    vf_tokenizer_free(&tokenizer);
    vf_symbols_free(&vocabulary);
}

vf_front_end *vf_xtts_open_tokenizer(const vf_model *model, vf_config *config) {
    (void)model;
    const char *path = vf_find_supplied(config, vf_xtts_vocabulary_file, config->error);
    return path ? vf_tokenizing_front_end_for(config, path, SIZE_KEY) : NULL;
}
