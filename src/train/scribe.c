#include "train/scribe.h"

#include "base/unicode.h"
#include "models/text_config.h"
#include "text/choices.h"
#include "train/adapt.h"

#include <inttypes.h>
#include <string.h>

// A name in a config, its copies in the tables here, and its text in a checkpoint's header.
enum { TABLE_ENTRY_BYTES = 768 };

#define USUAL_WINDOW_MS 46.0
#define SHORTEST_WINDOW_MS 25
#define LONGEST_WINDOW_MS 100

static json_t *speaker_names(const vf_session *s) {
    return vf_text_value(&s->config, VF_SPEAKERS_KEY);
}

static bool is_named(const vf_session *s, int64_t row) {
    return json_is_string(json_array_get(speaker_names(s), (size_t)row));
}

// A list's speaker 5 is row 5, as the original has it, unless that row has another's name.
static int row_by_number(const vf_session *s, const char *name) {
    int64_t row = -1;
    bool is_free =
        vf_parse_integer(name, &row) && row >= 0 && row < s->model->speakers && !is_named(s, row);
    return is_free ? (int)row : -1;
}

int vf_speaker_number(const vf_session *s, const char *name) {
    for (size_t row = 0; row < json_array_size(speaker_names(s)); row++)
        if (is_named(s, (int64_t)row) &&
            strcmp(name, json_string_value(json_array_get(speaker_names(s), row))) == 0)
            return (int)row;
    return row_by_number(s, name);
}

static int name_speaker(vf_scribe *scribe, const char *name, vf_error *error) {
    const vf_session *s = scribe->session;
    json_t *names = speaker_names(s);
    int row = row_by_number(s, name);
    if (row < 0) { // the first without a name
        bool has_gaps = json_object_size(scribe->speaker_numbers) < json_array_size(names);
        for (row = has_gaps ? 0 : (int)json_array_size(names); is_named(s, row);)
            row++;
    }
    while (json_array_size(names) <= (size_t)row && json_array_append_new(names, json_null()) == 0)
        continue;
    bool named = json_array_set_new(names, (size_t)row, json_string(name)) == 0;
    vf_json_put(scribe->speaker_numbers, name, named ? json_integer(row) : NULL, error);
    return row;
}

static bool find_speaker(vf_scribe *scribe, const char *written, vf_script *script,
                         vf_error *error) {
    if (!scribe->first_speaker.items && !vf_buffer_set(&scribe->first_speaker, written, error))
        return false;
    scribe->has_speakers |= strcmp(written, scribe->first_speaker.items) != 0;
    if (!scribe->session->model->speakers)
        return true;
    json_t *valid = vf_json_string(written, error);
    const char *name = json_string_value(valid);
    const json_t *known = name ? json_object_get(scribe->speaker_numbers, name) : NULL;
    const vf_session *s = scribe->session;
    if (name && !known && scribe->dataset != scribe->trained &&
        !(vf_voice_path(&s->voice) && row_by_number(s, name) >= 0))
        vf_error_set(error, VF_BAD_INPUT,
                     "its speaker, \"%s\", is neither the voice's nor in the training data. "
                     "Validate on their speakers.",
                     name);
    else if (name)
        script->speaker =
            known ? (int)json_integer_value(known) : name_speaker(scribe, name, error);
    json_decref(valid);
    return error->status == VF_OK;
}

static bool is_vctk(const vf_dataset *d) {
    return d->reading.layout == VF_VCTK_080 || d->reading.layout == VF_VCTK_092;
}

static bool check_text(vf_scribe *scribe, const vf_row *row, vf_error *fault) {
    const vf_model *model = scribe->session->model;
    const vf_spelling *spelling = &scribe->spelling;
    int characters = 0;
    for (const char *text = row->text; vf_next_letter(&text);)
        characters++;
    if (!characters)
        return VF_FAIL(fault, VF_BAD_INPUT, "%s. Only a vocoder can use it as it is.",
                       row->no_text);
    if ((characters < model->shortest_text || characters > model->longest_text) &&
        !(model->takes_any_vctk_text && is_vctk(scribe->dataset)))
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "its text has %d characters, outside the config's %s to keep it.",
                       characters, model->text_limits);
    if (!vf_spell_with_choices(scribe->front_end, row->text, &scribe->spelling, fault))
        return false;
    scribe->counts.texts++;
    if (spelling->lost_letters && !scribe->counts.losing++)
        vf_buffer_set(&scribe->first_loss, vf_buffer_text(&spelling->lost), fault);
    if (spelling->lost_letters)
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "its text would lose %s, for which the voice has no symbol. Spell that out; "
                       "`voicefit text` shows what is read.",
                       vf_buffer_text(&spelling->lost));
    return spelling->ids.count ||
           VF_FAIL(fault, VF_BAD_INPUT,
                   "nothing is left of its text once it is cleaned. Write it out.");
}

static bool check_extent(const vf_row *row, const vf_model *model, int64_t samples,
                         vf_extent extent, vf_error *fault) {
    if (samples <= model->features.reflected && !model->takes_stored_mels)
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "%s is too short: it has %" PRId64 " samples, and a frame needs over %d. "
                       "Remove it, or restore the whole recording.",
                       row->path, samples, model->features.reflected);
    if (model->kind->text->admits && !model->kind->text->admits(model, extent, row->path, fault))
        return false;
    return !model->needs_frame_per_symbol || extent.symbols <= extent.frames ||
           VF_FAIL(fault, VF_BAD_INPUT,
                   "%s has %" PRId64 " symbols but only %" PRId64
                   " frames, so no alignment exists. Check its text; for fast speech, turn "
                   "add_blank off or lower hop_length.",
                   row->path, extent.symbols, extent.frames);
}

// The length to split a clip to must bring its text within the limit too.
static bool check_limits(vf_scribe *scribe, const vf_row *row, int64_t samples, int64_t symbols,
                         vf_error *fault) {
    const vf_model *model = scribe->session->model;
    double rate = model->features.rate, seconds = (double)samples / rate;
    if (!model->most_samples || (samples <= model->most_samples && symbols <= model->most_symbols))
        return true;
    double fitting =
        fmin((double)model->most_samples / rate, seconds * model->most_symbols / (double)symbols);
    int most_seconds = (int)fmax(fitting, 1);
    if (!scribe->counts.over_limits++ || most_seconds < scribe->splitting_seconds)
        scribe->splitting_seconds = most_seconds;
    scribe->seconds_over_limits += seconds;
    return VF_FAIL(fault, VF_BAD_INPUT,
                   "%s lasts %.1f s and has %" PRId64 " tokens, but the model takes at most %.1f s "
                   "(max_wav_length) and %d (max_text_length). `voicefit prepare %s --out DIR "
                   "--max-seconds %d` splits it.",
                   row->path, seconds, symbols, (double)model->most_samples / rate,
                   model->most_symbols, scribe->dataset->path, most_seconds);
}

static const int *try_script(vf_scribe *scribe, const vf_row *row, int64_t samples,
                             vf_script *script, vf_error *fault) {
    const vf_model *model = scribe->session->model;
    const vf_spelling *spelling = &scribe->spelling;
    if (!check_text(scribe, row, fault))
        return NULL;
    int64_t frames = model->linear ? vf_linear_frame_count(model->linear, samples)
                                   : vf_mel_frame_count(&model->features, samples);
    int most_ids = vf_longest_choice(spelling->ids.items, spelling->ids.count);
    script->id_count = spelling->ids.count;
    script->extent =
        (vf_extent){frames / model->frame_multiple * model->frame_multiple,
                    model->kind->text->symbols_for(model, spelling->ids.items, most_ids, NULL)};
    if (!check_limits(scribe, row, samples, script->extent.symbols, fault) ||
        !check_extent(row, model, samples, script->extent, fault) ||
        !find_speaker(scribe, row->speaker, script, fault))
        return NULL;
    scribe->dataset->findings.repairs[VF_MARKS_DROPPED] += spelling->lost_marks > 0;
    scribe->counts.romanised += spelling->is_romanised;
    scribe->counts.with_unlisted_words += spelling->unlisted_words > 0;
    if (spelling->mistake && !scribe->counts.mistaken++)
        scribe->first_mistake = spelling->mistake;
    return spelling->ids.items;
}

// A symbol that only a skipped clip has would never be trained, and so must not be spoken.
static const int *write_script(void *context, const vf_row *row, int64_t samples, vf_script *script,
                               vf_error *fault) {
    vf_scribe *scribe = context;
    int known = vf_symbol_count(scribe->front_end);
    const int *ids = try_script(scribe, row, samples, script, fault);
    if (!ids)
        vf_forget_symbols(scribe->front_end, known);
    return ids;
}

static bool has_key(const vf_session *s, vf_text_key key) {
    return json_string_length(vf_text_value(&s->config, key)) > 0;
}

static bool has_dictionary(const vf_session *s) {
    return has_key(s, VF_LANGUAGE_KEY) || has_key(s, VF_LEXICON_KEY);
}

// A cleaner would make Latin letters of a list's phonemes.
static bool heed_phonemes(vf_session *s, const vf_dataset *listed) {
    vf_say(s->log, "%s holds phonemes, so no cleaner runs, and this voice will take phonemes.",
           listed->path);
    return vf_text_put(&s->config, VF_CLEANERS_KEY, json_array(), listed->path) &&
           vf_text_put(&s->config, VF_CMUDICT_KEY, json_null(), listed->path);
}

vf_front_end *vf_open_front_end(vf_session *s, bool learns) {
    const vf_text_model *text = s->kind->text;
    return text->open_front_end ? text->open_front_end(s->model, &s->config)
                                : vf_front_end_for(&s->config, learns);
}

bool vf_scribe_open(vf_scribe *scribe, vf_session *s, const vf_dataset *listed) {
    *scribe = (vf_scribe){0};
    if (!s->model || !s->kind->text)
        return true;
    if (listed->clips.count && !listed->has_text)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s has no transcripts, which %s needs. `voicefit prepare --transcribe` "
                       "writes them.",
                       listed->path, s->kind->name);
    *scribe = (vf_scribe){s, .trained = listed,
                          .has_nameless_rows = vf_voice_path(&s->voice) && s->model->speakers &&
                                               !json_array_size(speaker_names(s)),
                          .speaker_numbers = json_object()};
    scribe->learns = !s->kind->text->open_front_end && !vf_keeps_symbols(s) &&
                     json_is_null(vf_text_value(&s->config, VF_SYMBOLS_KEY));
    for (size_t row = 0; row < json_array_size(speaker_names(s)); row++)
        if (is_named(s, (int64_t)row))
            vf_json_put(scribe->speaker_numbers,
                        json_string_value(json_array_get(speaker_names(s), row)),
                        json_integer((json_int_t)row), s->error);
    return s->error->status == VF_OK &&
           (!listed->reading.text_is_phonemes || !scribe->learns || has_dictionary(s) ||
            heed_phonemes(s, listed)) &&
           (scribe->front_end = vf_grows_symbols(s) ? vf_growing_front_end_for(&s->config)
                                                    : vf_open_front_end(s, scribe->learns));
}

bool vf_scribe_attend(vf_scribe *scribe, vf_dataset *dataset) {
    const vf_session *s = scribe->session;
    scribe->dataset = dataset;
    dataset->demands.write_script = s ? write_script : NULL;
    dataset->demands.context = scribe;
    dataset->demands.trims = s && s->model->trims_vctk && is_vctk(dataset);
    if (dataset->demands.trims)
        vf_say(s->log, "trimming the clips' silent ends, which decodes all that the run has not "
                       "seen. --set trim_vctk=false keeps them.");
    return !s || !dataset->reading.text_is_phonemes ||
           !(has_dictionary(s) || vf_text_is_romanised(&s->config)) ||
           VF_FAIL(s->error, VF_BAD_INPUT,
                   "%s holds phonemes, but this voice reads plain text. Give a list of that, or "
                   "train a new voice on phonemes alone, without --language or --lexicon.",
                   dataset->path);
}

static void say_way_of_reading(const vf_scribe *scribe) {
    const vf_session *s = scribe->session;
    int symbols = vf_symbol_count(scribe->front_end);
    const char *table =
        scribe->learns && symbols != vf_original_symbols(&s->config) ? ", from the data" : "";
    if (s->kind->text->open_front_end)
        vf_say(s->log, "reading the texts through the tokenizer: %d tokens.", symbols);
    else if (has_key(s, VF_LANGUAGE_KEY))
        vf_say(s->log, "reading the texts as eSpeak NG's phonemes of %s: %d symbols%s.",
               json_string_value(vf_text_value(&s->config, VF_LANGUAGE_KEY)), symbols, table);
    else if (has_key(s, VF_LEXICON_KEY) || has_key(s, VF_CMUDICT_KEY))
        vf_say(s->log,
               "reading the texts through a dictionary: %d symbols%s. %s that it lacks, which are "
               "spelt.",
               symbols, table,
               vf_counted(scribe->counts.with_unlisted_words, 0, "text~ with words").text);
    else
        vf_say(s->log,
               "reading the texts as letters, since no dictionary is given: %d symbols%s. "
               "--language L or %s gives phonemes.",
               symbols, table, vf_text_key_name(&s->config, VF_CMUDICT_KEY).text);
}

// A window should hold a few periods of a low voice, but no more than one sound of speech. The
// usual mistake is to change the sampling rate alone.
static void judge_window(const vf_session *s) {
    const vf_mel_settings *mel = &s->model->features;
    double milliseconds = 1000.0 * mel->window_size / mel->rate;
    int suited = 1 << (int)lround(log2(USUAL_WINDOW_MS * mel->rate / 1000));
    if (milliseconds < SHORTEST_WINDOW_MS || milliseconds > LONGEST_WINDOW_MS)
        vf_say(s->log,
               "warning: at %d Hz the analysis window of %d samples lasts %.0f ms, and the "
               "published models' lasts %.0f. A "
               "window and DFT of %d, with a hop of %d, would suit this rate.",
               mel->rate, mel->window_size, milliseconds, USUAL_WINDOW_MS, suited, suited / 4);
}

static void say_chance_of_phonemes(const vf_session *s) {
    float chance = s->model->examples.choice_chance;
    if (s->kind->schema.choice_key && chance < 1 && has_key(s, VF_CMUDICT_KEY) &&
        !has_key(s, VF_LANGUAGE_KEY))
        vf_say(s->log,
               "a word in CMUdict is given as phonemes %.0f%% of the time (%s), and else spelt.",
               100 * chance, s->kind->schema.choice_key);
}

static vf_sentence other_ways(const vf_session *s) {
    const vf_config_schema *schema = &s->kind->schema;
    vf_sentence who = {"A new voice, without --init,"}, ways;
    if (vf_grows_symbols(s))
        who = (vf_sentence){"The voice"};
    else if (schema->fresh_key && vf_keeps_symbols(s))
        snprintf(who.text, sizeof who.text, "With --set %s=[%s], the voice", schema->fresh_key,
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
    int named = (int)json_array_size(speaker_names(s));
    say_way_of_reading(scribe);
    say_chance_of_phonemes(s);
    judge_window(s);
    if (scribe->counts.over_limits)
        vf_say(s->log,
               "warning: leaving out %s (%s) over the model's limits. `voicefit prepare %s --out "
               "DIR --max-seconds %d` writes a copy with them split; train on that.",
               vf_counted(scribe->counts.over_limits, 0, "clip~").text,
               vf_length_text(scribe->seconds_over_limits).text, scribe->trained->path,
               scribe->splitting_seconds);
    if (scribe->counts.romanised)
        vf_say(s->log, "warning: %s rewritten in Latin letters. %s",
               vf_counted(scribe->counts.romanised, 0, "text~").text, other_ways(s).text);
    if (scribe->counts.mistaken)
        vf_say(s->log,
               "warning: %s misread as the original does (the first: %s). --reading corrected "
               "mends that.",
               vf_counted(scribe->counts.mistaken, 0, "text~").text, scribe->first_mistake);
    if (scribe->has_speakers && !s->model->speakers && !s->kind->text->codec)
        vf_say(s->log,
               "warning: the data has several speakers, and this config learns them as one. %s "
               "tells them all apart.",
               s->model->speakers_remedy ? s->model->speakers_remedy
                                         : "A glowtts or deepvoice3 voice");
    const char *first = json_string_value(json_array_get(speaker_names(s), 0));
    if (scribe->has_nameless_rows && first && strcmp(first, "0") != 0)
        vf_say(s->log,
               "warning: the voice's speakers have no names, so the data's take their rows in "
               "order, \"%s\" the "
               "first. If those are other people's, name the rows with --set %s=[...].",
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

bool vf_scribe_finish(vf_scribe *scribe, bool insists) {
    vf_session *s = scribe->session;
    if (!s)
        return true;
    vf_error fault = {0};
    if (2 * scribe->counts.losing > scribe->counts.texts)
        vf_error_set(insists ? s->error : &fault, VF_BAD_INPUT,
                     "%d of %d texts would lose letters that the voice has no symbol for, such as "
                     "%s. %s",
                     scribe->counts.losing, scribe->counts.texts,
                     vf_buffer_text(&scribe->first_loss), other_ways(s).text);
    if (s->error->status != VF_OK)
        return false;
    if (fault.status != VF_OK)
        vf_say(s->log, "training would be refused: %s", fault.message);
    say_findings(scribe);
    scribe->lasting_bytes = vf_front_end_library_bytes(scribe->front_end) +
                            TABLE_ENTRY_BYTES * (vf_symbol_count(scribe->front_end) +
                                                 (int64_t)json_array_size(speaker_names(s)));
    scribe->passing_bytes = vf_front_end_host_bytes(scribe->front_end);
    return vf_store_symbols(&s->config, scribe->front_end) &&
           vf_session_reopen_model(s, VF_FOR_TRAINING);
}

void vf_scribe_close(vf_scribe *scribe) {
    vf_front_end_close(scribe->front_end);
    vf_spelling_free(&scribe->spelling);
    json_decref(scribe->speaker_numbers);
    vf_free(scribe->first_loss.items);
    vf_free(scribe->first_speaker.items);
    *scribe = (vf_scribe){0};
}

bool vf_require_text(const vf_session *s) {
    const char *voice = vf_voice_path(&s->voice);
    return s->kind->text || VF_FAIL(s->error, VF_BAD_INPUT,
                                    "%s is a vocoder, which reads no text. Give a voice that does, "
                                    "such as a glowtts one; `speak` takes a "
                                    "vocoder after --vocoder.",
                                    voice ? voice : s->kind->name);
}

bool vf_fail_as_unspeakable(vf_error *error) {
    return VF_FAIL(error, VF_BAD_INPUT,
                   "the text has nothing that this voice can read. Give words in its language.");
}

void vf_warn_of_spelling(const vf_spelling *spelling, const vf_log *log) {
    if (spelling->lost_letters || spelling->lost_marks)
        vf_say(log, "%sleaving out %s, for which the voice has no symbol.",
               spelling->lost_letters ? "warning: " : "", vf_buffer_text(&spelling->lost));
    if (spelling->is_romanised)
        vf_say(log, "warning: letters of another script are read as Latin ones.");
    if (spelling->mistake)
        vf_say(
            log,
            "warning: the original's reading is wrong here (%s). --reading corrected mends that.",
            spelling->mistake);
}
