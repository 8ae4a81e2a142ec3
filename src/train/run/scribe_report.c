// What a scribe says of a dataset's texts and speakers, once it has read them all.
#include "train/run/scribe.h"

#include "train/run/advice.h"
#include "train/session/adapt.h"
#include "train/session/session_text.h"

#include <string.h>

#define USUAL_WINDOW_MS 46.0
#define SHORTEST_WINDOW_MS 25
#define LONGEST_WINDOW_MS 100

static void say_way_of_reading(const vf_scribe *scribe) {
    const vf_session *s = scribe->session;
    int symbols = vf_symbol_count(scribe->front_end);
    const char *table =
        scribe->learns && symbols != vf_original_symbols(&s->config) ? ", from the data" : "";
    if (s->kind->text->open_front_end)
        vf_say(s->log, "reading the texts through the tokenizer: %d tokens.", symbols);
    else if (vf_text_setting(&s->config, VF_LANGUAGE_KEY))
        vf_say(s->log, "reading the texts as eSpeak NG's phonemes of %s: %d symbols%s.",
               vf_text_setting(&s->config, VF_LANGUAGE_KEY), symbols, table);
    else if (vf_text_setting(&s->config, VF_LEXICON_KEY) ||
             vf_text_setting(&s->config, VF_CMUDICT_KEY))
        vf_say(s->log,
               "reading the texts through a dictionary: %d symbols%s. %s that it lacks, which are "
               "spelt.",
               symbols, table,
               vf_counted(scribe->counts.with_unlisted_words, 0, "text~ with words").text);
    else
        vf_say(s->log,
               "reading the texts as %sletters, since no dictionary is given: %d symbols%s. "
               "--language L or %s gives phonemes.",
               vf_reads_english(s) ? "English " : "", symbols, table,
               vf_text_key_name(&s->config, VF_CMUDICT_KEY).text);
}

// A window should hold a few periods of a low voice, but no more than one sound of speech. The
// usual mistake is to change the sampling rate alone.
static void judge_window(const vf_session *s) {
    const vf_mel_settings *mel = &s->model->features;
    const vf_config_schema *schema = &s->kind->schema;
    double milliseconds = 1000.0 * mel->window_size / mel->rate;
    if (!schema->hop_key ||
        (milliseconds >= SHORTEST_WINDOW_MS && milliseconds <= LONGEST_WINDOW_MS))
        return;
    int suited = 1 << (int)lround(log2(USUAL_WINDOW_MS * mel->rate / 1000));
    vf_buffer flags = {0};
    for (int i = 0; i < VF_COUNT(schema->window_keys) && schema->window_keys[i]; i++)
        vf_buffer_format(&flags, s->error, "--set %s=%d ", schema->window_keys[i], suited);
    vf_say(s->log,
           "warning: at %d Hz the analysis window of %d samples lasts %.0f ms, and the published "
           "models' lasts %.0f. %s--set %s=%d would suit this rate.",
           mel->rate, mel->window_size, milliseconds, USUAL_WINDOW_MS, vf_buffer_text(&flags),
           schema->hop_key, suited / 4);
    vf_free(flags.items);
}

static void say_chance_of_phonemes(const vf_session *s) {
    float chance = s->model->examples.choice_chance;
    if (s->kind->schema.choice_key && chance < 1 && vf_text_setting(&s->config, VF_CMUDICT_KEY) &&
        !vf_text_setting(&s->config, VF_LANGUAGE_KEY))
        vf_say(s->log,
               "a word in CMUdict is given as phonemes %.0f%% of the time (%s), and else spelt.",
               100 * chance, s->kind->schema.choice_key);
}

vf_sentence vf_other_ways_of_reading(const vf_session *s) {
    const vf_config_schema *schema = &s->kind->schema;
    vf_sentence who = {"A new voice, without --init,"}, ways;
    if (vf_grows_symbols(s))
        who = (vf_sentence){"The voice"};
    else if (schema->fresh_key && vf_keeps_symbols(s))
        snprintf(who.text, sizeof who.text, "With --set '%s=[%s]', the voice", schema->fresh_key,
                 schema->embedding);
    snprintf(ways.text, sizeof ways.text,
             "%.80s can read them with --language L, with --lexicon FILE, or as characters with "
             "--set %.40s=basic_cleaners.",
             who.text, vf_text_key_name(&s->config, VF_CLEANERS_KEY).text);
    if (s->kind->text->open_front_end)
        snprintf(ways.text, sizeof ways.text,
                 "A tokenizer that has those letters reads them, with --set %.40s=basic_cleaners.",
                 vf_text_key_name(&s->config, VF_CLEANERS_KEY).text);
    return ways;
}

static void say_findings(const vf_scribe *scribe) {
    const vf_session *s = scribe->session;
    int named = (int)json_array_size(vf_speaker_names(s));
    say_way_of_reading(scribe);
    say_chance_of_phonemes(s);
    judge_window(s);
    if (scribe->counts.over_limits)
        vf_say(
            s->log,
            "warning: leaving out %s (%s) over the model's limits. `%s` writes a copy with them "
            "split; train on that.",
            vf_counted(scribe->counts.over_limits, 0, "clip~").text,
            vf_length_text(scribe->seconds_over_limits).text,
            vf_splitting_command(&s->job->options, scribe->trained->path, scribe->splitting_seconds)
                .text);
    if (scribe->counts.mistaken)
        vf_say(s->log,
               "warning: %s misread as the original does (the first: %s). --reading compatible "
               "mends that.",
               vf_counted(scribe->counts.mistaken, 0, "text~").text, scribe->first_mistake);
    const char *first = vf_speaker_name(s, 0);
    if (scribe->has_nameless_rows && first && strcmp(first, "0") != 0)
        vf_say(s->log,
               "the voice's speakers have no names, so the data's take their rows in order, "
               "\"%s\" the first. If those are other people's, name the rows with --set "
               "'%s=[NAME,...]'.",
               first, vf_text_key_name(&s->config, VF_SPEAKERS_KEY).text);
    if (s->model->speakers && named > s->model->speakers)
        vf_say(s->log, "growing the table of speakers from %d to %d.", s->model->speakers, named);
    int known = (int)json_array_size(vf_text_value(&s->config, VF_SYMBOLS_KEY)),
        symbols = vf_symbol_count(scribe->front_end);
    if (vf_grows_symbols(s) && symbols > known)
        vf_say(s->log,
               "growing the table of symbols from %d to %d, with %s and others that start fresh.",
               known, symbols, vf_symbol_name(scribe->front_end, known));
}

bool vf_scribe_report(const vf_scribe *scribe, bool insists) {
    const vf_session *s = scribe->session;
    vf_error fault = {0};
    if (2 * scribe->counts.losing > scribe->counts.texts)
        vf_error_set(insists ? s->error : &fault, VF_BAD_INPUT,
                     "%d of %d texts would lose letters that the voice has no symbol for, such as "
                     "%s. %s",
                     scribe->counts.losing, scribe->counts.texts,
                     vf_buffer_text(&scribe->first_loss), vf_other_ways_of_reading(s).text);
    if (s->error->status != VF_OK)
        return false;
    if (fault.status != VF_OK)
        vf_say(s->log, "training would be refused: %s", fault.message);
    say_findings(scribe);
    return true;
}
