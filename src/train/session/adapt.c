#include "train/session/adapt.h"

#include "models/text_config.h"
#include "train/exchange/foreign.h"

#include <inttypes.h>
#include <string.h>

// As Deep Voice 3 fine-tunes: whatever matches in name and shape is taken, so a voice can gain or
// lose its speaker layers.
static bool takes_what_fits(const vf_session *s) {
    return s->fine_tunes && s->kind->adapts_by_shape;
}

bool vf_is_embedding(const vf_session *s, const vf_slot *slot) {
    return vf_has_symbol_table(s->kind) && strcmp(slot->name, s->kind->schema.embedding) == 0;
}

vf_fate vf_fate_of(const vf_session *s, const vf_voice *voice, const vf_slot *slot,
                   const vf_file_tensor **tensor) {
    const vf_file_tensor *found = vf_tensor_file_find(&voice->weights, slot->name);
    vf_axes axes = slot->axes;
    *tensor = NULL;
    if (vf_starts_fresh(s, slot->name))
        return VF_LISTED;
    if (!found || (voice->merges_adapters && vf_starts_with(slot->name, VF_LORA_PREFIX)))
        return VF_ABSENT;
    if (found->rank == axes.rank && found->sizes[1] == axes.sizes[1] - slot->speaker_inputs &&
        slot->speaker_inputs) {
        axes.sizes[1] = found->sizes[1];
        *tensor = vf_has_sizes(found, axes.rank, axes.sizes) ? found : NULL;
        return *tensor ? VF_WIDENED : VF_MISSHAPEN;
    }
    if (found->rank && (vf_is_embedding(s, slot) ? voice->symbol_rows > 0 : slot->grows))
        axes.sizes[0] = found->sizes[0];
    if (!vf_has_sizes(found, axes.rank, axes.sizes))
        return VF_MISSHAPEN;
    *tensor = found;
    return axes.sizes[0] == slot->axes.sizes[0]  ? VF_TAKEN
           : axes.sizes[0] < slot->axes.sizes[0] ? VF_GROWN
                                                 : VF_CUT;
}

// The voice's own table of symbols: a list, or JSON's null for the original's. Null on failure.
static json_t *own_symbols(const vf_session *s) {
    vf_config own;
    bool ok = vf_config_begin(&own, &s->kind->schema, &(vf_log){0}, s->error) &&
              (!s->voice.has_own_config || vf_voice_overlay_config(&s->voice, &own));
    json_t *table = ok ? json_incref(vf_text_value(&own, VF_SYMBOLS_KEY)) : NULL;
    vf_config_free(&own);
    return table;
}

static int64_t size_of_table(const vf_session *s, const json_t *table) {
    return json_is_array(table) ? (int64_t)json_array_size(table) : vf_original_symbols(&s->config);
}

static bool starts_alike(const json_t *shorter, const json_t *longer) {
    for (size_t i = 0; json_is_array(longer) && i < json_array_size(shorter); i++)
        if (!json_equal(json_array_get(shorter, i), json_array_get(longer, i)))
            return false;
    return true;
}

// An embedding has a row for each symbol, and may have a blank's after those. It can grow if its
// symbols are the first of the config's, and a config that lists its symbols vouches for that.
static bool count_symbol_rows(vf_session *s, const vf_slot *slot) {
    const vf_file_tensor *tensor = vf_tensor_file_find(&s->voice.weights, slot->name);
    if (!tensor || !tensor->rank)
        return true;
    json_t *own = own_symbols(s), *table = vf_text_value(&s->config, VF_SYMBOLS_KEY);
    int64_t rows = tensor->sizes[0], symbols = size_of_table(s, table);
    int64_t blanks = slot->axes.sizes[0] - symbols, own_count = size_of_table(s, own);
    if (rows == symbols + blanks || rows == own_count + 1)
        rows -= blanks;
    bool is_start = rows < symbols && json_is_array(table) && starts_alike(own, table) &&
                    (rows == own_count || !s->voice.has_own_config);
    s->voice.symbol_rows = rows == symbols || is_start ? rows : 0;
    json_decref(own);
    return s->error->status == VF_OK;
}

bool vf_grows_symbols(const vf_session *s) {
    return s->fine_tunes && s->voice.symbol_rows && vf_keeps_symbols(s) &&
           strcmp(vf_config_origin(&s->config, vf_text_key_name(&s->config, VF_SYMBOLS_KEY).text),
                  VF_SET_FLAG) != 0;
}

static bool mismatch(const vf_session *s, const char *name, const char *in_model) {
    const vf_file_tensor *tensor = vf_tensor_file_find(&s->voice.weights, name);
    return VF_FAIL(
        s->error, VF_BAD_INPUT,
        "%s does not match the config: %s is %s there, but %s in the model. Give the config "
        "that it was trained with (--config).",
        vf_voice_path(&s->voice), name,
        tensor ? vf_sizes_text(tensor->rank, tensor->sizes).text : "absent", in_model);
}

bool vf_fail_as_mismatch(const vf_session *s, const vf_slot *slot) {
    const vf_tensor_file *file = &s->voice.weights;
    char *partner = vf_has_network_of(file, slot->name) ? NULL : vf_partner_path(file, s->error);
    if (partner)
        vf_error_set(s->error, VF_BAD_INPUT,
                     "%s has no weights for %s. Put the file that has them beside it, as %s.",
                     file->file.path, vf_network_of(slot->name).text, partner);
    vf_free(partner);
    return mismatch(s, slot->name, vf_sizes_text(slot->axes.rank, slot->axes.sizes).text);
}

static bool knows_fresh_tensors(const vf_session *s) {
    const json_t *names = vf_fresh_tensors(s);
    for (size_t n = 0; n < json_array_size(names); n++) {
        const char *name = json_string_value(json_array_get(names, n));
        if (!vf_store_has(&s->store, name) && !vf_tensor_file_find(&s->voice.weights, name) &&
            !vf_extra_named(vf_exchange_of(s->kind), name))
            return VF_FAIL(
                s->error, VF_BAD_INPUT,
                "%s names \"%s\", but there is no such tensor. Give whole names, such as %s.",
                s->kind->schema.fresh_key, name, s->kind->schema.embedding);
    }
    return true;
}

typedef struct {
    int count;
    const char *first;
} tally;

static void note(tally *t, const char *name) {
    if (!t->count++)
        t->first = name;
}

typedef struct {
    const vf_session *session;
    bool trains;
    tally fates[VF_FATES], surplus;
    int tensors;                   // of the model
    int lacking;                   // of those, the absent ones that are no addition to the voice
    int64_t weights;               // that are taken
    vf_network_name fresh_network; // the last that was told
} adaptation;

// What speaks is never made up. That leaves a vocoder's judges, which come after its first network,
// and a half that a continued run does not train.
static bool may_lack_network(const adaptation *a, const vf_slot *slot) {
    const vf_session *s = a->session;
    return a->trains && !s->resumes && !vf_has_network_of(&s->voice.weights, slot->name) &&
           (s->voice.is_continued ? s->kind->adapts_by_shape && slot->role == VF_BUFFER
                                  : !s->kind->text && a->weights);
}

static void warn_of_network(adaptation *a, const vf_slot *slot) {
    const vf_session *s = a->session;
    vf_network_name network = vf_network_of(slot->name);
    if (strcmp(network.text, a->fresh_network.text) != 0)
        vf_say(s->log, "warning: %s has no weights for %s, which starts fresh%s.",
               vf_voice_path(&s->voice), network.text,
               s->kind->text ? "" : "; the voice will get worse before it gets better");
    a->fresh_network = network;
}

static bool is_new_adapter(const adaptation *a, const vf_slot *slot) {
    const vf_session *s = a->session;
    return a->trains && !s->resumes && vf_starts_with(slot->name, VF_LORA_PREFIX) &&
           (s->voice.merges_adapters || !vf_has_network_of(&s->voice.weights, slot->name));
}

// A voice of one speaker has none of these, and may gain them.
static bool is_for_speakers(const vf_session *s, const vf_slot *slot) {
    const vf_speaker_settings *speakers = s->kind->schema.speakers;
    for (int i = 0; speakers && i < VF_COUNT(speakers->tensors) && speakers->tensors[i]; i++)
        if (strstr(slot->name, speakers->tensors[i]))
            return true;
    return false;
}

static bool is_allowed(const adaptation *a, const vf_slot *slot, vf_fate fate) {
    const vf_session *s = a->session;
    bool may_grow =
        a->trains && !s->resumes && !(s->voice.is_continued && vf_is_embedding(s, slot));
    // As in the original, a list also excuses what the voice lacks.
    return fate == VF_TAKEN || fate == VF_LISTED || takes_what_fits(s) ||
           (fate == VF_GROWN && may_grow) ||
           (s->fine_tunes &&
            (fate == VF_WIDENED || (fate == VF_ABSENT && is_for_speakers(s, slot)))) ||
           (fate == VF_ABSENT && (json_array_size(vf_fresh_tensors(s)) || is_new_adapter(a, slot)));
}

static bool judge(adaptation *a, const vf_slot *slot) {
    const vf_session *s = a->session;
    const vf_file_tensor *tensor = NULL;
    vf_fate fate = vf_fate_of(s, &s->voice, slot, &tensor);
    if (fate == VF_ABSENT && may_lack_network(a, slot)) {
        warn_of_network(a, slot);
        a->tensors++;
        return true;
    }
    if (s->voice.is_continued && is_new_adapter(a, slot))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s has no LoRA adapters, so its run cannot go on with them. Give --init in "
                       "place of --continue.",
                       vf_voice_path(&s->voice));
    if (fate == VF_LISTED)
        vf_say(s->log, "%s starts fresh, since %s names it.", slot->name,
               s->kind->schema.fresh_key);
    if (slot->role != VF_MOMENT) {
        a->tensors++;
        note(&a->fates[fate], slot->name);
        a->lacking += fate == VF_ABSENT && !is_for_speakers(s, slot) && !is_new_adapter(a, slot);
        a->weights += tensor ? vf_min(tensor->elements, vf_elements(slot->shape)) : 0;
    }
    return is_allowed(a, slot, fate) || vf_fail_as_mismatch(s, slot);
}

static bool model_has_network_of(const vf_store *store, const char *tensor) {
    size_t length = strcspn(tensor, ".") + 1;
    for (int i = 0; i < store->slots.count; i++)
        if (store->slots.items[i].role != VF_CONSTANT &&
            strncmp(store->slots.items[i].name, tensor, length) == 0)
            return true;
    return false;
}

// Layers that the config leaves out would otherwise be dropped in silence.
static bool judge_surplus(adaptation *a) {
    const vf_session *s = a->session;
    for (int t = 0; t < s->voice.weights.tensors.count; t++) {
        const char *name = s->voice.weights.tensors.items[t].name;
        if (vf_starts_with(name, VF_MOMENT_PREFIX) || vf_store_has(&s->store, name) ||
            vf_starts_with(name, VF_CODEC_PREFIX) || vf_starts_fresh(s, name) ||
            vf_extra_named(vf_exchange_of(s->kind), name) ||
            (s->voice.merges_adapters && vf_starts_with(name, VF_LORA_PREFIX)))
            continue;
        if (vf_starts_with(name, VF_LORA_PREFIX) && !model_has_network_of(&s->store, name))
            return VF_FAIL(
                s->error, VF_BAD_INPUT,
                "%s has LoRA adapters, and this config has none. Give its own --lora, or "
                "merge them first with `voicefit export`.",
                vf_voice_path(&s->voice));
        if (takes_what_fits(s))
            note(&a->surplus, name);
        else if (model_has_network_of(&s->store, name))
            return mismatch(s, name, "absent");
    }
    return true;
}

static void tell(const vf_session *s, tally t, const char *one, const char *several,
                 const char *cause) {
    if (t.count == 1)
        vf_say(s->log, "%s %s, since %s.", t.first, one, cause);
    else if (t.count)
        vf_say(s->log, "%d tensors, such as %s, %s, since %s.", t.count, t.first, several, cause);
}

static void tell_all(const adaptation *a) {
    const vf_session *s = a->session;
    const tally *fates = a->fates;
    int taken = fates[VF_TAKEN].count + fates[VF_GROWN].count + fates[VF_CUT].count +
                fates[VF_WIDENED].count;
    if (a->trains && !s->resumes && !s->voice.is_continued)
        vf_say(s->log,
               "starting from %" PRId64
               " weights in %s, with a fresh optimizer: %d of the model's %d tensors.",
               a->weights, vf_voice_path(&s->voice), taken, a->tensors);
    tell(s, fates[VF_GROWN], "gets fresh rows", "get fresh rows", "the voice has fewer");
    tell(s, fates[VF_CUT], "is cut to its first rows", "are cut to their first rows",
         "the voice has more");
    tell(s, fates[VF_WIDENED], "gets inputs for the speaker", "get inputs for the speaker",
         "the voice has none");
    tell(s, fates[VF_ABSENT], "starts fresh", "start fresh", "the voice has no such name");
    tell(s, fates[VF_MISSHAPEN], "starts fresh", "start fresh", "the voice has another shape");
    tell(s, a->surplus, "is left out", "are left out", "this config has no such name");
}

// Layers of another width, or mostly other layers, are those of another model.
static bool keeps_enough(const adaptation *a) {
    const vf_session *s = a->session;
    const tally *misshapen = &a->fates[VF_MISSHAPEN];
    if (!misshapen->count && 2 * a->lacking <= a->tensors)
        return true;
    return vf_refuse_unless_allowed(
        s->job->options.allowed, VF_RISK_RANDOM_WEIGHTS, s->error,
        "%s does not match the config: %d of the model's %d tensors, such as %s, are absent there "
        "or have another shape, and would start fresh. Give the config that it was trained with "
        "(--config).",
        vf_voice_path(&s->voice), misshapen->count + a->lacking, a->tensors,
        misshapen->count ? misshapen->first : a->fates[VF_ABSENT].first);
}

bool vf_adapt_voice(vf_session *s, bool moments) {
    adaptation a = {s, .trains = vf_store_bytes(&s->store, VF_MOMENT) > 0};
    bool ok = knows_fresh_tensors(s);
    for (int i = 0; ok && i < s->store.slots.count; i++) {
        const vf_slot *slot = &s->store.slots.items[i];
        if (slot->role == VF_MOMENT ? moments || vf_has_average(&s->voice, slot)
                                    : slot->role != VF_CONSTANT)
            ok = (!vf_is_embedding(s, slot) || count_symbol_rows(s, slot)) && judge(&a, slot);
    }
    if (!ok || !judge_surplus(&a))
        return false;
    if (!a.weights)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s has no tensor of this model's names and shapes. Give a %s voice, and "
                       "the config that it was trained with (--config).",
                       vf_voice_path(&s->voice), s->kind->name);
    if (!keeps_enough(&a))
        return false;
    tell_all(&a);
    return true;
}
