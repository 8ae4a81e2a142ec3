// What a voice's graph does not say: its rate, how it reads text, and its speakers' names. Piper
// keeps that in NAME.onnx.json, and sherpa-onnx in the model's metadata and a list of tokens.
#include "base/numbers.h"
#include "base/unicode.h"
#include "config/text_keys.h"
#include "models/vits/onnx_voice.h"
#include "models/vits/text.h"

#include <ctype.h>

// The settings that both have, by the sidecar's key and the config's.
static const struct {
    const char *theirs, *ours;
    bool is_needed;
} settings[] = {{"audio.sample_rate", "sample_rate", true},
                {"espeak.voice", "language"},
                {"inference.noise_scale", "noise_scale"},
                {"inference.length_scale", "length_scale"},
                {"inference.noise_w", "noise_w"},
                {"phoneme_type", "phoneme_type"},
                {"phoneme_map", "phoneme_map"},
                {"vowel_clusters", "vowel_clusters"},
                {"phoneme_id_map", "phoneme_id_map", true}};

// A voice from another trainer reads by rules that Piper has no keys for. These go in a section
// that only voicefit reads.
#define OWN_SECTION "voicefit"
static const char *const own_keys[] = {"phoneme_type", "cleaning_steps", "bos_token", "blank_token",
                                       "eos_token"};

// ---- Reading.

static bool is_unusable(const char *path, const char *fault, const char *key, vf_error *error) {
    return VF_FAIL(error, VF_BAD_INPUT, "%s %s %s. Use the .onnx.json that came with this voice.",
                   path, fault, key);
}

static bool take_settings(const json_t *sidecar, const char *path, json_t *config,
                          vf_error *error) {
    for (int i = 0; i < VF_COUNT(settings); i++) {
        json_t *value = vf_config_lookup(sidecar, settings[i].theirs);
        if (value && !json_is_null(value))
            vf_json_put(config, settings[i].ours, json_incref(value), error);
        else if (settings[i].is_needed)
            return is_unusable(path, "lacks", settings[i].theirs, error);
    }
    for (int i = 0; i < VF_COUNT(own_keys); i++) {
        json_t *value = json_object_get(json_object_get(sidecar, OWN_SECTION), own_keys[i]);
        if (value)
            vf_json_put(config, own_keys[i], json_incref(value), error);
    }
    return error->status == VF_OK;
}

// A list by id, with null for a speaker who has no name.
static bool take_speakers(const json_t *sidecar, const char *path, json_t *config,
                          vf_error *error) {
    json_int_t count = json_integer_value(json_object_get(config, "num_speakers"));
    const json_t *claimed = json_object_get(sidecar, "num_speakers");
    if (claimed && vf_max(json_integer_value(claimed), 1) != count)
        return is_unusable(path, "differs from the model in", "num_speakers", error);

    json_t *names = json_array(), *id = NULL;
    if (!vf_json_put(config, "speakers", names, error) || count == 1)
        return error->status == VF_OK;
    const char *name = NULL;
    json_object_foreach(json_object_get(sidecar, "speaker_id_map"), name, id) {
        json_int_t index = json_is_integer(id) ? json_integer_value(id) : -1;
        if (index < 0 || index >= count)
            return is_unusable(path, "has an id that the model lacks in", "speaker_id_map", error);
        while (json_array_size(names) <= (size_t)index)
            if (json_array_append_new(names, json_null()) != 0)
                return vf_json_out_of_memory(error);
        if (json_array_set_new(names, (size_t)index, json_string(name)) != 0)
            return vf_json_out_of_memory(error);
    }
    return true;
}

bool vf_piper_take_sidecar(const json_t *sidecar, const char *path, json_t *config,
                           vf_error *error) {
    return take_settings(sidecar, path, config, error) &&
           take_speakers(sidecar, path, config, error);
}

bool vf_piper_import_sidecar(const char *voice, json_t *config, vf_error *error) {
    char *path = vf_format(error, "%s" VF_SIDECAR_ENDING, voice);
    if (path && vf_path_kind_of(path) == VF_PATH_ABSENT)
        vf_error_set(
            error, VF_BAD_INPUT,
            "%s needs %s, which has its phonemes and its sample rate, but there is no such "
            "file. Copy it from where the voice came from.",
            voice, path);
    json_t *sidecar = error->status == VF_OK ? vf_json_read(path, error) : NULL;
    bool ok = sidecar && vf_piper_take_sidecar(sidecar, path, config, error);
    json_decref(sidecar);
    vf_free(path);
    return ok;
}

// ---- Writing.

// Takes over `value`. The key may have a section, which is made if need be.
static void put(json_t *sidecar, const char *key, json_t *value, vf_error *error) {
    const char *dot = strchr(key, '.');
    if (dot) {
        vf_phrase section;
        snprintf(section.text, sizeof section.text, "%.*s", (int)(dot - key), key);
        if (!json_object_get(sidecar, section.text))
            vf_json_put(sidecar, section.text, json_object(), error);
        sidecar = json_object_get(sidecar, section.text);
    }
    vf_json_put(sidecar, dot ? dot + 1 : key, value, error);
}

static json_t *speaker_ids(const vf_config *config, int speakers, vf_error *error) {
    const json_t *names = vf_text_value(config, VF_SPEAKERS_KEY);
    json_t *ids = json_object();
    for (int id = 0; speakers > 1 && id < speakers; id++) {
        const char *name = json_string_value(json_array_get(names, (size_t)id));
        if (name)
            vf_json_put(ids, name, json_integer(id), error);
    }
    return ids;
}

// The name of Piper's preset that is nearest.
static const char *quality_of(const vf_model *model) {
    enum { MEDIUM_CHANNELS = 192, MEDIUM_DECODER_CHANNELS = 256, MEDIUM_RATE = 22050 };
    const vits_config *c = &((const vits *)model)->config;
    if (c->encoder.channels < MEDIUM_CHANNELS)
        return "x_low";
    if (c->decoder.channels > MEDIUM_DECODER_CHANNELS)
        return "high";
    return model->features.rate < MEDIUM_RATE ? "low" : "medium";
}

// en_US for eSpeak NG's en-us. A voice without a region has only its language.
static vf_phrase locale_of(const char *voice) {
    vf_phrase locale;
    int length = (int)strcspn(voice, "-+");
    const char *region = voice[length] == '-' ? voice + length + 1 : "";
    if (strcspn(region, "-+") == 2)
        snprintf(locale.text, sizeof locale.text, "%.*s_%c%c", length, voice,
                 toupper((unsigned char)region[0]), toupper((unsigned char)region[1]));
    else
        snprintf(locale.text, sizeof locale.text, "%.*s", length, voice);
    return locale;
}

// For the languages of Piper's published voices. Any other keeps its code.
static vf_phrase english_name_of(const char *voice) {
    static const char names[] =
        " ar:Arabic bg:Bulgarian ca:Catalan cmn:Chinese cs:Czech cy:Welsh da:Danish de:German"
        " el:Greek en:English es:Spanish fa:Farsi fi:Finnish fr:French hi:Hindi hu:Hungarian"
        " id:Indonesian is:Icelandic it:Italian ka:Georgian kk:Kazakh lb:Luxembourgish lv:Latvian"
        " ml:Malayalam nb:Norwegian ne:Nepali nl:Dutch pl:Polish pt:Portuguese ro:Romanian"
        " ru:Russian sk:Slovak sl:Slovenian sr:Serbian sv:Swedish sw:Swahili te:Telugu tr:Turkish"
        " uk:Ukrainian vi:Vietnamese";
    vf_phrase key, name;
    snprintf(key.text, sizeof key.text, " %.*s:", (int)strcspn(voice, "-+"), voice);
    const char *entry = strstr(names, key.text), *found = entry ? entry + strlen(key.text) : voice;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(found, " "), found);
    return name;
}

static const char *text_at(const json_t *sidecar, const char *key) {
    const char *text = json_string_value(vf_config_lookup(sidecar, key));
    return text ? text : "";
}

// Piper then gets the nearest of its own types.
static void put_own_rules(json_t *sidecar, const vf_config *config, vf_error *error) {
    json_t *section = json_object();
    for (int i = 0; i < VF_COUNT(own_keys); i++)
        vf_json_put(section, own_keys[i], json_incref(vf_config_value(config, own_keys[i])), error);
    put(sidecar, OWN_SECTION, section, error);
    const char *type = text_at(sidecar, "phoneme_type");
    bool reads_letters = strcmp(type, "text") == 0 || strcmp(type, "characters") == 0;
    put(sidecar, "phoneme_type", json_string(reads_letters ? "text" : "espeak"), error);
    vf_logf(config->log, "warning: Piper and sherpa-onnx cannot read text as this voice does. Give "
                         "the graph the ids that `voicefit text` prints.");
}

json_t *vf_piper_sidecar(const vf_model *model, const vf_config *config, const char *name,
                         vf_error *error) {
    json_t *sidecar = json_object();
    int speakers = (int)vf_max(model->speakers, 1);
    put(sidecar, "dataset", vf_json_string(name, error), error);
    for (int i = 0; i < VF_COUNT(settings); i++) {
        json_t *value = vf_config_value(config, settings[i].ours);
        if (value && !json_is_null(value))
            put(sidecar, settings[i].theirs, json_incref(value), error);
    }
    put(sidecar, "phoneme_id_map", vf_vits_id_map(config), error);
    if (!json_object_get(sidecar, "phoneme_map"))
        put(sidecar, "phoneme_map", json_object(), error);
    if (!json_object_get(sidecar, "espeak")) // Piper needs the key even for letters
        put(sidecar, "espeak.voice", json_string(""), error);
    if (!vf_vits_reads_as_piper(config))
        put_own_rules(sidecar, config, error);
    const char *voice = text_at(sidecar, "espeak.voice");
    put(sidecar, "audio.quality", json_string(quality_of(model)), error);
    put(sidecar, "language.code", vf_json_string(locale_of(voice).text, error), error);
    put(sidecar, "language.name_english", vf_json_string(english_name_of(voice).text, error),
        error);
    put(sidecar, "hop_length", json_integer(model->features.hop), error);
    put(sidecar, "num_symbols", json_incref(vf_config_value(config, "num_symbols")), error);
    put(sidecar, "num_speakers", json_integer(speakers), error);
    put(sidecar, "speaker_id_map", speaker_ids(config, speakers, error), error);
    return sidecar;
}

static json_int_t first_id(const json_t *ids) {
    return json_integer_value(json_array_get(ids, 0));
}

// sherpa-onnx refuses a token of several code points, and reads a line at a time.
static void list_tokens(json_t *id_map, vf_buffer *tokens, vf_error *error) {
    const char *phoneme = NULL;
    json_t *ids = NULL;
    json_object_foreach(id_map, phoneme, ids) {
        const char *rest = phoneme;
        if (vf_utf8_next(&rest) >= ' ' && !*rest && json_array_size(ids))
            vf_buffer_format(tokens, error, "%s %lld\n", phoneme, first_id(ids));
    }
}

static void add_number(vf_onnx_writer *w, const char *key, json_int_t number) {
    vf_phrase digits;
    snprintf(digits.text, sizeof digits.text, "%lld", number);
    vf_onnx_property(w, key, digits.text);
}

static void add_metadata(vf_onnx_writer *w, const json_t *sidecar) {
    bool reads_letters = strcmp(text_at(sidecar, "phoneme_type"), "text") == 0;
    vf_onnx_property(w, "model_type", "vits");
    vf_onnx_property(w, "comment", "piper");
    vf_onnx_property(w, "language", text_at(sidecar, "language.name_english"));
    vf_onnx_property(w, "voice", text_at(sidecar, "espeak.voice"));
    add_number(w, "has_espeak", !reads_letters);
    add_number(w, "n_speakers", json_integer_value(json_object_get(sidecar, "num_speakers")));
    add_number(w, "sample_rate",
               json_integer_value(vf_config_lookup(sidecar, "audio.sample_rate")));
    if (!reads_letters)
        return;
    // Its front end for letters then frames a sentence as Piper does.
    const json_t *id_map = json_object_get(sidecar, "phoneme_id_map");
    vf_onnx_property(w, "frontend", "characters");
    add_number(w, "add_blank", 1);
    add_number(w, "use_eos_bos", 1);
    add_number(w, "blank_id", first_id(json_object_get(id_map, "_")));
    add_number(w, "bos_id", first_id(json_object_get(id_map, "^")));
    add_number(w, "eos_id", first_id(json_object_get(id_map, "$")));
}

void vf_piper_describe(const vf_model *model, const vf_config *config, vf_onnx_writer *w,
                       vf_onnx_sidecars *sidecars) {
    sidecars->sidecar = vf_piper_sidecar(model, config, sidecars->name, w->error);
    list_tokens(json_object_get(sidecars->sidecar, "phoneme_id_map"), &sidecars->tokens, w->error);
    add_metadata(w, sidecars->sidecar);
}
