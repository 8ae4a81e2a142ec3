// The text settings of the original, of Coqui and of Hugging Face, as the keys of text.c.
#include "base/strings.h"
#include "base/unicode.h"
#include "models/vits/text.h"
#include "text/id_map.h"

#define BLANK "<blank>" // a name for id 0, which may also be a letter's

static json_t *piper_keys_cleared(void) {
    return json_pack("{s:s, s:n, s:[], s:n, s:n, s:n, s:n, s:n, s:n}", "phoneme_type", "characters",
                     "language", "cleaning_steps", "phoneme_id_map", "phoneme_map",
                     "vowel_clusters", "bos_token", "blank_token", "eos_token");
}

static void put_text(json_t *keys, const char *key, const char *text, vf_error *error) {
    vf_json_put(keys, key, text ? json_string(text) : json_null(), error);
}

static void use_espeak(json_t *keys, const char *language, vf_error *error) {
    put_text(keys, "phoneme_type", "phonemizer", error);
    put_text(keys, "language", language, error);
}

static void add_steps(json_t *keys, const char *steps, vf_error *error) {
    json_t *more = json_loads(steps, 0, NULL);
    if (json_array_extend(json_object_get(keys, "cleaning_steps"), more) != 0)
        vf_json_out_of_memory(error);
    json_decref(more);
}

// Takes over `keys`.
static bool overlay(vf_config *config, json_t *keys, const char *origin) {
    bool ok = vf_config_overlay(config, keys, origin);
    json_decref(keys);
    return ok;
}

static const char *text_or(const json_t *object, const char *key, const char *otherwise) {
    const json_t *value = json_object_get(object, key);
    return value ? json_string_value(value) : otherwise;
}

static bool flag_or(const json_t *object, const char *key, bool otherwise) {
    const json_t *value = json_object_get(object, key);
    return value ? json_is_true(value) : otherwise;
}

typedef struct {
    const char *name, *steps;
} cleaner;

static void add_cleaner(json_t *keys, const cleaner *known, const char *name, const char *origin,
                        vf_error *error) {
    while (known->name && !(name && strcmp(known->name, name) == 0))
        known++;
    if (known->name)
        add_steps(keys, known->steps, error);
    else
        vf_error_set(error, VF_BAD_INPUT,
                     "%s: voicefit does not have the text cleaner \"%.100s\". Name basic_cleaners "
                     "there, and give text that is already cleaned.",
                     origin, name ? name : "");
}

// ---- The original.

// clang-format off
static const cleaner original_cleaners[] = {
    {"basic_cleaners", VF_JSON(["lowercase", "whitespace"])},
    {"transliteration_cleaners", VF_JSON(["ascii", "lowercase", "whitespace"])},
    {"english_cleaners", VF_JSON(["ascii", "lowercase", "abbreviations", [";", " "], [":", " "],
                                  [",", " "], [".", " "], ["!", " "], ["?", " "], ["\"", " "]])},
    {"english_cleaners2", VF_JSON(["ascii", "lowercase", "abbreviations"])},
    {0}};
// clang-format on

bool vf_vits_take_original_text(vf_config *config, const json_t *data, const char *origin) {
    vf_error *error = config->error;
    json_t *keys = piper_keys_cleared();
    const json_t *names = json_object_get(data, "text_cleaners");
    for (size_t i = 0; i < (names ? json_array_size(names) : 1); i++) {
        const char *name =
            names ? json_string_value(json_array_get(names, i)) : "english_cleaners2";
        add_cleaner(keys, original_cleaners, name, origin, error);
        if (name && vf_starts_with(name, "english_cleaners"))
            use_espeak(keys, "en-us", error);
        if (name && strcmp(name, "english_cleaners") == 0) // which has no stress marks
            vf_json_put(keys, "phoneme_map", json_pack("{s:[], s:[]}", "ˈ", "ˌ"), error);
    }
    put_text(keys, "phoneme_id_map", "original", error);
    put_text(keys, "blank_token", flag_or(data, "add_blank", true) ? "_" : NULL, error);
    return overlay(config, keys, origin);
}

// ---- Coqui.

#define COQUI_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define COQUI_PUNCTUATION "!'(),-.:;? "
#define COQUI_PHONEMES                                                                                                         \
    "iyɨʉɯuɪʏʊeøɘəɵɤoɛœɜɞʌɔæɐaɶɑɒᵻʘɓǀɗǃʄǂɠǁʛpbtdʈɖcɟkɡqɢʔɴŋɲɳnɱmʙrʀⱱɾɽɸβ" \
    "fvθðszʃʒʂʐçʝxɣχʁħʕhɦɬɮʋɹɻjɰlɭʎʟˈˌːˑʍwɥʜʢʡɕʑɺɧʲ\u0303ɚ˞ɫ"

// clang-format off
#define SYMBOLS VF_JSON([";", ","], ["-", " "], [":", ","], ["<", ""], [">", ""], ["(", ""], \
                        [")", ""], ["[", ""], ["]", ""], ["\"", ""], "whitespace")
#define ENGLISH VF_JSON("numbers", "abbreviations", ["&", " and "])
#define BASIC VF_JSON("nfc", "lowercase", "whitespace")

static const cleaner coqui_cleaners[] = {
    {"no_cleaners", VF_JSON([["\n", ""]])},
    {"basic_cleaners", "[" BASIC "]"},
    {"basic_german_cleaners", "[" BASIC "]"},
    {"transliteration_cleaners", "[" BASIC "]"},
    {"basic_turkish_cleaners", "[[\"I\", \"ı\"]," BASIC "]"},
    {"uroman_cleaners", "[\"uroman\"," BASIC "]"},
    {"english_cleaners", "[" BASIC "," ENGLISH "," SYMBOLS "]"},
    {"phoneme_cleaners", "[\"nfc\"," ENGLISH "," SYMBOLS "]"},
    {"multilingual_cleaners", "[" BASIC "," SYMBOLS "]"},
    {"multilingual_phoneme_cleaners", "[\"nfc\"," SYMBOLS "]"},
    {"french_cleaners", "[" BASIC ", [\"&\", \" et \"]," SYMBOLS "]"},
    {"portuguese_cleaners", "[" BASIC ", [\"&\", \" e \"]," SYMBOLS "]"},
    {0}};
// clang-format on

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static int compare_letters(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static void number_sorted(json_t *map, const char *text, bool is_unique, int *id, vf_error *error) {
    VF_LIST(int) letters = {0};
    for (int letter = 0; (letter = vf_utf8_next(&text)) > 0;)
        VF_PUSH(letters, error, letter);
    if (letters.count)
        qsort(letters.items, (size_t)letters.count, sizeof(int), compare_letters);
    for (int i = 0; i < letters.count; i++) {
        char symbol[5] = {0};
        vf_utf8_encode(symbol, letters.items[i]);
        if (!is_unique || !i || letters.items[i] != letters.items[i - 1])
            vf_number_symbol(map, symbol, id, error);
    }
    vf_free(letters.items);
}

// Its class VitsCharacters, which has no bos or eos. Returns the blank.
static const char *number_vits_characters(json_t *map, const json_t *set, vf_error *error) {
    int id = 0;
    vf_number_symbol(map, or_empty(text_or(set, "pad", "<PAD>")), &id, error);
    vf_number_characters(map, or_empty(text_or(set, "punctuations", "")), &id, error);
    vf_number_characters(map, or_empty(text_or(set, "characters", "")), &id, error);
    vf_number_characters(map, or_empty(text_or(set, "phonemes", "")), &id, error);
    vf_number_symbol(map, "<BLNK>", &id, error);
    return "<BLNK>";
}

// Its classes Graphemes and IPAPhonemes. Returns the blank.
static const char *number_characters(json_t *map, const json_t *set, bool is_ipa, vf_error *error) {
    const char *blank = text_or(set, "blank", "<BLNK>"), *pad = text_or(set, "pad", "<PAD>");
    const char *specials[] = {pad, text_or(set, "eos", "<EOS>"), text_or(set, "bos", "<BOS>"),
                              blank};
    const char *letters = is_ipa ? text_or(set, "phonemes", NULL) : NULL;
    if (!letters)
        letters = or_empty(text_or(set, "characters", is_ipa ? COQUI_PHONEMES : COQUI_LETTERS));
    int id = 0;
    for (int i = 0; i < VF_COUNT(specials); i++)
        if (*or_empty(specials[i]))
            vf_number_symbol(map, specials[i], &id, error);
    if (flag_or(set, "is_sorted", true))
        number_sorted(map, letters, flag_or(set, "is_unique", json_is_object(set)), &id, error);
    else
        vf_number_characters(map, letters, &id, error);
    vf_number_characters(map, or_empty(text_or(set, "punctuations", COQUI_PUNCTUATION)), &id,
                         error);
    return *or_empty(blank) ? blank : pad;
}

static void take_coqui_characters(json_t *keys, const json_t *coqui, const char *origin,
                                  vf_error *error) {
    const json_t *set = json_object_get(coqui, "characters");
    const char *class = text_or(set, "characters_class", NULL), *blank = NULL;
    if (!class)
        class = flag_or(coqui, "use_phonemes", false) ? ".IPAPhonemes" : ".Graphemes";
    json_t *map = json_object();
    if (vf_ends_with(class, ".VitsCharacters"))
        blank = number_vits_characters(map, set, error);
    else if (vf_ends_with(class, ".IPAPhonemes") || vf_ends_with(class, ".Graphemes"))
        blank = number_characters(map, set, vf_ends_with(class, ".IPAPhonemes"), error);
    else
        vf_error_set(error, VF_BAD_INPUT,
                     "%s: voicefit does not know the characters_class %.200s. Name Coqui's "
                     "VitsCharacters, Graphemes or IPAPhonemes there.",
                     origin, class);
    vf_json_put(keys, "phoneme_id_map", map, error);
    put_text(keys, "blank_token", flag_or(coqui, "add_blank", true) ? blank : NULL, error);
    if (flag_or(coqui, "enable_eos_bos_chars", false)) {
        put_text(keys, "bos_token", text_or(set, "bos", "<BOS>"), error);
        put_text(keys, "eos_token", text_or(set, "eos", "<EOS>"), error);
    }
}

bool vf_vits_take_coqui_text(vf_config *config, const json_t *coqui, const char *origin) {
    vf_error *error = config->error;
    json_t *keys = piper_keys_cleared();
    const char *name = text_or(coqui, "text_cleaner", NULL);
    const char *phonemizer = text_or(coqui, "phonemizer", NULL);
    const char *language = text_or(coqui, "phoneme_language", "en-us");
    if (name)
        add_cleaner(keys, coqui_cleaners, name, origin, error);
    if (flag_or(coqui, "use_phonemes", false)) {
        // Coqui takes plain English to be American, and eSpeak NG takes it to be British.
        use_espeak(keys, language && strcmp(language, "en") == 0 ? "en-us" : language, error);
        if (phonemizer && strcmp(phonemizer, "espeak") != 0)
            vf_error_set(error, VF_BAD_INPUT,
                         "%s: the voice reads the phonemes of %.100s, and voicefit has only "
                         "eSpeak NG's. Set use_phonemes to false there, and give phonemes as the "
                         "text.",
                         origin, phonemizer);
    }
    take_coqui_characters(keys, coqui, origin, error);
    return overlay(config, keys, origin);
}

// ---- Hugging Face's VitsTokenizer, which MMS uses.

static json_t *map_of_vocabulary(json_t *vocabulary, vf_error *error) {
    json_t *map = json_pack("{s:[i]}", BLANK, 0), *id = NULL;
    const char *token = NULL;
    json_object_foreach(vocabulary, token, id) {
        vf_json_put(map, token, json_pack("[O]", id), error);
    }
    return map;
}

bool vf_vits_take_hugging_face_text(vf_config *config, json_t *vocabulary, const json_t *tokenizer,
                                    const char *origin) {
    vf_error *error = config->error;
    json_t *keys = piper_keys_cleared();
    bool normalizes = flag_or(tokenizer, "normalize", true);
    if (normalizes)
        add_steps(keys, VF_JSON(["lowercase_unknown"]), error);
    if (strcmp(or_empty(text_or(tokenizer, "language", NULL)), "ron") == 0)
        add_steps(keys, VF_JSON([[ "ț", "ţ" ]]), error);
    if (flag_or(tokenizer, "is_uroman", false))
        add_steps(keys, VF_JSON(["uroman"]), error);
    if (flag_or(tokenizer, "phonemize", true))
        use_espeak(keys, "en-us", error);
    else if (normalizes)
        add_steps(keys, VF_JSON([ "drop_unknown", "strip" ]), error);
    vf_json_put(keys, "phoneme_id_map", map_of_vocabulary(vocabulary, error), error);
    put_text(keys, "blank_token", flag_or(tokenizer, "add_blank", true) ? BLANK : NULL, error);
    return overlay(config, keys, origin);
}
