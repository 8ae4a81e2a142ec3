#include "session/resolve_config.h"

#include "config/import.h"
#include "config/text_keys.h"
#include "hub/hub.h"
#include "models/registry.h"
#include "session/companions.h"
#include "session/continuation.h"

// The files that a run starts from. Either may be null.
typedef struct {
    const char *voice, *continued;
} start;

// Training also reads the files that an original keeps beside its weights.
static bool fetch_partners(const vf_session *s, const char *name, const char *path,
                           bool is_continued) {
    const vf_file_role roles[] = {VF_PARTNER_FILE, VF_MAIN_FILE, VF_STATE_FILE};
    if (!s->type || !s->type->upstream || vf_path_kind_of(path) != VF_PATH_FILE ||
        vf_ends_with(path, ".safetensors") || vf_ends_with(path, ".onnx"))
        return true;
    for (int i = 0; i < (is_continued ? VF_COUNT(roles) : 1) && s->error->status == VF_OK; i++) {
        char *companion =
            vf_upstream_path(vf_upstream_for(s->type, path), roles[i], path, s->error);
        if (companion)
            vf_hub_fetch_companion(s->job, name, companion, s->error);
        vf_free(companion);
    }
    return s->error->status == VF_OK;
}

static bool open_named(vf_session *s, const char *name, bool is_continued) {
    char *path = vf_hub_resolve(s->job, name, s->error);
    bool ok = path && (!vf_is_hub_name(name) || fetch_partners(s, name, path, is_continued)) &&
              (is_continued ? vf_continuation_open(s, path)
                            : vf_checkpoint_open(&s->checkpoint, path, s->log, s->error));
    vf_free(path);
    return ok;
}

static bool open_checkpoint(vf_session *s, start from) {
    if (from.voice && from.continued)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--init and --continue exclude each other. The first takes only weights, "
                       "and the second goes on with a run.");
    const char *name = from.continued ? from.continued : from.voice;
    if (name && !open_named(s, name, from.continued != NULL))
        return false;
    if (s->type && s->checkpoint.type && s->type != s->checkpoint.type)
        return VF_FAIL(
            s->error, VF_BAD_INPUT,
            "%s is a %s voice, not a %s one. Name its own model, or give another voice or --out.",
            vf_checkpoint_path(&s->checkpoint), s->checkpoint.type->name, s->type->name);
    if (!s->type)
        s->type = s->checkpoint.type;
    if (name && vf_is_hub_name(name) && !vf_fetch_companions(s, name))
        return false;
    return s->type || VF_FAIL(s->error, VF_BAD_INPUT,
                              "%s holds no model that voicefit knows. Its tensors should have "
                              "names such as generator.conv_pre.bias or encoder.proj_m.weight. Of "
                              "HiFi-GAN's two files, give the generator's.",
                              vf_checkpoint_path(&s->checkpoint));
}

static bool overlay_assignments(vf_config *config, const vf_options *o) {
    const json_t *assignments = json_object_get(o->flags, "set");
    for (size_t i = 0; i < json_array_size(assignments); i++)
        if (!vf_config_assign(config, json_string_value(json_array_get(assignments, i)),
                              VF_SET_FLAG))
            return false;
    return true;
}

// A plan can do without the file, but training must not start from random weights in its place.
static const char *named_start(const vf_session *s, vf_config *config, const char *key,
                               const char *flag) {
    if (!key)
        return NULL;
    const char *path = vf_config_path(config, key), *origin = vf_config_origin(config, key);
    if (path && (vf_is_hub_name(path) || vf_path_kind_of(path) != VF_PATH_ABSENT)) {
        vf_logf(s->log, "taking %s of %s as %s.", key, origin, flag);
        return path;
    }
    vf_error fault = {0};
    if (path)
        vf_error_set(&fault, VF_BAD_INPUT,
                     "%s: %s is %s, but there is no such file. Give %s FILE, or --set %s=null to "
                     "do without.",
                     origin, key, path, flag, key);
    vf_refuse_to_train(s, &fault);
    return NULL;
}

// Some originals' configs name what the flags would.
static bool open_configured_checkpoint(vf_session *s) {
    const vf_config_spec *spec = s->type->config;
    const vf_options *o = s->options;
    vf_config config;
    start from = {0};
    if (vf_config_begin(&config, spec, &(vf_log){0}, s->error) &&
        (!o->config || vf_config_overlay_named(&config, o->config)) &&
        overlay_assignments(&config, o) &&
        !(from.continued =
              named_start(s, &config, vf_key_for(spec, VF_KEY_CONTINUE), VF_CONTINUE_FLAG)))
        from.voice = named_start(s, &config, vf_key_for(spec, VF_KEY_INIT), "--init");
    bool ok = s->error->status == VF_OK && open_checkpoint(s, from);
    vf_config_free(&config);
    return ok;
}

static bool resolve_class(vf_session *s, const char *model, const char *voice) {
    start from = {voice, model && !s->resumes ? s->options->continued : NULL};
    s->type = model ? vf_model_class_named(model, s->error) : NULL;
    if (model && !s->type)
        return false;
    return s->type && vf_key_for(s->type->config, VF_KEY_INIT) && s->fine_tunes && !voice &&
                   !from.continued
               ? open_configured_checkpoint(s)
               : open_checkpoint(s, from);
}

// A list that only came along in the voice's own config was for that voice's start.
const json_t *vf_fresh_tensors(const vf_session *s) {
    const char *key = vf_key_for(s->type->config, VF_KEY_FRESH_TENSORS),
               *given = s->options->config;
    if (!key || !s->fine_tunes)
        return NULL;
    const char *origin = vf_config_origin(&s->config, key);
    bool is_users = strcmp(origin, VF_SET_FLAG) == 0 || (given && strcmp(origin, given) == 0);
    return is_users ? vf_config_value(&s->config, key) : NULL;
}

bool vf_starts_fresh(const vf_session *s, const char *tensor) {
    const json_t *names = vf_fresh_tensors(s);
    size_t count = json_is_array(names) ? json_array_size(names) : 1;
    for (size_t i = 0; i < count; i++) {
        const char *name =
            json_string_value(json_is_array(names) ? json_array_get(names, i) : names);
        if (name && strcmp(name, tensor) == 0)
            return true;
    }
    return false;
}

bool vf_keeps_symbols(const vf_session *s) {
    return s->type->text && vf_checkpoint_path(&s->checkpoint) &&
           !vf_starts_fresh(s, s->type->text->embedding);
}

static bool was_set_by_flag(const vf_session *s, vf_text_key key) {
    return vf_config_is_from_flag(&s->config, vf_text_key_name(&s->config, key).text);
}

// A new embedding gets a new table, from the data.
static bool forget_symbols(vf_session *s) {
    return was_set_by_flag(s, VF_SYMBOLS_KEY) ||
           vf_text_put(&s->config, VF_SYMBOLS_KEY, json_null(),
                       vf_key_for(s->type->config, VF_KEY_FRESH_TENSORS));
}

// How a voice reads belongs with its weights, whatever config is given for the rest.
static bool inherit_text(vf_session *s, const vf_config *own) {
    const char *path = vf_checkpoint_path(&s->checkpoint);
    bool ok = true;
    for (vf_text_key key = 0; ok && key < VF_TEXT_KEY_COUNT; key++) {
        if (was_set_by_flag(s, key) || !vf_text_value(own, key))
            continue;
        vf_phrase name = vf_text_key_name(own, key);
        const json_t *given = vf_text_value(&s->config, key), *kept = vf_text_value(own, key);
        bool is_same_path = json_is_string(given) && json_is_string(kept) &&
                            vf_ends_with(json_string_value(kept), json_string_value(given));
        if (json_object_get(s->config.origins, name.text) && !json_equal(given, kept) &&
            !is_same_path)
            vf_logf(s->log, "keeping the voice's %s, not that of %s. --set changes it.", name.text,
                    s->options->config);
        ok = vf_text_put(&s->config, key, json_deep_copy(kept), path);
    }
    return ok;
}

static void inherit(vf_session *s, const vf_config *own, const char *key) {
    const json_t *kept = vf_config_value(own, key), *given = vf_config_value(&s->config, key);
    bool is_same = json_is_number(kept) && json_is_number(given)
                       ? json_number_value(kept) == json_number_value(given)
                       : json_equal(kept, given);
    if (is_same || vf_config_is_from_flag(&s->config, key))
        return;
    vf_logf(s->log, "keeping the voice's %s, not that of %s. --set changes it.", key,
            s->options->config);
    vf_config_put(&s->config, key, json_deep_copy(kept), vf_checkpoint_path(&s->checkpoint));
}

// A voice may have gained its speakers from its data. Only a model that loads non-strictly can lose
// them again.
static void inherit_speakers(vf_session *s, const vf_config *own) {
    const char *count_key = vf_key_for(s->type->config, VF_KEY_SPEAKERS);
    if (!count_key || vf_loads_non_strictly(s) ||
        json_number_value(vf_config_value(own, count_key)) <= 1 ||
        json_number_value(vf_config_value(&s->config, count_key)) > 1 ||
        vf_config_is_from_flag(&s->config, count_key))
        return;
    VF_EACH_KEY (key, s->type->config, VF_KEY_SPEAKERS | VF_KEY_SPEAKER_CHANNELS)
        inherit(s, own, key->name);
}

// What gives a voice's weights their meaning holds under another --config.
static bool inherit_from_voice(vf_session *s, const vf_config *own) {
    VF_EACH_KEY (key, s->type->config, VF_KEY_AUDIO)
        inherit(s, own, key->name);
    inherit_speakers(s, own);
    return s->error->status == VF_OK && (!vf_keeps_symbols(s) || inherit_text(s, own));
}

static bool has_config_file(const vf_session *s) {
    const char *given = s->options->config;
    return s->checkpoint.has_own_config ||
           (given ? vf_path_kind_of(given) == VF_PATH_FILE
                  : vf_checkpoint_has_config_beside(&s->checkpoint));
}

// Coqui lets each voice choose its mels and its symbols, so no preset can stand for its config.
static bool check_coqui_voice(const vf_session *s) {
    if (!vf_tensor_file_note(&s->checkpoint.weights, VF_COQUI_NOTE) || s->type->upstream->is_coquis)
        return true;
    if (s->checkpoint.is_continued)
        return VF_FAIL(
            s->error, VF_BAD_INPUT,
            "%s is Coqui's, whose runs voicefit cannot continue. --init takes the weights alone.",
            vf_checkpoint_path(&s->checkpoint));
    return has_config_file(s) ||
           VF_FAIL(s->error, VF_BAD_INPUT,
                   "%s is Coqui's, and only the config.json that came with it says what it was "
                   "trained on. Give that file with --config.",
                   vf_checkpoint_path(&s->checkpoint));
}

// Imported weights do not say whether they read letters or phonemes, and neither does a preset.
static bool knows_reading(const vf_session *s) {
    if (!vf_keeps_symbols(s) || !s->type->text->needs_text_settings || s->takes_ids ||
        has_config_file(s))
        return true;
    if (was_set_by_flag(s, VF_CMUDICT_KEY) || was_set_by_flag(s, VF_LEXICON_KEY) ||
        was_set_by_flag(s, VF_LANGUAGE_KEY))
        return true;
    vf_phrase key = vf_text_key_name(&s->config, VF_CMUDICT_KEY);
    return VF_FAIL(
        s->error, VF_BAD_INPUT,
        "%s does not say whether it reads letters or phonemes, and the published weights "
        "read CMUdict's. Give the config file that it was trained with (--config), or "
        "--set %s=FILE for phonemes, or --set %s=null for letters.",
        vf_checkpoint_path(&s->checkpoint), key.text, key.text);
}

static bool overlay_text_flags(vf_session *s) {
    const vf_options *o = s->options;
    const struct {
        vf_text_key key;
        const char *flag, *value;
    } flags[] = {{VF_LANGUAGE_KEY, "--language", o->recipe.language},
                 {VF_LEXICON_KEY, "--lexicon", o->lexicon},
                 {VF_READING_KEY, "--reading", o->reading}};
    for (int i = 0; i < VF_COUNT(flags); i++) {
        if (flags[i].value && !s->type->text)
            return VF_FAIL(s->error, VF_BAD_INPUT,
                           "%s is about text, which %s has none of. Leave it out.", flags[i].flag,
                           s->type->name);
        if (flags[i].value && !vf_text_value(&s->config, flags[i].key))
            return VF_FAIL(s->error, VF_BAD_INPUT,
                           "%s does not apply to %s, which reads by its trainer's rules. Leave it "
                           "out; phonemes in [[ ]] give a word's own pronunciation.",
                           flags[i].flag, s->type->name);
        if (flags[i].value)
            vf_text_put(&s->config, flags[i].key, json_string(flags[i].value), flags[i].flag);
    }
    // Weights from elsewhere were trained on the original's reading.
    if (vf_keeps_symbols(s) && !vf_checkpoint_is_ours(&s->checkpoint) &&
        json_is_null(vf_text_value(&s->config, VF_READING_KEY)))
        vf_text_put(&s->config, VF_READING_KEY, json_string("compatible"),
                    vf_checkpoint_path(&s->checkpoint));
    return s->error->status == VF_OK;
}

static bool has_lora(const vf_model_class *type) {
    return vf_key_for(type->config, VF_KEY_LORA_RANK) != NULL;
}

static bool overlay_numerics(vf_session *s) {
    const vf_options *o = s->options;
    vf_config *config = &s->config;
    if (o->lora_rank && !vf_key_for(config->spec, VF_KEY_LORA_RANK))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--lora is for %s; %s is small enough to train whole. Leave it out.",
                       vf_model_names(has_lora).text, s->type->name);
    return (!o->precision ||
            vf_config_put(config, VF_PRECISION_KEY, json_string(o->precision), "--precision")) &&
           (!o->optimizer_bits ||
            vf_config_put(config, VF_OPTIMIZER_BITS_KEY, json_integer(o->optimizer_bits),
                          "--optimizer-bits")) &&
           (!o->lora_rank || vf_config_put(config, vf_key_for(config->spec, VF_KEY_LORA_RANK),
                                           json_integer(o->lora_rank), "--lora"));
}

static vf_phrase lora_section(const vf_session *s) {
    const char *rank_key = vf_key_for(s->type->config, VF_KEY_LORA_RANK);
    vf_phrase name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(rank_key, "."), rank_key);
    return name;
}

// Copies the keys about adapters that no flag has set.
static bool take_lora_section(vf_session *s, const vf_config *from) {
    vf_phrase section = lora_section(s);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(from->values, section.text), name, value) {
        char key[128];
        snprintf(key, sizeof key, "%s.%s", section.text, name);
        if (!vf_config_is_from_flag(&s->config, key))
            vf_config_put(&s->config, key, json_deep_copy(value),
                          vf_checkpoint_path(&s->checkpoint));
    }
    return s->error->status == VF_OK;
}

// Adapters mean something only with their own rank and scale. A new run goes on training them if it
// asks for the same rank; any other starts from the weights with them merged in.
static bool resolve_adapters(vf_session *s, vf_config *own) {
    const char *rank_key = vf_key_for(s->type->config, VF_KEY_LORA_RANK),
               *given = s->options->config;
    if (!rank_key)
        return true;
    double own_rank = json_number_value(vf_config_value(own, rank_key));
    s->checkpoint.adapter_scale = own_rank ? s->type->upstream->lora_scale(own) : 0;
    bool asks_same = (given || vf_config_is_from_flag(&s->config, rank_key)) &&
                     json_number_value(vf_config_value(&s->config, rank_key)) == own_rank;
    if (!s->fine_tunes || asks_same)
        return !own_rank || take_lora_section(s, own);
    s->checkpoint.merges_adapters = own_rank > 0;
    if (own_rank)
        vf_logf(s->log,
                "merging the LoRA adapters of %s into its weights. --lora %g would go on "
                "training them.",
                vf_checkpoint_path(&s->checkpoint), own_rank);
    vf_config preset;
    bool ok = vf_config_begin(&preset, s->type->config, s->log, s->error) &&
              (given || take_lora_section(s, &preset));
    vf_config_free(&preset);
    return ok;
}

static bool reconcile_with_voice(vf_session *s) {
    if (s->type->text && !vf_keeps_symbols(s) && !forget_symbols(s))
        return false;
    if (!s->checkpoint.has_own_config)
        return true;
    vf_config own;
    bool ok = vf_config_begin(&own, s->type->config, &(vf_log){0}, s->error) &&
              vf_checkpoint_overlay_config(&s->checkpoint, &own) && resolve_adapters(s, &own) &&
              (!s->options->config || inherit_from_voice(s, &own));
    vf_config_free(&own);
    return ok;
}

static bool overlay_voice(vf_session *s) {
    vf_config *config = &s->config;
    const char *own_key = vf_key_for(config->spec, VF_KEY_PER_RUN), *key = NULL;
    if (!vf_checkpoint_overlay_config(&s->checkpoint, config) ||
        (s->fine_tunes && own_key && !vf_config_rewrite(config, own_key, json_null())) ||
        (!s->resumes && !vf_config_reset_numerics(config)))
        return false;
    json_t *value = NULL;
    json_object_foreach(s->options->config_changes, key, value) {
        vf_config_put(config, key, json_deep_copy(value), VF_SET_FLAG);
    }
    return vf_config_is_sound(config);
}

// The original's length and rates suited the voice's own data. A new run has other data, so it gets
// the preset's null wherever nobody has chosen anything else.
static void choose_anew(vf_session *s, const vf_config *preset, const char *key,
                        const json_t *original) {
    const json_t *value = vf_config_value(&s->config, key);
    bool is_originals = json_number_value(value) == json_number_value(original);
    bool is_users = strcmp(vf_config_origin(&s->config, key), VF_SET_FLAG) == 0;
    if (is_originals && !is_users && vf_config_is_null(preset, key))
        vf_config_rewrite(&s->config, key, json_null());
}

// A run goes on as it began, whatever the preset that is named again would now say.
static void keep_as_begun(vf_session *s, const vf_config *begun, const char *key) {
    if (!json_object_get(s->config.origins, key))
        vf_config_put(&s->config, key, json_incref(vf_config_value(begun, key)),
                      vf_checkpoint_path(&s->checkpoint));
}

// A preset departs from the original in a few keys, so that it also learns a small dataset. This
// decides which of the two a voice gets, once its config, --config and --set have been overlaid.
static bool reconcile_preset(vf_session *s) {
    const char *voice = vf_checkpoint_path(&s->checkpoint), *given = s->options->config,
               *key = NULL;
    if (!voice)
        return true;
    s->config.is_settled = !s->fine_tunes && !s->checkpoint.is_continued;

    vf_config other; // the first preset for a new run, and otherwise the voice's own
    if (vf_config_begin(&other, s->type->config, &(vf_log){0}, s->error) && !s->fine_tunes) {
        if (s->checkpoint.has_own_config)
            vf_checkpoint_overlay_config(&s->checkpoint, &other);
        else
            vf_config_overlay_original(&other, voice);
    }
    json_t *originals = vf_config_original_values(&s->config), *original = NULL;
    json_object_foreach(originals, key, original) {
        if (!s->fine_tunes)
            keep_as_begun(s, &other, key);
        else if (!given)
            choose_anew(s, &other, key, original);
    }
    json_decref(originals);
    vf_config_free(&other);
    return s->error->status == VF_OK;
}

static bool overlay_run_flags(vf_config *config, const vf_options *o) {
    return (!o->batch_size || vf_config_put(config, vf_key_for(config->spec, VF_KEY_BATCH_SIZE),
                                            json_integer(o->batch_size), "--batch-size")) &&
           (!vf_was_given(o, "seed") || vf_config_put(config, vf_key_for(config->spec, VF_KEY_SEED),
                                                      json_integer(o->seed), "--seed"));
}

static bool names_start(const vf_config_spec *spec, const char *key) {
    VF_EACH_KEY (start_key, spec, VF_KEY_INIT | VF_KEY_CONTINUE)
        if (strcmp(key, start_key->name) == 0)
            return true;
    return false;
}

// Models see only paths. The weights to start from are fetched only by a run that takes them.
static bool resolve_hub_names(vf_session *s) {
    const char *key = NULL;
    json_t *origin = NULL;
    json_object_foreach(s->config.origins, key, origin) {
        const char *name = json_string_value(vf_config_value(&s->config, key));
        if (!name || !vf_is_hub_name(name) || names_start(s->config.spec, key))
            continue;
        char *path = vf_hub_resolve(s->job, name, s->error);
        bool ok = path && vf_config_rewrite(&s->config, key, json_string_nocheck(path));
        vf_free(path);
        if (!ok)
            return false;
    }
    return true;
}

// Later sources outrank earlier ones.
bool vf_resolve_config(vf_session *s, const char *model, const char *checkpoint) {
    const vf_options *o = s->options;
    vf_config *config = &s->config;
    if (!resolve_class(s, model, checkpoint) || !check_coqui_voice(s) ||
        !vf_config_begin(config, s->type->config, s->log, s->error))
        return false;
    bool has_checkpoint = vf_checkpoint_path(&s->checkpoint) != NULL;
    if (has_checkpoint && (!o->config || vf_checkpoint_has_trainer_settings(&s->checkpoint)))
        overlay_voice(s);
    if (o->config && vf_config_is_sound(config))
        vf_config_overlay_named(config, o->config);
    if (!vf_config_is_sound(config) || !overlay_assignments(config, o))
        return false;
    if (!reconcile_preset(s) || !vf_continuation_resolve(s) || !overlay_numerics(s))
        return false;
    if (has_checkpoint && !reconcile_with_voice(s))
        return false;
    if (!overlay_text_flags(s) || !overlay_run_flags(config, o))
        return false;
    return resolve_hub_names(s) && (!has_checkpoint || vf_find_companions(s)) && knows_reading(s);
}
