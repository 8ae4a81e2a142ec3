#include "config/text_keys.h"

#include "base/numbers.h"
#include "text/languages/codes.h"
#include "text/symbols.h"

static const char *const cleaner_names[] = {[VF_BASIC_CLEANER] = "basic_cleaners",
                                            [VF_TRANSLITERATION_CLEANER] =
                                                "transliteration_cleaners",
                                            [VF_ENGLISH_CLEANER] = "english_cleaners"};

vf_phrase vf_text_key_name(const vf_config *config, vf_text_key key) {
    static const char *const names[VF_TEXT_KEY_COUNT] = {
        "text_cleaners",  "cmudict_path",   "lexicon_path", "language",       "reading",
        "symbols",        "dotless_i",      "speakers",     "espeak_version", "phoneme_type",
        "cleaning_steps", "phoneme_id_map", "phoneme_map",  "vowel_clusters", "bos_token",
        "blank_token",    "eos_token"};
    vf_phrase name;
    snprintf(name.text, sizeof name.text, "%s%s", config->spec->text_section, names[key]);
    return name;
}

const char *vf_text_setting(const vf_config *config, vf_text_key key) {
    const json_t *value = vf_text_value(config, key);
    return json_string_length(value) ? json_string_value(value) : NULL;
}

bool vf_text_put(vf_config *config, vf_text_key key, json_t *value, const char *origin) {
    return vf_config_put(config, vf_text_key_name(config, key).text, value, origin);
}

// Each cleaner does all that a milder one does, so a list comes to its strongest. -1 if it is none.
static int cleaner_in(const json_t *list) {
    int strongest = json_is_array(list) ? VF_NO_CLEANER : -1;
    for (size_t i = 0; i < json_array_size(list) && strongest >= 0; i++) {
        const char *name = json_string_value(json_array_get(list, i));
        int found = VF_ENGLISH_CLEANER;
        while (found > VF_NO_CLEANER && !(name && strcmp(name, cleaner_names[found]) == 0))
            found--;
        strongest = found == VF_NO_CLEANER ? -1 : (int)vf_max(strongest, found);
    }
    return strongest;
}

// A name alone stands for a list of one.
static const json_t *as_list(vf_config *config, const char *key) {
    json_t *value = vf_config_value(config, key);
    if (json_is_string(value))
        vf_config_rewrite(config, key, json_pack("[O]", value));
    return vf_config_value(config, key);
}

static void read_cleaners(vf_config *config) {
    vf_phrase key = vf_text_key_name(config, VF_CLEANERS_KEY);
    vf_config_require(
        config, key.text, cleaner_in(as_list(config, key.text)) >= 0,
        "be english_cleaners, transliteration_cleaners, basic_cleaners, or [] for none");
}

bool vf_is_reading(const char *name) {
    return strcmp(name, "corrected") == 0 || strcmp(name, "compatible") == 0 ||
           strcmp(name, "original") == 0;
}

vf_text_settings vf_cleaning_settings(const vf_config *config) {
    const char *reading = vf_text_setting(config, VF_READING_KEY);
    vf_text_settings settings = config->spec->text_defaults;
    settings.cleaner = vf_strongest_cleaner(config);
    settings.keeps_mistakes = strcmp(reading, "corrected") != 0;
    settings.repairs_mistakes = strcmp(reading, "compatible") == 0;
    settings.has_dotless_i = json_is_true(vf_text_value(config, VF_DOTLESS_I_KEY));
    return settings;
}

static void read_reading(vf_config *config) {
    vf_phrase key = vf_text_key_name(config, VF_READING_KEY);
    const char *reading = vf_config_text(config, key.text);
    if (!reading)
        vf_config_rewrite(config, key.text, json_string("corrected"));
    else
        vf_config_require(config, key.text, vf_is_reading(reading), "be " VF_READINGS);
}

static bool holds_names(const json_t *list, bool may_have_gaps) {
    bool holds = json_is_array(list);
    for (size_t i = 0; i < json_array_size(list); i++)
        holds = holds && (json_is_string(json_array_get(list, i)) ||
                          (may_have_gaps && json_is_null(json_array_get(list, i))));
    return holds;
}

void vf_config_names(vf_config *config, const char *key) {
    vf_config_require(config, key, holds_names(as_list(config, key), false), "be a list of names");
}

int vf_original_symbols(const vf_config *config) {
    return vf_default_symbol_count(config->spec->text_defaults.characters);
}

int vf_read_speaker_names(vf_config *config) {
    const json_t *speakers = vf_text_value(config, VF_SPEAKERS_KEY);
    vf_config_require(config, vf_text_key_name(config, VF_SPEAKERS_KEY).text,
                      holds_names(speakers, true), "be a list of names");
    return (int)json_array_size(speakers);
}

const char *vf_tagged_language_of(const vf_config *config) {
    const char *usual = config->spec->text_defaults.tagged_language;
    const char *named = usual ? vf_text_setting(config, VF_LANGUAGE_KEY) : NULL;
    return named ? named : usual;
}

// Such a model has one cleaner, and knows no phonemes.
static void read_tagged_language(vf_config *config) {
    static const vf_text_key unused[] = {VF_CLEANERS_KEY, VF_CMUDICT_KEY, VF_LEXICON_KEY};
    for (int i = 0; i < VF_COUNT(unused); i++) {
        const json_t *value = vf_text_value(config, unused[i]);
        vf_config_require(config, vf_text_key_name(config, unused[i]).text,
                          !json_array_size(value) && !json_string_length(value),
                          "be left out, since the model reads letters by its language's rules");
    }
    vf_phrase key = vf_text_key_name(config, VF_LANGUAGE_KEY);
    vf_error fault = {0};
    if (!vf_language_named(vf_tagged_language_of(config), &fault))
        vf_error_set(config->error, fault.status, "%s: %s", vf_config_origin(config, key.text),
                     fault.message);
}

vf_text_tables vf_text_config_read(vf_config *config) {
    if (vf_tagged_language_of(config))
        read_tagged_language(config);
    read_cleaners(config);
    vf_config_path(config, vf_text_key_name(config, VF_CMUDICT_KEY).text);
    vf_config_path(config, vf_text_key_name(config, VF_LEXICON_KEY).text);
    vf_config_text(config, vf_text_key_name(config, VF_LANGUAGE_KEY).text);
    if (vf_text_value(config, VF_ESPEAK_VERSION_KEY))
        vf_config_text(config, vf_text_key_name(config, VF_ESPEAK_VERSION_KEY).text);
    const json_t *dotless_i = vf_text_value(config, VF_DOTLESS_I_KEY);
    if (dotless_i && !json_is_null(dotless_i))
        vf_config_flag(config, vf_text_key_name(config, VF_DOTLESS_I_KEY).text);
    read_reading(config);
    const json_t *symbols = vf_text_value(config, VF_SYMBOLS_KEY);
    size_t count =
        json_is_null(symbols) ? (size_t)vf_original_symbols(config) : json_array_size(symbols);
    vf_config_require(config, vf_text_key_name(config, VF_SYMBOLS_KEY).text,
                      (json_is_null(symbols) || holds_names(symbols, false)) && count >= 2 &&
                          count <= VF_MAX_SYMBOLS,
                      "be null, or a list of 2 to %d symbols", VF_MAX_SYMBOLS);
    return (vf_text_tables){(int)count, vf_read_speaker_names(config)};
}

vf_cleaner vf_strongest_cleaner(const vf_config *config) {
    return (vf_cleaner)vf_max(cleaner_in(vf_text_value(config, VF_CLEANERS_KEY)), VF_NO_CLEANER);
}

bool vf_text_is_romanised(const vf_config *config) {
    return vf_strongest_cleaner(config) >= VF_TRANSLITERATION_CLEANER;
}

static json_t *original_table(const vf_config *config) {
    vf_symbols symbols = {0};
    vf_text_settings settings = config->spec->text_defaults;
    json_t *table = vf_symbols_take(&symbols, &settings, config->error) ? json_array() : NULL;
    for (int id = 0; table && id < symbols.names.count; id++)
        if (json_array_append_new(table, json_string(symbols.names.items[id])) != 0)
            vf_json_out_of_memory(config->error);
    vf_symbols_free(&symbols);
    return table;
}

bool vf_has_original_symbols(const vf_config *config) {
    json_t *original = original_table(config), *table = vf_text_value(config, VF_SYMBOLS_KEY);
    bool has = json_is_null(table) || json_equal(table, original);
    json_decref(original);
    return has;
}

// Its table has eSpeak NG's mark of stress, yet no version was stored with it, as in 1.0.0.
static bool learnt_raw_espeak(const vf_config *config, const char *const *symbols, int count) {
    for (int i = 0; i < count; i++)
        if (strcmp(symbols[i], "@ˈ") == 0)
            return !vf_text_setting(config, VF_ESPEAK_VERSION_KEY);
    return false;
}

static vf_front_end *open_front_end(const vf_config *config, bool learns) {
    const json_t *table = vf_text_value(config, VF_SYMBOLS_KEY);
    int count = (int)json_array_size(table);
    const char **symbols = vf_alloc(count, sizeof *symbols, config->error);
    if (!symbols)
        return NULL;
    for (int i = 0; i < count; i++)
        symbols[i] = json_string_value(json_array_get(table, (size_t)i));
    const char *language = vf_text_setting(config, VF_LANGUAGE_KEY);
    const char *cmudict = vf_text_setting(config, VF_CMUDICT_KEY);
    if (language && cmudict)
        vf_logf(config->log, "not using %s, since eSpeak NG reads the words.", cmudict);
    const char *chance_key = vf_key_for(config->spec, VF_KEY_PHONEME_CHANCE);
    vf_text_settings settings = vf_cleaning_settings(config);
    settings.cmudict = language ? NULL : cmudict;
    settings.lexicon = vf_text_setting(config, VF_LEXICON_KEY);
    settings.language = language;
    settings.takes_raw_espeak = learnt_raw_espeak(config, symbols, count);
    settings.symbols = count ? symbols : NULL;
    settings.symbol_count = count;
    settings.learns = learns;
    // A voice that never sees the letters of a listed word must not be given them to speak.
    settings.offers_cmudict =
        chance_key &&
        (settings.keeps_mistakes || json_number_value(vf_config_value(config, chance_key)) < 1);
    settings.section = config->spec->text_section;
    vf_front_end *front_end = vf_front_end_open(settings, config->log, config->error);
    vf_free(symbols);
    return front_end;
}

vf_front_end *vf_front_end_for(const vf_config *config, bool learns) {
    return open_front_end(config, learns && json_is_null(vf_text_value(config, VF_SYMBOLS_KEY)));
}

// The original's table is spelt out first, since a language would start from only a part of it.
vf_front_end *vf_growing_front_end_for(vf_config *config) {
    bool ok = !json_is_null(vf_text_value(config, VF_SYMBOLS_KEY)) ||
              vf_config_rewrite(config, vf_text_key_name(config, VF_SYMBOLS_KEY).text,
                                original_table(config));
    return ok ? open_front_end(config, true) : NULL;
}

static bool suits_voice(const vf_front_end *front_end, vf_config *config, const char *path) {
    const json_t *known = vf_text_value(config, VF_SYMBOLS_KEY);
    int count = vf_symbol_count(front_end);
    bool is_same = (int)json_array_size(known) == count;
    for (int id = 0; is_same && id < count; id++)
        is_same = strcmp(json_string_value(json_array_get(known, (size_t)id)),
                         vf_symbol_name(front_end, id)) == 0;
    if (json_is_array(known) && !is_same && config->is_settled)
        return VF_FAIL(config->error, VF_BAD_INPUT,
                       "%s has other tokens than the voice was trained on. Give its own tokenizer, "
                       "or teach it this one in a new --out with --init.",
                       path);
    if (json_is_array(known) && !is_same)
        vf_logf(config->log, "%s has other tokens than the voice, which will learn them anew.",
                path);
    return true;
}

vf_front_end *vf_tokenizing_front_end_for(vf_config *config, const char *path,
                                          const char *size_key) {
    vf_text_settings settings = vf_cleaning_settings(config);
    settings.tokenizer = path;
    settings.tagged_language = vf_tagged_language_of(config);
    vf_front_end *front_end = vf_front_end_open(settings, config->log, config->error);
    int count = front_end ? vf_symbol_count(front_end) : 0;
    if (front_end && suits_voice(front_end, config, path) &&
        vf_config_require(config, size_key,
                          count <= json_number_value(vf_config_value(config, size_key)),
                          "be at least the %d tokens of %s", count, path))
        return front_end;
    vf_front_end_close(front_end);
    return NULL;
}

bool vf_store_symbols(vf_config *config, const vf_front_end *front_end) {
    const char *version = vf_front_end_espeak_version(front_end);
    if (version && !vf_config_rewrite(config, vf_text_key_name(config, VF_ESPEAK_VERSION_KEY).text,
                                      json_string(version)))
        return false;
    if (vf_has_phonemizer(config)) // whose map is fixed
        return true;
    json_t *table = json_array();
    for (int id = 0; table && id < vf_symbol_count(front_end); id++)
        if (json_array_append_new(table, json_string(vf_symbol_name(front_end, id))) != 0) {
            json_decref(table);
            table = NULL;
        }
    return vf_config_rewrite(config, vf_text_key_name(config, VF_SYMBOLS_KEY).text, table);
}
