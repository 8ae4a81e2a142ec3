#include "session/text.h"

#include "models/registry.h"
#include "session/resolve_config.h"
#include "session/state_dict.h"
#include "text/characters.h"
#include "text/cleaning_steps.h"
#include "text/language_id.h"

bool vf_require_text(const vf_session *s) {
    const char *voice = vf_checkpoint_path(&s->checkpoint);
    return s->type->text ||
           VF_FAIL(s->error, VF_BAD_INPUT,
                   "%s is a vocoder, which reads no text. Give a voice that does, such as one of "
                   "%s; `speak` takes a vocoder after --vocoder.",
                   voice ? voice : s->type->name, vf_model_names(vf_reads_text).text);
}

static void compare_espeak(const vf_session *s, const vf_front_end *front_end) {
    const char *learnt = vf_text_setting(&s->config, VF_ESPEAK_VERSION_KEY);
    const char *installed = vf_front_end_espeak_version(front_end);
    if (vf_keeps_symbols(s) && learnt && installed && strcmp(learnt, installed) != 0)
        vf_logf(s->log,
                "warning: the voice learnt the phonemes of eSpeak NG %s, and this is %s, which "
                "reads some words otherwise.",
                learnt, installed);
}

vf_front_end *vf_open_front_end(vf_session *s, bool learns) {
    const vf_text_model *text = s->type->text;
    vf_front_end *front_end = text->open_tokenizer ? text->open_tokenizer(s->model, &s->config)
                              : learns && vf_grows_symbols(s)
                                  ? vf_growing_front_end_for(&s->config)
                                  : vf_front_end_for(&s->config, learns);
    if (front_end)
        compare_espeak(s, front_end);
    return front_end;
}

bool vf_has_dictionary(const vf_session *s) {
    return !vf_tagged_language_of(&s->config) && (vf_text_setting(&s->config, VF_LANGUAGE_KEY) ||
                                                  vf_text_setting(&s->config, VF_LEXICON_KEY));
}

const char *vf_espeak_language(const vf_session *s) {
    const char *type = vf_text_setting(&s->config, VF_PHONEME_TYPE_KEY);
    bool is_unused = type ? vf_is_among_words(type, strchr(type, 0), "text characters")
                          : vf_tagged_language_of(&s->config) != NULL;
    return is_unused ? NULL : vf_text_setting(&s->config, VF_LANGUAGE_KEY);
}

bool vf_reads_english(const vf_session *s) {
    const char *language = vf_espeak_language(s), *tagged = vf_tagged_language_of(&s->config);
    if (tagged)
        return vf_same_language(tagged, "en");
    if (language)
        return vf_is_among_languages(language, "en");
    return !vf_has_phonemizer(&s->config) && vf_strongest_cleaner(&s->config) == VF_ENGLISH_CLEANER;
}

const char *vf_remedy_for_lost_letters(const vf_session *s) {
    if (vf_has_cleaning_step(vf_text_value(&s->config, VF_CLEANING_STEPS_KEY), "uroman"))
        return "It reads romanised text, so pass the text through uroman first.";
    if (vf_tagged_language_of(&s->config))
        return "Spell that out, in a language that the voice knows.";
    if (!vf_has_phonemizer(&s->config))
        return "Spell that out.";
    return vf_espeak_language(s)
               ? "Give text in the voice's own language and script."
               : "Respell that in the letters of its phoneme_id_map, which may all be small.";
}

bool vf_fail_as_unspeakable(vf_error *error) {
    return VF_FAIL(error, VF_BAD_INPUT,
                   "the text has nothing that this voice can read. Give words in its language.");
}

bool vf_may_speak(const vf_session *s, const vf_encoded_text *encoded, vf_error *error) {
    vf_risks allowed = s->options->allowed;
    if (encoded->lost_letters &&
        !vf_refuse_unless_allowed(allowed, VF_RISK_SKIPS, error,
                                  "the voice has no symbol for %s, which would be left out of "
                                  "\"%.200s\". %s",
                                  vf_buffer_text(&encoded->lost), vf_buffer_text(&encoded->shown),
                                  vf_remedy_for_lost_letters(s)))
        return false;
    if (!vf_reads_english(s) || !(encoded->is_romanised || encoded->is_not_english))
        return true;
    const char *remedy = vf_tagged_language_of(&s->config)
                             ? "Name the text's language with --language."
                             : "Give a voice of that language.";
    return vf_refuse_unless_allowed(allowed, VF_RISK_AS_ENGLISH, error,
                                    "the voice reads English, and would read %s as \"%.200s\". %s",
                                    encoded->is_romanised ? "letters of another script"
                                                          : "words of another language",
                                    vf_buffer_text(&encoded->shown), remedy);
}

bool vf_is_read_as_written(const vf_session *s, const vf_encoded_text *encoded) {
    return !(encoded->lost_letters || encoded->lost_marks || *encoded->unspoken.text ||
             encoded->mistake || encoded->is_romanised ||
             (encoded->is_not_english && vf_reads_english(s)));
}

void vf_warn_of_lost_text(const vf_session *s, const vf_encoded_text *encoded) {
    const vf_log *log = s->log;
    if (*encoded->unspoken.text)
        vf_logf(log, "leaving out tags and marks that are not spoken, such as \"%s\".",
                encoded->unspoken.text);
    if (encoded->lost_letters || encoded->lost_marks)
        vf_logf(log, "leaving out %s, for which the voice has no symbol.",
                vf_buffer_text(&encoded->lost));
    if (encoded->is_romanised)
        vf_logf(log, "letters of another script are read as Latin ones.");
    else if (encoded->is_not_english && vf_reads_english(s))
        vf_logf(log, "warning: the text is not English, but is read as English. --language names a "
                     "voice's language.");
    if (encoded->mistake && vf_has_phonemizer(&s->config))
        vf_logf(log,
                "warning: the voice reads as Piper or its trainer does, which is wrong here (%s). "
                "Rewrite that.",
                encoded->mistake);
    else if (encoded->mistake)
        vf_logf(
            log,
            "warning: the original's reading is wrong here (%s). --reading compatible fixes that.",
            encoded->mistake);
}

bool vf_gain_speakers(vf_session *s) {
    const char *count_key = vf_key_for(s->type->config, VF_KEY_SPEAKERS);
    if (!count_key || s->model->speakers || s->resumes || s->checkpoint.is_continued ||
        vf_allows(s->options->allowed, VF_RISK_MIXED_SPEAKERS) ||
        vf_config_is_from_flag(&s->config, count_key))
        return true;
    vf_logf(s->log, "the data has several speakers, so the model gains a table of them. --speaker "
                    "NAME trains on one.");
    vf_config_rewrite(&s->config, count_key, json_integer(2)); // the data's names add more
    VF_EACH_KEY (key, s->type->config, VF_KEY_SPEAKER_CHANNELS)
        vf_config_rewrite(&s->config, key->name, json_loads(key->detail, JSON_DECODE_ANY, NULL));
    return vf_session_reopen_model(s, s->model->phases);
}

const char *vf_speaker_name(const vf_session *s, int64_t row) {
    return json_string_value(json_array_get(vf_speaker_names(s), (size_t)row));
}

int vf_speaker_by_number(const vf_session *s, const char *name, int rows) {
    int64_t row = -1;
    bool is_free =
        vf_parse_integer(name, &row) && row >= 0 && row < rows && !vf_speaker_name(s, row);
    return is_free ? (int)row : -1;
}

int vf_speaker_number(const vf_session *s, const char *name) {
    for (int row = 0; row < (int)json_array_size(vf_speaker_names(s)); row++)
        if (vf_speaker_name(s, row) && strcmp(name, vf_speaker_name(s, row)) == 0)
            return row;
    return vf_speaker_by_number(s, name, s->model->speakers);
}
