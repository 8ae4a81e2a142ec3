// The config keys of a model with text: how it reads, and its symbols and speakers. A model with a
// phonemizer has the language, the speakers and the keys after those; any other has those before
// the phoneme type.
#pragma once

#include "base/strings.h"
#include "config/config.h"

typedef enum {
    VF_CLEANERS_KEY,
    VF_CMUDICT_KEY,
    VF_LEXICON_KEY,
    VF_LANGUAGE_KEY,
    VF_READING_KEY,
    VF_SYMBOLS_KEY,
    VF_DOTLESS_I_KEY,
    VF_SPEAKERS_KEY,
    VF_ESPEAK_VERSION_KEY,
    VF_PHONEME_TYPE_KEY,
    VF_CLEANING_STEPS_KEY,
    VF_ID_MAP_KEY,
    VF_PHONEME_MAP_KEY,
    VF_CLUSTERS_KEY,
    VF_BOS_KEY,
    VF_BLANK_KEY,
    VF_EOS_KEY,
    VF_TEXT_KEY_COUNT
} vf_text_key;

// With its section.
vf_phrase vf_text_key_name(const vf_config *config, vf_text_key key);

// Null if the model has no such key.
static inline json_t *vf_text_value(const vf_config *config, vf_text_key key) {
    return vf_config_value(config, vf_text_key_name(config, key).text);
}

const char *vf_text_setting(const vf_config *config, vf_text_key key); // null unless it has text

// Takes over `value`.
bool vf_text_put(vf_config *config, vf_text_key key, json_t *value, const char *origin);

typedef struct {
    int symbols;        // in the table
    int named_speakers; // up to the last that has a name
} vf_text_tables;

int vf_original_symbols(const vf_config *config); // in the original's table

bool vf_has_original_symbols(const vf_config *config);
void vf_config_names(vf_config *config, const char *key); // a list of texts, or one alone

// Checks the keys, and rewrites them in a standard form.
vf_text_tables vf_text_config_read(vf_config *config);
int vf_read_speaker_names(vf_config *config); // only that key; returns `named_speakers`

static inline bool vf_has_phonemizer(const vf_config *config) {
    return vf_text_value(config, VF_PHONEME_TYPE_KEY) != NULL;
}

// For a model that tags each text with its language, as XTTS does, that language; else null.
const char *vf_tagged_language_of(const vf_config *config);

vf_cleaner vf_strongest_cleaner(const vf_config *config); // once the config has been read
bool vf_text_is_romanised(const vf_config *config);       // by its cleaners

#define VF_READINGS "corrected, compatible or original"
bool vf_is_reading(const char *name);
vf_text_settings vf_cleaning_settings(const vf_config *config); // its cleaner and its reading

// For a config that has been read. With `learns`, a config without a table of symbols starts one.
vf_front_end *vf_front_end_for(const vf_config *config, bool learns);
// For a voice that keeps its table of symbols, and gains those that the texts have besides.
vf_front_end *vf_growing_front_end_for(vf_config *config);
// For a model that reads through the tokenizer at `path`, and has `size_key` rows for its tokens.
vf_front_end *vf_tokenizing_front_end_for(vf_config *config, const char *path,
                                          const char *size_key);
// And the version of eSpeak NG that gave them.
bool vf_store_symbols(vf_config *config, const vf_front_end *front_end);
