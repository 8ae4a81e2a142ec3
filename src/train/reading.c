#include "train/reading.h"

#include "prepare/copy.h"
#include "session/resolve_config.h"
#include "session/state_dict.h"
#include "session/text.h"
#include "text/characters.h"
#include "text/espeak.h"
#include "text/language_id.h"
#include "text/languages/codes.h"

enum { MAX_TEXTS = 500, BYTES_OF_ONE_TEXT = 240 };
// English has the odd phrase of another language, and any language the odd Turkish name.
enum { TEXTS_FOR_ONE_EXCEPTION = 10 };
// Shorter texts are a list of words, which lacks the commonest ones of its own language too.
enum { MIN_WORDS_OF_A_SENTENCE = 4 };

typedef struct {
    vf_buffer lines;
    int texts, words, not_english, turkish;
    bool have_languages; // which their list names
} text_sample;

static bool add_text(text_sample *sample, const char *text, vf_error *error) {
    int start = sample->lines.count;
    if (!vf_buffer_format(&sample->lines, error, "%.*s\n", BYTES_OF_ONE_TEXT, text))
        return false;
    const char *line = sample->lines.items + start;
    sample->texts++;
    sample->not_english += vf_is_not_english(line);
    sample->turkish += strstr(line, "ı") != NULL;
    for (const char *c = line; *c; c++)
        sample->words += *c == ' ' || *c == '\n';
    return true;
}

static void judge(vf_text_survey *survey, const text_sample *sample) {
    const char *lines = vf_buffer_text(&sample->lines), *found = vf_language_of_text(lines, "en");
    int exceptions = sample->texts / TEXTS_FOR_ONE_EXCEPTION;
    bool is_known = found && !vf_same_language(found, "en");
    bool has_sentences = sample->words >= MIN_WORDS_OF_A_SENTENCE * sample->texts;
    survey->style = vf_transcript_style_of(lines);
    survey->is_turkish = sample->turkish > exceptions;
    survey->is_not_english = !sample->have_languages && (is_known || (!found && has_sentences) ||
                                                         sample->not_english > exceptions);
    if (is_known && !survey->is_recorded)
        snprintf(survey->language.text, sizeof survey->language.text, "%s", found);
}

bool vf_survey_texts(vf_text_survey *survey, const vf_dataset *d, vf_error *error) {
    *survey = (vf_text_survey){.style.is_phonemes = d->reading.text_is_phonemes};
    if (survey->style.is_phonemes)
        return true;
    survey->language = vf_language_of_copy(d->path);
    if (!*survey->language.text && d->options.takes_languages)
        survey->language = vf_language_beside(d->path, error);

    text_sample sample = {0};
    vf_buffer room = {0};
    vf_row row;
    int64_t count = vf_min(d->clips.count, MAX_TEXTS);
    for (int64_t i = 0;
         i < count && vf_dataset_row(d, (int)(i * d->clips.count / count), &row, &room, error);
         i++) {
        if (!*survey->language.text && vf_language_named(row.language, &(vf_error){0}))
            snprintf(survey->language.text, sizeof survey->language.text, "%s", row.language);
        if (*row.text)
            add_text(&sample, row.text, error);
        sample.have_languages |= *row.language != 0;
    }
    survey->is_recorded = *survey->language.text;
    judge(survey, &sample);
    VF_FREE_ALL(sample.lines.items, room.items);
    return error->status == VF_OK;
}

static bool was_chosen(const vf_session *s, vf_text_key key) {
    return vf_config_is_from_flag(&s->config, vf_text_key_name(&s->config, key).text);
}

// A cleaner would make Latin letters of a list's phonemes.
static bool take_phonemes(vf_session *s, const char *data) {
    vf_logf(s->log, "%s holds phonemes, so no cleaner runs, and this voice will take phonemes.",
            data);
    return vf_text_put(&s->config, VF_CLEANERS_KEY, json_array(), data) &&
           vf_text_put(&s->config, VF_CMUDICT_KEY, json_null(), data);
}

static bool may_take_language(const vf_session *s, const char *language) {
    bool is_open = vf_has_phonemizer(&s->config) ||
                   (!s->type->text->open_tokenizer && !vf_text_setting(&s->config, VF_LEXICON_KEY));
    return is_open && vf_reads_english(s) && !was_chosen(s, VF_LANGUAGE_KEY) &&
           !was_chosen(s, VF_CLEANERS_KEY) && !vf_allows(s->options->allowed, VF_RISK_AS_ENGLISH) &&
           !vf_same_language(language, "en") && vf_espeak_check(language, &(vf_error){0});
}

static bool take_language(vf_session *s, const char *language, const char *data) {
    vf_logf(s->log, "taking the language %s, in which %s was prepared.", language, data);
    return vf_text_put(&s->config, VF_LANGUAGE_KEY, vf_json_string(language, s->error), data);
}

// The tokens serve every language, so the data's outranks that of the voice which a run starts
// from.
static bool choose_tag(vf_session *s, const char *language, const char *data) {
    const char *origin =
        vf_config_origin(&s->config, vf_text_key_name(&s->config, VF_LANGUAGE_KEY).text);
    const char *own = vf_text_setting(&s->config, VF_LANGUAGE_KEY), *given = s->options->config;
    if (own &&
        (s->resumes || was_chosen(s, VF_LANGUAGE_KEY) || (given && strcmp(origin, given) == 0)))
        return true;
    vf_error fault = {0};
    if (!vf_language_named(language, &fault))
        return VF_FAIL(s->error, fault.status, "the language of %s: %s", data, fault.message);
    return take_language(s, language, data);
}

bool vf_choose_reading(vf_session *s, const vf_text_survey *survey, const char *data) {
    vf_config *config = &s->config;
    const json_t *symbols = vf_text_value(config, VF_SYMBOLS_KEY);
    if (vf_tagged_language_of(config))
        return !survey->is_recorded || choose_tag(s, survey->language.text, data);
    if (vf_keeps_symbols(s) || json_is_array(symbols))
        return true;
    if (survey->style.is_phonemes)
        return !symbols || vf_has_dictionary(s) || take_phonemes(s, data);
    if (survey->is_recorded && may_take_language(s, survey->language.text))
        return take_language(s, survey->language.text, data);
    if (!survey->is_turkish || vf_espeak_language(s) ||
        vf_strongest_cleaner(config) != VF_BASIC_CLEANER ||
        !json_is_null(vf_text_value(config, VF_DOTLESS_I_KEY)))
        return true;
    vf_logf(s->log,
            "taking I for the capital of ı, as in Turkish; --language tr would give phonemes.");
    return vf_text_put(config, VF_DOTLESS_I_KEY, json_true(), data);
}

// ---- Advice

static vf_sentence ways_for_phonemizer(const vf_session *s, const char *language) {
    vf_sentence ways = {
        "Give a phoneme_id_map that has them, or have eSpeak NG read them with --set "
        "phoneme_type=espeak --language L."};
    if (vf_espeak_language(s))
        snprintf(ways.text, sizeof ways.text,
                 "Give their language with --language %s; `espeak-ng --voices` lists the names.",
                 language);
    return ways;
}

// The language has been named, and eSpeak NG lacks some of its letters.
static vf_sentence ways_without_espeak(const vf_session *s) {
    const char *language = vf_espeak_language(s);
    vf_sentence ways, cause = {"eSpeak NG reads no kanji. Write the texts in kana"};
    if (!vf_same_language(language, "ja"))
        snprintf(cause.text, sizeof cause.text,
                 "eSpeak NG does not read those in %.20s. Check that language, respell the words",
                 language);
    if (vf_has_phonemizer(&s->config))
        snprintf(ways.text, sizeof ways.text, "%.120s, or give their phonemes in [[ ]].",
                 cause.text);
    else
        snprintf(ways.text, sizeof ways.text,
                 "%.120s, or train on characters, with --set %.40s=basic_cleaners and no language.",
                 cause.text, vf_text_key_name(&s->config, VF_CLEANERS_KEY).text);
    return ways;
}

static vf_sentence who_can_learn(const vf_session *s) {
    const char *fresh_key = vf_key_for(s->type->config, VF_KEY_FRESH_TENSORS);
    vf_sentence who = {"A new voice, without --init,"};
    if (vf_grows_symbols(s) || !vf_checkpoint_path(&s->checkpoint))
        who = (vf_sentence){"The voice"};
    else if (fresh_key && vf_keeps_symbols(s))
        snprintf(who.text, sizeof who.text, "With --set '%s=[%s]', the voice", fresh_key,
                 s->type->text->embedding);
    return who;
}

vf_sentence vf_other_ways_of_reading(const vf_session *s, const vf_text_survey *survey) {
    const char *language = *survey->language.text ? survey->language.text : "L",
               *own = vf_espeak_language(s);
    bool has_own =
        own && !vf_reads_english(s) && (!*survey->language.text || vf_same_language(own, language));
    bool has_fixed_table =
        vf_keeps_symbols(s) && !vf_grows_symbols(s) && !vf_has_phonemizer(&s->config);
    if (vf_tagged_language_of(&s->config))
        return (vf_sentence){"Name their language with --language, or give a vocabulary that has "
                             "their letters."};
    if (has_own && !has_fixed_table)
        return ways_without_espeak(s);
    if (vf_has_phonemizer(&s->config))
        return ways_for_phonemizer(s, language);

    vf_sentence ways, as_characters = {""};
    if (own || has_fixed_table || vf_text_is_romanised(&s->config))
        snprintf(as_characters.text, sizeof as_characters.text,
                 ", or as characters with --set %.40s=basic_cleaners",
                 vf_text_key_name(&s->config, VF_CLEANERS_KEY).text);
    if (s->type->text->open_tokenizer)
        snprintf(ways.text, sizeof ways.text, "A tokenizer that has those letters reads them%s.",
                 vf_text_is_romanised(&s->config) ? strstr(as_characters.text, " with") : "");
    else
        snprintf(ways.text, sizeof ways.text,
                 "%.80s can read them with --language %.20s or --lexicon FILE%.100s.",
                 who_can_learn(s).text, language, as_characters.text);
    return ways;
}
