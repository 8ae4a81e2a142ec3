// Which model and which config a command means, given its flags and its voice.
#include "train/session/session.h"

#include "base/words.h"
#include "models/text_config.h"
#include "train/exchange/sequel.h"
#include "train/session/presets.h"

#include <stdio.h>
#include <string.h>

// The files that a run starts from. Either may be null.
typedef struct {
    const char *voice, *continued;
} start;

static bool open_voice(vf_session *s, start from) {
    if (from.voice && from.continued)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--init and --continue exclude each other. The first takes only weights, "
                       "and the second goes on with a run.");
    if (from.continued ? !vf_sequel_open(s, from.continued)
                       : from.voice && !vf_voice_open(&s->voice, from.voice, s->log, s->error))
        return false;
    if (s->kind && s->voice.kind && s->kind != s->voice.kind)
        return VF_FAIL(
            s->error, VF_BAD_INPUT,
            "%s is a %s voice, not a %s one. Name its own model, or give another voice or --out.",
            vf_voice_path(&s->voice), s->voice.kind->name, s->kind->name);
    if (!s->kind)
        s->kind = s->voice.kind;
    return s->kind || VF_FAIL(s->error, VF_BAD_INPUT,
                              "%s holds no model that voicefit knows. Its tensors should have "
                              "names such as generator.conv_pre.bias or encoder.proj_m.weight. Of "
                              "HiFi-GAN's two files, give the generator's.",
                              vf_voice_path(&s->voice));
}

static bool overlay_assignments(vf_config *config, const vf_options *o) {
    bool ok = true;
    for (int i = 0; ok && i < o->assignments.count; i++)
        ok = vf_config_assign(config, o->assignments.items[i], VF_SET_FLAG);
    return ok;
}

// A plan can do without the file, but training must not start from random weights in its place.
static const char *named_start(const vf_session *s, vf_config *config, const char *key,
                               const char *flag) {
    const char *path = vf_config_path(config, key), *origin = vf_config_origin(config, key);
    if (path && vf_path_kind_of(path) != VF_PATH_ABSENT) {
        vf_say(s->log, "taking %s of %s as %s.", key, origin, flag);
        return path;
    }
    vf_error fault = {0};
    if (path)
        vf_error_set(s->device_use == VF_USE_DEVICE ? s->error : &fault, VF_BAD_INPUT,
                     "%s: %s is %s, but there is no such file. Give %s FILE, or --set %s=null to "
                     "do without.",
                     origin, key, path, flag, key);
    if (fault.status != VF_OK)
        vf_say(s->log, "training would be refused: %s", fault.message);
    return NULL;
}

// Some originals' configs name what the flags would.
static bool open_configured_voice(vf_session *s) {
    const vf_config_schema *schema = &s->kind->schema;
    const vf_options *o = &s->job->options;
    vf_config config;
    start from = {0};
    if (vf_config_begin(&config, schema, &(vf_log){0}, s->error) &&
        (!o->config || vf_config_overlay_named(&config, o->config)) &&
        overlay_assignments(&config, o) &&
        !(from.continued = named_start(s, &config, schema->continue_key, VF_CONTINUE_FLAG)))
        from.voice = named_start(s, &config, schema->init_key, "--init");
    bool ok = s->error->status == VF_OK && open_voice(s, from);
    vf_config_free(&config);
    return ok;
}

static bool settle_kind(vf_session *s, const char *model, const char *voice) {
    start from = {voice, model && !s->resumes ? s->job->options.continued : NULL};
    s->kind = model ? vf_model_kind_named(model, s->error) : NULL;
    if (model && !s->kind)
        return false;
    return s->kind && s->kind->schema.init_key && s->fine_tunes && !voice && !from.continued
               ? open_configured_voice(s)
               : open_voice(s, from);
}

// A list that only came along in the voice's own config was for that voice's start.
const json_t *vf_fresh_tensors(const vf_session *s) {
    const char *key = s->kind->schema.fresh_key, *given = s->job->options.config;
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
    return vf_voice_path(&s->voice) && !vf_starts_fresh(s, s->kind->schema.embedding);
}

static bool was_set_by_flag(const vf_session *s, vf_text_key key) {
    return vf_config_is_from_flag(&s->config, vf_text_key_name(&s->config, key).text);
}

// A new embedding gets a new table, from the data.
static bool forget_symbols(vf_session *s) {
    return was_set_by_flag(s, VF_SYMBOLS_KEY) ||
           vf_text_put(&s->config, VF_SYMBOLS_KEY, json_null(), s->kind->schema.fresh_key);
}

// How a voice reads belongs with its weights, whatever config is given for the rest.
static bool inherit_text(vf_session *s, const vf_config *own) {
    const char *path = vf_voice_path(&s->voice);
    bool ok = true;
    for (vf_text_key key = 0; ok && key < VF_TEXT_KEY_COUNT; key++) {
        if (was_set_by_flag(s, key))
            continue;
        vf_phrase name = vf_text_key_name(own, key);
        const json_t *given = vf_text_value(&s->config, key), *kept = vf_text_value(own, key);
        bool is_same_path = json_is_string(given) && json_is_string(kept) &&
                            vf_ends_with(json_string_value(kept), json_string_value(given));
        if (json_object_get(s->config.origins, name.text) && !json_equal(given, kept) &&
            !is_same_path)
            vf_say(s->log, "keeping the voice's %s, not that of %s. --set changes it.", name.text,
                   s->job->options.config);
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
    vf_say(s->log, "keeping the voice's %s, not that of %s. --set changes it.", key,
           s->job->options.config);
    vf_config_put(&s->config, key, json_deep_copy(kept), vf_voice_path(&s->voice));
}

// A voice may have gained its speakers from its data. Only a model that adapts by shape can lose
// them again.
static void inherit_speakers(vf_session *s, const vf_config *own) {
    const vf_speaker_settings *speakers = s->kind->schema.speakers;
    if (!speakers || (s->fine_tunes && s->kind->adapts_by_shape) ||
        json_number_value(vf_config_value(own, speakers->count_key)) <= 1 ||
        json_number_value(vf_config_value(&s->config, speakers->count_key)) > 1 ||
        vf_config_is_from_flag(&s->config, speakers->count_key))
        return;
    inherit(s, own, speakers->count_key);
    if (speakers->channels_key)
        inherit(s, own, speakers->channels_key);
}

// What gives a voice's weights their meaning holds under another --config.
static bool inherit_from_voice(vf_session *s, const vf_config *own) {
    for (const char *const *key = s->kind->schema.audio_keys; key && *key; key++)
        inherit(s, own, *key);
    inherit_speakers(s, own);
    return s->error->status == VF_OK &&
           (!s->kind->text || !vf_keeps_symbols(s) || inherit_text(s, own));
}

// Foreign weights do not say whether they read letters or phonemes, and neither does a preset.
static bool knows_reading(const vf_session *s) {
    const char *given = s->job->options.config;
    if (!s->kind->schema.needs_known_reading || s->takes_ids || !vf_keeps_symbols(s) ||
        s->voice.has_own_config ||
        (given ? vf_path_kind_of(given) == VF_PATH_FILE : vf_voice_has_config_beside(&s->voice)))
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
        vf_voice_path(&s->voice), key.text, key.text);
}

static bool overlay_text_flags(vf_session *s) {
    const vf_options *o = &s->job->options;
    const struct {
        vf_text_key key;
        const char *flag, *value;
    } flags[] = {{VF_LANGUAGE_KEY, "--language", o->recipe.language},
                 {VF_LEXICON_KEY, "--lexicon", o->lexicon},
                 {VF_READING_KEY, "--reading", o->reading}};
    for (int i = 0; i < VF_COUNT(flags); i++) {
        if (flags[i].value && !s->kind->text)
            return VF_FAIL(s->error, VF_BAD_INPUT,
                           "%s is about text, which %s has none of. Leave it out.", flags[i].flag,
                           s->kind->name);
        if (flags[i].value)
            vf_text_put(&s->config, flags[i].key, json_string(flags[i].value), flags[i].flag);
    }
    // Weights from elsewhere were trained on the original's reading.
    if (s->kind->text && vf_keeps_symbols(s) && !vf_voice_is_ours(&s->voice) &&
        json_is_null(vf_text_value(&s->config, VF_READING_KEY)))
        vf_text_put(&s->config, VF_READING_KEY, json_string("compatible"),
                    vf_voice_path(&s->voice));
    return s->error->status == VF_OK;
}

static bool overlay_numerics(vf_session *s) {
    const vf_options *o = &s->job->options;
    vf_config *config = &s->config;
    if (o->lora_rank && !config->schema->lora_key)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--lora is for tortoise; %s is small enough to train whole. Leave it out.",
                       s->kind->name);
    return (!o->precision ||
            vf_config_put(config, VF_PRECISION_KEY, json_string(o->precision), "--precision")) &&
           (!o->optimizer_bits ||
            vf_config_put(config, VF_OPTIMIZER_BITS_KEY, json_integer(o->optimizer_bits),
                          "--optimizer-bits")) &&
           (!o->lora_rank ||
            vf_config_put(config, config->schema->lora_key, json_integer(o->lora_rank), "--lora"));
}

static vf_phrase lora_section(const vf_session *s) {
    const char *rank_key = s->kind->schema.lora_key;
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
            vf_config_put(&s->config, key, json_deep_copy(value), vf_voice_path(&s->voice));
    }
    return s->error->status == VF_OK;
}

// Adapters mean something only with their own rank and scale. A new run goes on training them if it
// asks for the same rank; any other starts from the weights with them merged in.
static bool settle_adapters(vf_session *s, vf_config *own) {
    const char *rank_key = s->kind->schema.lora_key, *given = s->job->options.config;
    if (!rank_key)
        return true;
    double own_rank = json_number_value(vf_config_value(own, rank_key));
    s->voice.adapter_scale = own_rank ? vf_exchange_of(s->kind)->lora_scale(own) : 0;
    bool asks_same = (given || vf_config_is_from_flag(&s->config, rank_key)) &&
                     json_number_value(vf_config_value(&s->config, rank_key)) == own_rank;
    if (!s->fine_tunes || asks_same)
        return !own_rank || take_lora_section(s, own);
    s->voice.merges_adapters = own_rank > 0;
    if (own_rank)
        vf_say(s->log,
               "merging the LoRA adapters of %s into its weights. --lora %g would go on "
               "training them.",
               vf_voice_path(&s->voice), own_rank);
    vf_config preset;
    bool ok = vf_config_begin(&preset, &s->kind->schema, s->log, s->error) &&
              (given || take_lora_section(s, &preset));
    vf_config_free(&preset);
    return ok;
}

static bool reconcile_with_voice(vf_session *s) {
    if (s->kind->text && !vf_keeps_symbols(s) && !forget_symbols(s))
        return false;
    if (!s->voice.has_own_config)
        return true;
    vf_config own;
    bool ok = vf_config_begin(&own, &s->kind->schema, &(vf_log){0}, s->error) &&
              vf_voice_overlay_config(&s->voice, &own) && settle_adapters(s, &own) &&
              (!s->job->options.config || inherit_from_voice(s, &own));
    vf_config_free(&own);
    return ok;
}

static bool overlay_voice(vf_session *s) {
    vf_config *config = &s->config;
    const char *own_key = config->schema->own_key, *key = NULL;
    if (!vf_voice_overlay_config(&s->voice, config) ||
        (s->fine_tunes && own_key && !vf_config_rewrite(config, own_key, json_null())) ||
        (!s->resumes && !vf_config_reset_numerics(config)))
        return false;
    json_t *value = NULL;
    json_object_foreach(s->job->options.config_changes, key, value) {
        vf_config_put(config, key, json_deep_copy(value), VF_SET_FLAG);
    }
    return vf_config_is_sound(config);
}

static bool overlay_run_flags(vf_config *config, const vf_options *o) {
    return (!o->batch_size || vf_config_put(config, config->schema->batch_size_key,
                                            json_integer(o->batch_size), "--batch-size")) &&
           (!o->seeded ||
            vf_config_put(config, config->schema->seed_key, json_integer(o->seed), "--seed"));
}

bool vf_session_configure(vf_session *s, const char *model, const char *voice) {
    const vf_options *o = &s->job->options;
    vf_config *config = &s->config;
    if (!settle_kind(s, model, voice) ||
        !vf_config_begin(config, &s->kind->schema, s->log, s->error))
        return false;
    bool has_voice = vf_voice_path(&s->voice) != NULL;
    if (o->config ? !vf_config_overlay_named(config, o->config) : has_voice && !overlay_voice(s))
        return false;
    if (!overlay_assignments(config, o) || !vf_reconcile_preset(s) || !vf_sequel_settle(s) ||
        !overlay_numerics(s))
        return false;
    if (has_voice && !reconcile_with_voice(s))
        return false;
    return overlay_text_flags(s) && overlay_run_flags(config, o) && knows_reading(s);
}
