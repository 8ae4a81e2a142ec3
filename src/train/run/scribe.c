#include "train/run/scribe.h"

#include "base/unicode.h"
#include "text/choices.h"
#include "train/run/advice.h"
#include "train/session/adapt.h"
#include "train/session/session_text.h"

#include <inttypes.h>
#include <string.h>

// A name in a config, its copies in the tables here, and its text in a checkpoint's header.
enum { TABLE_ENTRY_BYTES = 768 };

static int name_speaker(vf_scribe *scribe, const char *name, vf_error *error) {
    const vf_session *s = scribe->session;
    json_t *names = vf_speaker_names(s);
    int row = vf_speaker_by_number(s, name);
    if (row < 0) { // the first without a name
        bool has_gaps = json_object_size(scribe->speaker_numbers) < json_array_size(names);
        for (row = has_gaps ? 0 : (int)json_array_size(names); vf_speaker_name(s, row);)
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
    if (!scribe->session->model->speakers)
        return true;
    if (strlen(written) > VF_MAX_SPEAKER_BYTES)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "its speaker's name is over the limit of %d bytes. Check its row.",
                       VF_MAX_SPEAKER_BYTES);
    json_t *valid = vf_json_string(written, error);
    const char *name = json_string_value(valid);
    const json_t *known = name ? json_object_get(scribe->speaker_numbers, name) : NULL;
    const vf_session *s = scribe->session;
    if (name && !known && scribe->dataset != scribe->trained &&
        !(vf_voice_path(&s->voice) && vf_speaker_by_number(s, name) >= 0))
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
    if (strlen(row->text) > VF_MAX_TEXT_BYTES)
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "its text is over the limit of 64 KiB for a clip. Check its row; `voicefit "
                       "prepare` splits a long recording.");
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
    return VF_FAIL(
        fault, VF_BAD_INPUT,
        "%s lasts %.1f s and has %" PRId64 " tokens, but the model takes at most %.1f s "
        "(max_wav_length) and %d (max_text_length). `%s` splits it.",
        row->path, seconds, symbols, (double)model->most_samples / rate, model->most_symbols,
        vf_splitting_command(&scribe->session->job->options, scribe->dataset->path, most_seconds)
            .text);
}

static bool has_letters_beyond_ascii(const char *text) {
    for (int letter = 0; (letter = vf_next_letter(&text));)
        if (letter > 0x7F && vf_is_alphanumeric(letter))
            return true;
    return false;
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
    scribe->counts.accented += has_letters_beyond_ascii(row->text);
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

static bool has_dictionary(const vf_session *s) {
    return vf_text_setting(&s->config, VF_LANGUAGE_KEY) ||
           vf_text_setting(&s->config, VF_LEXICON_KEY);
}

// A cleaner would make Latin letters of a list's phonemes.
static bool heed_phonemes(vf_session *s, const vf_dataset *listed) {
    vf_say(s->log, "%s holds phonemes, so no cleaner runs, and this voice will take phonemes.",
           listed->path);
    return vf_text_put(&s->config, VF_CLEANERS_KEY, json_array(), listed->path) &&
           vf_text_put(&s->config, VF_CMUDICT_KEY, json_null(), listed->path);
}

bool vf_scribe_open(vf_scribe *scribe, vf_session *s, const vf_dataset *listed) {
    *scribe = (vf_scribe){0};
    if (!s->model || !s->kind->text)
        return true;
    if (listed->clips.count && !listed->has_text)
        return VF_FAIL(
            s->error, VF_BAD_INPUT,
            "%s has no transcripts, which %s needs. If they are in a list, or in the folder above, "
            "give that as the dataset. Otherwise `voicefit prepare --transcribe` writes them.",
            listed->path, s->kind->name);
    *scribe = (vf_scribe){s, .trained = listed,
                          .has_nameless_rows = vf_voice_path(&s->voice) && s->model->speakers &&
                                               !json_array_size(vf_speaker_names(s)),
                          .speaker_numbers = json_object()};
    scribe->learns = !s->kind->text->open_front_end && !vf_keeps_symbols(s) &&
                     json_is_null(vf_text_value(&s->config, VF_SYMBOLS_KEY));
    for (int row = 0; row < (int)json_array_size(vf_speaker_names(s)); row++)
        if (vf_speaker_name(s, row))
            vf_json_put(scribe->speaker_numbers, vf_speaker_name(s, row), json_integer(row),
                        s->error);
    bool takes_phonemes = listed->reading.text_is_phonemes && scribe->learns && !has_dictionary(s);
    if (s->error->status != VF_OK || (takes_phonemes && !heed_phonemes(s, listed)))
        return false;
    scribe->front_end = vf_grows_symbols(s) ? vf_growing_front_end_for(&s->config)
                                            : vf_open_front_end(s, scribe->learns);
    if (!scribe->front_end)
        return false;
    vf_heap_lower_limit(vf_front_end_library_bytes(scribe->front_end));
    return true;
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

bool vf_scribe_finish(vf_scribe *scribe, bool insists) {
    vf_session *s = scribe->session;
    if (!s)
        return true;
    if (!vf_scribe_report(scribe, insists))
        return false;
    scribe->lasting_bytes = vf_front_end_library_bytes(scribe->front_end) +
                            TABLE_ENTRY_BYTES * (vf_symbol_count(scribe->front_end) +
                                                 (int64_t)json_array_size(vf_speaker_names(s)));
    scribe->passing_bytes = vf_front_end_host_bytes(scribe->front_end);
    return vf_store_symbols(&s->config, scribe->front_end) &&
           vf_session_reopen_model(s, VF_FOR_TRAINING);
}

void vf_scribe_close(vf_scribe *scribe) {
    vf_front_end_close(scribe->front_end);
    vf_spelling_free(&scribe->spelling);
    json_decref(scribe->speaker_numbers);
    vf_free(scribe->first_loss.items);
    *scribe = (vf_scribe){0};
}
