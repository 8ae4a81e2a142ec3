// A model's settings, under the original trainer's key names: its defaults, overlaid by a preset or
// a file, then by single keys. Only keys that the defaults have can be set. A key within a section
// is written SECTION.KEY, at any depth.
#ifndef VF_MODELS_CONFIG_H
#define VF_MODELS_CONFIG_H

#include "formats/json.h"
#include "graph/store.h"

#include <stdint.h>

#define VF_JSON(...) #__VA_ARGS__

#define VF_SET_FLAG "--set"

typedef struct {
    const char *name, *json;
} vf_preset;

// Another name for a key. One name may stand for several.
typedef struct {
    const char *name, *key;
} vf_alias;

// One of the original's keys that voicefit does not read, though it would change training.
typedef struct {
    const char *key;
    const char *instead; // what to tell whoever gives it to --set. A file may have it.
    const char *only;    // or else, the one text that it may be
} vf_unread_key;

// Of a model that can tell speakers apart.
typedef struct {
    const char *count_key;
    const char *channels_key; // may be null; it is 0 for one speaker
    int channels;             // that a model gains with its speakers
    const char *tensors[2];   // parts of the names of those that one speaker does without
} vf_speaker_settings;

#define VF_INSTEAD_OF_FP16 "--precision bf16 takes its place"
#define VF_INSTEAD_OF_TRAINING_LIST "the command's DATA names the clips"
#define VF_INSTEAD_OF_VALIDATION_LIST "--validation names those clips"
#define VF_INSTEAD_OF_VALIDATION_INTERVAL "--validate-every takes its place"
#define VF_INSTEAD_OF_WAV_SCALE "audio is always read at its true scale"

typedef struct {
    const vf_preset *presets; // up to one without a name; the first has every key
    // Up to null: the original's, which mean nothing here. A * at one end stands for any text.
    const char *const *ignored_keys;
    const char *batch_size_key, *seed_key;

    // Each of these may be null.
    const char *text_section;    // with its dot: where the keys of models/text_config.h are
    const char *epochs_key;      // which a resumed run may change
    const char *lenient_section; // where the original ignores a file's unknown keys
    const char *choice_key;      // the chance that training reads a word by CMUdict, if not always
    bool reads_as_deep_voice;    // see vf_text_settings
    // A file that has `whole_key` is one of the original's, whose missing keys mean these values.
    // Without such a key, every file is.
    const char *whole_key, *absent_values;
    // The original's values of the keys in which the first preset departs from it, so that a small
    // dataset is learnt too: a flat object, by whole keys. They hold for the original's files.
    const char *original_values;
    const vf_unread_key *unread_keys; // up to one without a key
    // The key that lists the tensors for --init to leave fresh, and the one with a row for each
    // symbol.
    const char *fresh_key, *embedding;
    // For advice: the keys of the mel's highest frequency, its hop, and its window's and DFT's
    // sizes.
    const char *mel_top_key, *hop_key, *window_keys[2];
    const char *const *audio_keys; // up to null: what a voice's spectrograms mean
    const vf_speaker_settings *speakers;
    bool needs_known_reading; // its published weights read phonemes, but its presets letters
    const char *own_key;      // which is about one run, so that --init makes it null
    const char *lora_key;     // the rank, in a section with all else about the adapters
    const char *init_key, *continue_key; // which name a file, as --init and --continue do
    const char *included_key;            // a section that may be given as the path of a file
    const vf_alias *aliases;             // up to one without a name
    const char *const *changeable_keys; // up to null: beginnings of keys that a resumed run may set

    bool takes_yaml; // for a file not named .json, and as an assignment's value

    bool takes_pairs; // of formats/pairs.h, for a file, in place of one, and as an assignment
} vf_config_schema;

// The first error sticks and getters then return harmless values, so a reader checks once.
typedef struct {
    const vf_config_schema *schema;
    json_t *values;
    json_t *origins; // for each key that was set, where: for messages
    const vf_log *log;
    vf_error *error;
    bool replays_mels; // a stored batch has mels where training has codes
    // It is that of weights which are only used or resumed. Their training cannot be changed now,
    // so a setting that had no effect on it is no reason to refuse them.
    bool is_settled;
} vf_config;

// vf_config_free is due even after a failure.
bool vf_config_begin(vf_config *config, const vf_config_schema *schema, const vf_log *log,
                     vf_error *error);
void vf_config_free(vf_config *config);

static inline bool vf_config_is_sound(const vf_config *config) {
    return config->error->status == VF_OK;
}

bool vf_config_overlay(vf_config *config, json_t *values, const char *origin);
bool vf_config_overlay_named(vf_config *config, const char *preset_or_path);
json_t *vf_config_original_values(const vf_config *config); // a new reference; null on failure
bool vf_config_overlay_original(vf_config *config, const char *origin);
// Takes over `value`, which may be null after an allocation that failed.
bool vf_config_put(vf_config *config, const char *key, json_t *value, const char *origin);
// KEY=VALUE, where the value is JSON or bare text.
bool vf_config_assign(vf_config *config, const char *assignment, const char *origin);

json_t *vf_config_lookup(const json_t *values, const char *key); // null if there is none
const char *vf_config_origin(const vf_config *config, const char *key);
bool vf_config_is_from_flag(const vf_config *config, const char *key); // --set or another
bool vf_config_is_from_preset(const vf_config *config, const char *key);
// Changes a value but not its origin, taking it over as vf_config_put does.
bool vf_config_rewrite(vf_config *config, const char *key, json_t *value);

static inline json_t *vf_config_value(const vf_config *config, const char *key) {
    return vf_config_lookup(config->values, key);
}

static inline bool vf_config_is_null(const vf_config *config, const char *key) {
    return json_is_null(vf_config_value(config, key));
}

// Getters rewrite what they read in a standard form, so that equal configs print alike.
int64_t vf_config_integer(vf_config *config, const char *key, int64_t low, int64_t high);
int vf_config_int(vf_config *config, const char *key, int low, int high);
double vf_config_number(vf_config *config, const char *key, double low, double high);
bool vf_config_flag(vf_config *config, const char *key);
const char *vf_config_text(vf_config *config, const char *key); // null for null or ""
// The same, for a file that is sought from the working folder, and from that of the config that
// names it and the two above. One that is found is rewritten as its whole path.
const char *vf_config_path(vf_config *config, const char *key);

// Refuses a key that --set gave in vain. `condition` is what it would need to have an effect.
void vf_config_require_effect(vf_config *config, const char *key, bool has_effect,
                              const char *condition);

// Of a list of 1 to `capacity` integers: the key's value, or row `row` of it if that is not -1.
int vf_config_integers(vf_config *config, const char *key, int row, int high, int *values,
                       int capacity);

// Every model's config has this section, which no original knows.
#define VF_NUMERICS_SECTION "numerics"
#define VF_PRECISION_KEY VF_NUMERICS_SECTION ".precision"
#define VF_OPTIMIZER_BITS_KEY VF_NUMERICS_SECTION ".optimizer_bits"

vf_numerics vf_config_numerics(vf_config *config);
bool vf_config_reset_numerics(vf_config *config);

// Unless `holds`, fails with the key, its value, where that was set, and `rule`.
bool vf_config_require(vf_config *config, const char *key, bool holds, const char *rule, ...)
    VF_PRINTF(4, 5);

#endif
