// What an indexer says of a dataset's texts and speakers, once it has read them all.
#include "session/resolve_config.h"
#include "session/state_dict.h"
#include "session/text.h"
#include "train/indexer.h"

#define DEFAULT_WINDOW_MS 46.0
#define SHORTEST_WINDOW_MS 25
#define LONGEST_WINDOW_MS 100

static void say_way_of_reading(const vf_indexer *indexer) {
    const vf_session *s = indexer->session;
    int symbols = vf_symbol_count(indexer->front_end);
    const char *table =
        indexer->learns && symbols != vf_original_symbols(&s->config) ? ", from the data" : "";
    if (vf_has_phonemizer(&s->config) && indexer->trained->reading.text_is_phonemes)
        vf_logf(s->log, "taking the texts as the phonemes that they are: %d symbols.", symbols);
    else if (vf_has_phonemizer(&s->config) && !vf_espeak_language(s))
        vf_logf(s->log, "reading the texts character by character: %d symbols.", symbols);
    else if (vf_tagged_language_of(&s->config))
        vf_logf(s->log, "reading the texts as %s, unless their list names a language: %d tokens.",
                vf_tagged_language_of(&s->config), symbols);
    else if (!vf_has_phonemizer(&s->config) && s->type->text->open_tokenizer)
        vf_logf(s->log, "reading the texts through the tokenizer: %d tokens.", symbols);
    else if (vf_espeak_language(s))
        vf_logf(s->log, "reading the texts as eSpeak NG's phonemes of %s: %d symbols%s.",
                vf_text_setting(&s->config, VF_LANGUAGE_KEY), symbols, table);
    else if (vf_text_setting(&s->config, VF_LEXICON_KEY) ||
             vf_text_setting(&s->config, VF_CMUDICT_KEY))
        vf_logf(s->log,
                "reading the texts through a dictionary: %d symbols%s. %s that it lacks, which are "
                "spelt.",
                symbols, table,
                vf_counted(indexer->counts.with_unlisted_words, 0, "text~ with words").text);
    else
        vf_logf(s->log,
                "reading the texts as %sletters, since no dictionary is given: %d symbols%s. "
                "--language L or %s gives phonemes.",
                vf_reads_english(s) ? "English " : "", symbols, table,
                vf_text_key_name(&s->config, VF_CMUDICT_KEY).text);
}

// A window should hold a few periods of a low voice, but no more than one sound of speech. The
// usual mistake is to change the sampling rate alone.
static void check_window(const vf_session *s) {
    const vf_mel_settings *mel = &s->model->features;
    const vf_config_spec *spec = s->type->config;
    double milliseconds = 1000.0 * mel->window_size / mel->rate;
    if (!vf_key_for(spec, VF_KEY_HOP) ||
        (milliseconds >= SHORTEST_WINDOW_MS && milliseconds <= LONGEST_WINDOW_MS))
        return;
    int suited = 1 << (int)lround(log2(DEFAULT_WINDOW_MS * mel->rate / 1000));
    vf_buffer flags = {0};
    VF_EACH_KEY (key, spec, VF_KEY_WINDOW)
        vf_buffer_format(&flags, s->error, "--set %s=%d ", key->name, suited);
    vf_logf(s->log,
            "warning: at %d Hz the analysis window of %d samples lasts %.0f ms, and the published "
            "models' lasts %.0f. %s--set %s=%d would suit this rate.",
            mel->rate, mel->window_size, milliseconds, DEFAULT_WINDOW_MS, vf_buffer_text(&flags),
            vf_key_for(spec, VF_KEY_HOP), suited / 4);
    vf_free(flags.items);
}

static void say_chance_of_phonemes(const vf_session *s) {
    float chance = s->model->examples.choice_chance;
    if (vf_key_for(s->type->config, VF_KEY_PHONEME_CHANCE) && chance < 1 &&
        vf_text_setting(&s->config, VF_CMUDICT_KEY) &&
        !vf_text_setting(&s->config, VF_LANGUAGE_KEY))
        vf_logf(s->log,
                "a word in CMUdict is given as phonemes %.0f%% of the time (%s), and else spelt.",
                100 * chance, vf_key_for(s->type->config, VF_KEY_PHONEME_CHANCE));
}

// All of it or none, since a word that is cut short would leave its quote open.
static void add_word(vf_argument *command, const char *before, const char *word) {
    char *end = strchr(command->text, 0);
    int room = (int)(command->text + sizeof command->text - end);
    if (snprintf(end, (size_t)room, " %s%s", before, vf_shell_word(word).text) >= room)
        *end = 0;
}

vf_argument vf_splitting_command(const vf_options *o, const char *data, int max_seconds) {
    char seconds[16];
    snprintf(seconds, sizeof seconds, "%d", max_seconds);
    const struct {
        const char *flag, *value;
    } flags[] = {{"--out ", "DIR"},
                 {"--max-seconds ", seconds},
                 {"--layout ", o->hints.layout ? vf_layout_name(o->hints.layout) : NULL},
                 {"--encoding ", o->hints.encoding},
                 {"--audio-dir ", o->hints.audio_folder},
                 {"--audio-column ", o->hints.audio_column},
                 {"--speaker-column ", o->hints.speaker_column},
                 {"--text-column ", o->hints.text_column},
                 {"--language ", o->recipe.language}};
    vf_argument command = {"voicefit prepare"};
    add_word(&command, *data == '-' ? "./" : "", data);
    for (int i = 0; i < VF_COUNT(flags); i++)
        if (flags[i].value)
            add_word(&command, flags[i].flag, flags[i].value);
    return command;
}

static void say_findings(const vf_indexer *indexer) {
    const vf_session *s = indexer->session;
    int named = (int)json_array_size(vf_speaker_names(s));
    say_way_of_reading(indexer);
    say_chance_of_phonemes(s);
    check_window(s);
    if (indexer->counts.over_limits)
        vf_logf(
            s->log,
            "warning: leaving out %s (%s) over the model's limits. `%s` writes a copy with them "
            "split; train on that.",
            vf_counted(indexer->counts.over_limits, 0, "clip~").text,
            vf_length_text(indexer->seconds_over_limits).text,
            vf_splitting_command(s->options, indexer->trained->path, indexer->splitting_seconds)
                .text);
    if (indexer->counts.skipping)
        vf_logf(s->log, "warning: skipping what phoneme_id_map lacks, such as %s, in %s.",
                vf_buffer_text(&indexer->first_skip),
                vf_counted(indexer->counts.skipping, 0, "text~").text);
    if (indexer->counts.tagged)
        vf_logf(s->log,
                "warning: leaving out tags, labels or marks that are not spoken, such as \"%s\", "
                "in %s.",
                indexer->first_tag.text, vf_counted(indexer->counts.tagged, 0, "text~").text);
    if (indexer->counts.mistaken)
        vf_logf(s->log,
                "warning: %s misread as the original does (the first: %s). --reading compatible "
                "fixes that.",
                vf_counted(indexer->counts.mistaken, 0, "text~").text, indexer->first_mistake);
    const char *first = vf_speaker_name(s, 0);
    if (indexer->has_nameless_rows && first && strcmp(first, "0") != 0)
        vf_logf(s->log,
                "the voice's speakers have no names, so the data's take their rows in order, "
                "\"%s\" the first. If those are other people's, name the rows with --set "
                "'%s=[NAME,...]'.",
                first, vf_text_key_name(&s->config, VF_SPEAKERS_KEY).text);
    if (s->model->speakers && named > s->model->speakers)
        vf_logf(s->log, "growing the table of speakers from %d to %d.", s->model->speakers, named);
    int known = (int)json_array_size(vf_text_value(&s->config, VF_SYMBOLS_KEY)),
        symbols = vf_symbol_count(indexer->front_end);
    if (vf_grows_symbols(s) && symbols > known)
        vf_logf(s->log,
                "growing the table of symbols from %d to %d, with %s and others that start fresh.",
                known, symbols, vf_symbol_name(indexer->front_end, known));
}

bool vf_indexer_report(const vf_indexer *indexer, bool insists) {
    const vf_session *s = indexer->session;
    vf_error fault = {0};
    if (2 * indexer->counts.losing > indexer->counts.texts)
        vf_error_set(insists ? s->error : &fault, VF_BAD_INPUT,
                     "%d of %d texts would lose letters that the voice has no symbol for, such as "
                     "%s. %s",
                     indexer->counts.losing, indexer->counts.texts,
                     vf_buffer_text(&indexer->first_loss),
                     vf_other_ways_of_reading(s, &indexer->survey).text);
    if (s->error->status != VF_OK)
        return false;
    if (fault.status != VF_OK)
        vf_logf(s->log, "training would be refused: %s", fault.message);
    say_findings(indexer);
    return true;
}
