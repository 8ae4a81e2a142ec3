#include "train/indexer.h"

#include "base/numbers.h"
#include "base/unicode.h"
#include "session/resolve_config.h"
#include "session/state_dict.h"
#include "session/text.h"
#include "text/choices.h"
#include "text/phonemizer.h"

// A name in a config, its copies in the tables here, and its text in a checkpoint's header.
enum { TABLE_ENTRY_BYTES = 768 };

// The originals take a speaker's number for its row, so the table grows to hold the highest. But a
// corpus's own ids, such as LibriTTS's, are only names: they would leave most rows empty.
static bool count_numbered_rows(vf_indexer *indexer, vf_error *error) {
    enum { SPARE_ROWS = 32 };
    json_t *numbers = json_object();
    vf_buffer room = {0};
    vf_row row;
    int64_t highest = -1, number = 0, rows = indexer->session->model->speakers;
    for (int clip = 0; rows && clip < indexer->trained->clips.count &&
                       vf_dataset_row(indexer->trained, clip, &row, &room, error);
         clip++)
        if (vf_parse_integer(row.speaker, &number) &&
            vf_json_put(numbers, row.speaker, json_null(), error))
            highest = vf_max(highest, number);
    bool is_dense = highest < rows + 2 * (int64_t)json_object_size(numbers) + SPARE_ROWS;
    indexer->numbered_rows = (int)(is_dense ? vf_max(rows, highest + 1) : rows);
    json_decref(numbers);
    vf_free(room.items);
    return error->status == VF_OK;
}

static int name_speaker(vf_indexer *indexer, const char *name, vf_error *error) {
    const vf_session *s = indexer->session;
    json_t *names = vf_speaker_names(s);
    int row = vf_speaker_by_number(s, name, indexer->numbered_rows);
    if (row < 0) { // the first without a name
        bool has_gaps = json_object_size(indexer->speaker_numbers) < json_array_size(names);
        for (row = has_gaps ? 0 : (int)json_array_size(names); vf_speaker_name(s, row);)
            row++;
    }
    while (json_array_size(names) <= (size_t)row && json_array_append_new(names, json_null()) == 0)
        continue;
    bool named = json_array_set_new(names, (size_t)row, json_string(name)) == 0;
    vf_json_put(indexer->speaker_numbers, name, named ? json_integer(row) : NULL, error);
    return row;
}

static bool find_speaker(vf_indexer *indexer, const char *written, vf_sample_info *info,
                         vf_error *error) {
    if (!indexer->session->model->speakers)
        return true;
    if (strlen(written) > VF_MAX_SPEAKER_BYTES)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "its speaker's name is over the limit of %d bytes. Check its row.",
                       VF_MAX_SPEAKER_BYTES);
    json_t *valid = vf_json_string(written, error);
    const char *name = json_string_value(valid);
    const json_t *known = name ? json_object_get(indexer->speaker_numbers, name) : NULL;
    const vf_session *s = indexer->session;
    if (name && !known && indexer->dataset != indexer->trained &&
        !(vf_checkpoint_path(&s->checkpoint) &&
          vf_speaker_by_number(s, name, s->model->speakers) >= 0))
        vf_error_set(error, VF_BAD_INPUT,
                     "its speaker, \"%s\", is neither the voice's nor in the training data. "
                     "Validate on their speakers.",
                     name);
    else if (name)
        info->speaker = known ? (int)json_integer_value(known) : name_speaker(indexer, name, error);
    json_decref(valid);
    return error->status == VF_OK;
}

static bool check_text(vf_indexer *indexer, const vf_row *row, vf_error *fault) {
    const vf_encoded_text *encoded = &indexer->encoded;
    if (strlen(row->text) > VF_MAX_TEXT_BYTES)
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "its text is over the limit of 64 KiB for a clip. Check its row; `voicefit "
                       "prepare` splits a long recording.");
    if (!*row->text)
        return VF_FAIL(fault, VF_BAD_INPUT, "%s. Only a vocoder can use it as it is.",
                       row->no_text);
    const char *usual = vf_tagged_language_of(&indexer->session->config);
    if (usual &&
        !vf_choose_language(indexer->front_end, *row->language ? row->language : usual, fault))
        return false;
    vf_transcript_style style = indexer->survey.style;
    style.is_phonemes = indexer->dataset->reading.text_is_phonemes;
    if (!vf_encode_transcript(indexer->front_end, row->text, style, &indexer->encoded, fault))
        return false;
    indexer->counts.texts++;
    if (encoded->lost_letters && !indexer->counts.losing++)
        vf_buffer_set(&indexer->first_loss, vf_buffer_text(&encoded->lost), fault);
    if (encoded->lost_letters)
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "its text would lose %s, for which the voice has no symbol. Spell that out; "
                       "`voicefit text` shows what is read.",
                       vf_buffer_text(&encoded->lost));
    return encoded->ids.count ||
           VF_FAIL(fault, VF_BAD_INPUT,
                   "nothing is left of its text once it is cleaned. Write it out.");
}

static bool check_clip(vf_indexer *indexer, const vf_row *row, int64_t samples, vf_lengths lengths,
                       vf_error *fault) {
    const vf_model *model = indexer->session->model;
    vf_clip_facts clip = {row->path, lengths, samples, .dataset = indexer->dataset};
    vf_error why = {0};
    if (samples <= model->features.reflected && !model->takes_stored_mels)
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "%s is too short: it has %" PRId64 " samples, and a frame needs over %d. "
                       "Remove it, or restore the whole recording.",
                       row->path, samples, model->features.reflected);
    clip.characters = vf_utf8_length(row->text);
    if (!model->type->text->check_clip || model->type->text->check_clip(model, &clip, &why))
        return true;
    if (!clip.split_seconds)
        return vf_propagate(fault, &why);

    int seconds = (int)fmax(clip.split_seconds, 1);
    if (!indexer->counts.over_limits++ || seconds < indexer->splitting_seconds)
        indexer->splitting_seconds = seconds;
    indexer->seconds_over_limits += (double)samples / model->features.rate;
    return VF_FAIL(
        fault, VF_BAD_INPUT, "%s `%s` splits it.", why.message,
        vf_splitting_command(indexer->session->options, indexer->dataset->path, seconds).text);
}

static bool has_letters_beyond_ascii(const char *text) {
    for (int letter = 0; (letter = vf_utf8_next(&text));)
        if (letter > 0x7F && vf_is_alphanumeric(letter))
            return true;
    return false;
}

static const int *try_clip(vf_indexer *indexer, const vf_row *row, int64_t samples,
                           vf_sample_info *info, vf_error *fault) {
    const vf_model *model = indexer->session->model;
    const vf_encoded_text *encoded = &indexer->encoded;
    if (!check_text(indexer, row, fault))
        return NULL;
    int64_t frames = vf_clip_frames(model, samples);
    int max_ids = vf_longest_choice(encoded->ids.items, encoded->ids.count);
    info->id_count = encoded->ids.count;
    info->language = vf_tagged_language(indexer->front_end) ? *encoded->ids.items : 0;
    info->lengths = (vf_lengths){frames / model->frame_multiple * model->frame_multiple,
                                 vf_symbols_for(model, encoded->ids.items, max_ids, NULL)};
    if (!check_clip(indexer, row, samples, info->lengths, fault) ||
        !find_speaker(indexer, row->speaker, info, fault))
        return NULL;
    if (!vf_phonemizer_of(indexer->front_end))
        indexer->dataset->findings.repairs[VF_MARKS_DROPPED] += encoded->lost_marks > 0;
    else if (encoded->lost_marks && !indexer->counts.skipping++)
        vf_buffer_set(&indexer->first_skip, vf_buffer_text(&encoded->lost), fault);
    if (*encoded->unspoken.text && !indexer->counts.tagged++)
        indexer->first_tag = encoded->unspoken;
    indexer->counts.romanised += encoded->is_romanised;
    indexer->counts.accented +=
        !indexer->dataset->reading.text_is_phonemes && has_letters_beyond_ascii(row->text);
    indexer->counts.with_unlisted_words += encoded->unlisted_words > 0;
    if (encoded->mistake && !indexer->counts.mistaken++)
        indexer->first_mistake = encoded->mistake;
    return encoded->ids.items;
}

// A symbol that only a skipped clip has would never be trained, and so must not be spoken.
static const int *write_info(void *context, const vf_row *row, int64_t samples,
                             vf_sample_info *info, vf_error *fault) {
    vf_indexer *indexer = context;
    int known = vf_symbol_count(indexer->front_end);
    const int *ids = try_clip(indexer, row, samples, info, fault);
    if (!ids)
        vf_forget_symbols(indexer->front_end, known);
    return ids;
}

bool vf_indexer_open(vf_indexer *indexer, vf_session *s, const vf_dataset *listed) {
    *indexer = (vf_indexer){0};
    if (!s->model || !s->type->text)
        return true;
    if (listed->clips.count && !listed->has_text)
        return VF_FAIL(
            s->error, VF_BAD_INPUT,
            "%s has no transcripts, which %s needs. If they are in a list, or in the folder above, "
            "give that as the dataset, and if they are in a column that is not used, give "
            "--text-column N. Otherwise `voicefit prepare --transcribe` writes them.",
            listed->path, s->type->name);
    *indexer = (vf_indexer){s, .trained = listed,
                            .has_nameless_rows = vf_checkpoint_path(&s->checkpoint) &&
                                                 s->model->speakers &&
                                                 !json_array_size(vf_speaker_names(s)),
                            .speaker_numbers = json_object()};
    indexer->learns = !s->type->text->open_tokenizer && !vf_keeps_symbols(s) &&
                      json_is_null(vf_text_value(&s->config, VF_SYMBOLS_KEY));
    for (int row = 0; row < (int)json_array_size(vf_speaker_names(s)); row++)
        if (vf_speaker_name(s, row))
            vf_json_put(indexer->speaker_numbers, vf_speaker_name(s, row), json_integer(row),
                        s->error);
    if (!count_numbered_rows(indexer, s->error) ||
        !vf_survey_texts(&indexer->survey, listed, s->error) ||
        !vf_choose_reading(s, &indexer->survey, listed->path))
        return false;
    indexer->front_end = vf_open_front_end(s, indexer->learns || vf_grows_symbols(s));
    if (!indexer->front_end)
        return false;
    vf_heap_lower_limit(vf_front_end_library_bound(indexer->front_end));
    return true;
}

bool vf_indexer_attach(vf_indexer *indexer, vf_dataset *dataset) {
    const vf_session *s = indexer->session;
    indexer->dataset = dataset;
    dataset->options.write_info = s ? write_info : NULL;
    dataset->options.context = indexer;
    if (s && s->type->text->prepare_dataset)
        s->type->text->prepare_dataset(s->model, dataset, s->log);
    vf_phonemizer *phonemizer = s ? vf_phonemizer_of(indexer->front_end) : NULL;
    if (phonemizer)
        vf_expect_phonemes(phonemizer, dataset->reading.text_is_phonemes);
    return !s || phonemizer || !dataset->reading.text_is_phonemes ||
           !(vf_has_dictionary(s) || vf_text_is_romanised(&s->config)) ||
           VF_FAIL(s->error, VF_BAD_INPUT,
                   "%s holds phonemes, but this voice reads plain text. Give a list of that, or "
                   "train a new voice on phonemes alone, without --language or --lexicon.",
                   dataset->path);
}

bool vf_indexer_finish(vf_indexer *indexer, bool insists) {
    vf_session *s = indexer->session;
    if (!s)
        return true;
    if (!vf_indexer_report(indexer, insists))
        return false;
    indexer->lasting_bytes = vf_front_end_library_bound(indexer->front_end) +
                             TABLE_ENTRY_BYTES * (vf_symbol_count(indexer->front_end) +
                                                  (int64_t)json_array_size(vf_speaker_names(s)));
    indexer->passing_bytes = vf_front_end_heap_bound(indexer->front_end);
    return vf_store_symbols(&s->config, indexer->front_end) &&
           vf_session_reopen_model(s, s->model->phases);
}

void vf_indexer_close(vf_indexer *indexer) {
    vf_front_end_close(indexer->front_end);
    vf_encoded_text_free(&indexer->encoded);
    json_decref(indexer->speaker_numbers);
    VF_FREE_ALL(indexer->first_loss.items, indexer->first_skip.items);
    *indexer = (vf_indexer){0};
}
