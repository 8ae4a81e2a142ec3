// A model's settings, under the original trainer's key names: its defaults, overlaid by a preset or
// a file, then by single keys. Only keys that the defaults have can be set. A key within a section
// is written SECTION.KEY, at any depth.
#pragma once

#include "audio/mel.h"
#include "base/strings.h"
#include "formats/tensor_file.h"
#include "graph/params.h"
#include "text/front_end.h"

#define VF_JSON(...) #__VA_ARGS__

#define VF_SET_FLAG "--set"

typedef struct {
    const char *name, *json;
} vf_preset;

// What a key means to code outside its model. A key may have several roles.
typedef enum {
    VF_KEY_BATCH_SIZE = 1 << 0,
    VF_KEY_SEED = 1 << 1,
    VF_KEY_EPOCHS = 1 << 2,
    VF_KEY_LORA_RANK = 1 << 3,        // in a section with all else about the adapters
    VF_KEY_INIT = 1 << 4,             // names a file, as --init does
    VF_KEY_CONTINUE = 1 << 5,         // and as --continue does
    VF_KEY_FRESH_TENSORS = 1 << 6,    // lists the tensors for --init to leave fresh
    VF_KEY_SPEAKERS = 1 << 7,         // how many
    VF_KEY_SPEAKER_CHANNELS = 1 << 8, // 0 for one speaker, and `detail` once it gains more
    VF_KEY_PHONEME_CHANCE = 1 << 9,   // that training reads a word by CMUdict, if not always
    VF_KEY_MEL_TOP = 1 << 10,         // these three are for advice
    VF_KEY_HOP = 1 << 11,
    VF_KEY_WINDOW = 1 << 12,
    VF_KEY_AUDIO = 1 << 13,      // says what a voice's spectrograms mean
    VF_KEY_PER_RUN = 1 << 14,    // so --init makes it null
    VF_KEY_CHANGEABLE = 1 << 15, // a resumed run may set it, and any key that begins so
    VF_KEY_INCLUDE = 1 << 16,    // a section that may be given as the path of a file
    VF_KEY_LENIENT = 1 << 17,    // a section, with its dot, where the original ignores unknown keys
    VF_KEY_SIGNATURE = 1 << 18,  // only a file that has it is the original's; without, all are
    VF_KEY_GRAD_ACCUM_STEPS = 1 << 19, // the batches of a step

    // The others are in no preset.
    VF_KEY_ALIAS = 1 << 20,    // another name for the key `detail`, or for several
    VF_KEY_REPLACED = 1 << 21, // not read; `detail` tells whoever gives it to --set what is instead
    VF_KEY_FIXED = 1 << 22,    // not read, and `detail` is the one text that it may be
} vf_key_role;

typedef struct {
    const char *name;
    unsigned roles;
    const char *detail;
} vf_config_key;

#define VF_INSTEAD_OF_FP16 "--precision bf16 takes its place"
#define VF_INSTEAD_OF_TRAINING_LIST "the command's DATA names the clips"
#define VF_INSTEAD_OF_VALIDATION_LIST "--validation names those clips"
#define VF_INSTEAD_OF_VALIDATION_INTERVAL "--validate-every takes its place"
#define VF_INSTEAD_OF_WAV_SCALE "audio is always read at its true scale"

#define VF_COQUI_MODELS "Of Coqui's models, voicefit loads only VITS, HiFi-GAN and XTTS v2."

// Of files, and of assignments. JSON is always read too.
typedef enum { VF_JSON_ONLY, VF_YAML, VF_PAIRS } vf_config_syntax;

struct vf_config;

typedef struct {
    const vf_preset *presets;  // up to one without a name; the first has every key
    const vf_config_key *keys; // likewise; only those that have a role

    // The rest may be zeroed.
    vf_config_syntax syntax;
    // Up to null: the original's, which mean nothing here. A * at one end stands for any text.
    const char *const *ignored_keys;
    const char *absent_values; // what the keys mean that one of the original's files lacks
    // The original's values of the keys in which the first preset departs from it, so that a small
    // dataset is learnt too: a flat object, by whole keys. They hold for the original's files.
    const char *original_values;
    const char *text_section;       // with its dot: where the keys of config/text_keys.h are
    vf_text_settings text_defaults; // of what no key decides
    // Overlays the settings of a trainer that has other keys. False if they are of no such trainer.
    bool (*overlay_upstream)(struct vf_config *config, json_t *values, const char *path);
    const char *coqui_model; // Coqui's name for the model, if its files can be read
} vf_config_spec;

// The first key with one of these roles after `last`, or of all if that is null. Null if none.
const vf_config_key *vf_next_key(const vf_config_spec *spec, unsigned roles,
                                 const vf_config_key *last);
const char *vf_key_for(const vf_config_spec *spec, vf_key_role role); // its name, or null

#define VF_EACH_KEY(key, spec, roles) \
    for (const vf_config_key *(key) = NULL; ((key) = vf_next_key(spec, roles, key));)

// The first error sticks and getters then return harmless values, so a reader checks once.
typedef struct vf_config {
    const vf_config_spec *spec;
    json_t *values;
    json_t *origins; // for each key that was set, where: for messages
    const vf_log *log;
    vf_error *error;
    const vf_tensor_file *batch; // the stored one that is to be replayed, if any
    // It is that of weights which are only used or resumed. Their training cannot be changed now,
    // so a setting that had no effect on it is no reason to refuse them.
    bool is_settled;
} vf_config;

// vf_config_free is due even after a failure.
bool vf_config_begin(vf_config *config, const vf_config_spec *spec, const vf_log *log,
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
// KEY=VALUE, where the value is as vf_yaml_value reads it.
bool vf_config_assign(vf_config *config, const char *assignment, const char *origin);

// Which of Coqui's models a config is for, such as glow_tts. Empty if it is not Coqui's.
vf_phrase vf_coqui_model(const json_t *values);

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
// The same, for a file that is looked up from the working folder, and from that of the config that
// names it and the two above. One that is found is rewritten as its whole path.
const char *vf_config_path(vf_config *config, const char *key);

// Refuses any value but one, which is given as JSON.
void vf_config_require_value(vf_config *config, const char *key, const char *json);
// Refuses a key that --set gave in vain. `condition` is what it would need to have an effect.
void vf_config_require_effect(vf_config *config, const char *key, bool has_effect,
                              const char *condition);

// Of a list of 1 to `capacity` integers: the key's value, or row `row` of it if that is not -1.
int vf_config_integers(vf_config *config, const char *key, int row, int high, int *values,
                       int capacity);

void vf_config_betas(vf_config *config, const char *key, double *beta1, double *beta2); // Adam's
int vf_config_odd_taps(vf_config *config, const char *key);
// The edges of a mel's filters, given its rate. A top of null means half of that.
void vf_config_read_band(vf_config *config, const char *low_key, const char *high_key,
                         vf_mel_settings *mel);
// From the key of epochs. Null means the original's count, and a floor for small datasets.
int vf_config_epochs(vf_config *config, int *min_steps);

// Every model's config has this section, which no original knows.
#define VF_NUMERICS_SECTION "numerics"
#define VF_PRECISION_KEY VF_NUMERICS_SECTION ".precision"
#define VF_OPTIMIZER_BITS_KEY VF_NUMERICS_SECTION ".optimizer_bits"

vf_numerics vf_config_numerics(vf_config *config);
bool vf_config_reset_numerics(vf_config *config);

// Unless `holds`, fails with the key, its value, where that was set, and `rule`.
bool vf_config_require(vf_config *config, const char *key, bool holds, const char *rule, ...)
    VF_PRINTF(4, 5);
