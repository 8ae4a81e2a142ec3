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
    return strcmp(vf_config_origin(&s->config, vf_text_key_name(&s->config, key).text),
                  VF_SET_FLAG) == 0;
}

// A new embedding gets a new table, from the data.
static bool forget_symbols(vf_session *s) {
    return was_set_by_flag(s, VF_SYMBOLS_KEY) ||
           vf_text_put(&s->config, VF_SYMBOLS_KEY, json_null(), s->kind->schema.fresh_key);
}

// How a voice reads belongs with its weights, whatever config is given for the rest.
static bool inherit_text(vf_session *s) {
    vf_config own;
    const char *path = vf_voice_path(&s->voice);
    bool ok = vf_config_begin(&own, &s->kind->schema, s->log, s->error) &&
              vf_voice_overlay_config(&s->voice, &own);
    for (vf_text_key key = 0; ok && key < VF_TEXT_KEY_COUNT; key++) {
        if (was_set_by_flag(s, key))
            continue;
        vf_phrase name = vf_text_key_name(&own, key);
        const json_t *given = vf_text_value(&s->config, key), *kept = vf_text_value(&own, key);
        bool is_same_path = json_is_string(given) && json_is_string(kept) &&
                            vf_ends_with(json_string_value(kept), json_string_value(given));
        if (json_object_get(s->config.origins, name.text) && !json_equal(given, kept) &&
            !is_same_path)
            vf_say(s->log, "keeping the voice's %s, not that of %s. --set changes it.", name.text,
                   s->job->options.config);
        ok = vf_text_put(&s->config, key, json_deep_copy(kept), path);
    }
    vf_config_free(&own);
    return ok;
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
        vf_text_put(&s->config, VF_READING_KEY, json_string("original"), vf_voice_path(&s->voice));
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

// Adapters mean something only with their own rank and scale, whatever config is given for the
// rest.
static bool inherit_adapters(vf_session *s) {
    const char *rank_key = s->kind->schema.lora_key, *name = NULL;
    int length = (int)strcspn(rank_key, ".");
    vf_config own;
    bool ok = vf_config_begin(&own, &s->kind->schema, s->log, s->error) &&
              vf_voice_overlay_config(&s->voice, &own);
    bool has_adapters = ok && json_number_value(vf_config_value(&own, rank_key)) > 0;
    json_t *section = has_adapters ? json_object_getn(own.values, rank_key, (size_t)length) : NULL,
           *value = NULL;
    json_object_foreach(section, name, value) {
        char key[64];
        snprintf(key, sizeof key, "%.*s.%s", length, rank_key, name);
        ok = ok && vf_config_put(&s->config, key, json_deep_copy(value), vf_voice_path(&s->voice));
    }
    vf_config_free(&own);
    return ok;
}

bool vf_session_configure(vf_session *s, const char *model, const char *voice) {
    const vf_options *o = &s->job->options;
    vf_config *config = &s->config;
    bool ok =
        settle_kind(s, model, voice) && vf_config_begin(config, &s->kind->schema, s->log, s->error);
    voice = vf_voice_path(&s->voice);
    if (ok && o->config)
        ok = vf_config_overlay_named(config, o->config) &&
             (!voice || !config->schema->lora_key || !s->voice.has_own_config ||
              inherit_adapters(s));
    else if (ok && voice)
        ok = vf_voice_overlay_config(&s->voice, config) &&
             (!s->fine_tunes || !config->schema->own_key ||
              vf_config_rewrite(config, config->schema->own_key, json_null())) &&
             (s->resumes || vf_config_reset_numerics(config));
    ok = ok && overlay_assignments(config, o) && vf_reconcile_preset(s) && vf_sequel_settle(s);
    if (ok && s->kind->text && voice)
        ok = !vf_keeps_symbols(s) ? forget_symbols(s)
                                  : !o->config || !s->voice.has_own_config || inherit_text(s);
    return ok && overlay_text_flags(s) && overlay_numerics(s) &&
           (!o->batch_size || vf_config_put(config, config->schema->batch_size_key,
                                            json_integer(o->batch_size), "--batch-size")) &&
           (!o->seeded ||
            vf_config_put(config, config->schema->seed_key, json_integer(o->seed), "--seed"));
}
