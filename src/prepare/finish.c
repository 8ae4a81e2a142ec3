// The last stage: the lists, from the journal and from what the copy held, and a summary.
#include "base/strings.h"
#include "data/pace.h"
#include "prepare/names.h"
#include "prepare/preparer.h"

typedef struct {
    vf_buffer first_speaker;
    vf_disk_map done; // the ids of the sources that have been converted
    vf_disk_map kept; // and of the clips whose files stay
    int split, moved, saturated, transcribed, held_out, misfits, misheard;
    int edited_clips, edited_rows, deleted_rows, orphans;
    double uncaptioned_seconds;
} totals;

static bool note_speaker(vf_preparer *w, totals *t, const char *speaker) {
    if (!t->first_speaker.items && !vf_buffer_set(&t->first_speaker, speaker, w->error))
        return false;
    w->lists.has_speakers |= strcmp(speaker, t->first_speaker.items) != 0;
    return true;
}

static bool note_piece(vf_preparer *w, void *context, const vf_named_row *n,
                       const vf_prepared_piece *piece) {
    totals *t = context;
    if (piece == w->result.pieces.items) {
        vf_note_mixing(&w->dataset.findings, w->result.mixing);
        t->split += w->result.pieces.count > 1;
        t->moved += w->result.is_moved;
        t->uncaptioned_seconds += w->result.uncaptioned_seconds;
        t->saturated += w->result.saturated > 0;
        vf_disk_map_add(&t->done, n->id, "", w->error);
    }
    return note_speaker(w, t, piece->speaker);
}

static bool has_source(vf_preparer *w, totals *t, const char *id) {
    return vf_disk_map_find(&t->done, vf_source_of_piece(id).text, w->error) != NULL;
}

// A clip without a source cannot be made again.
static bool is_orphan(vf_preparer *w, totals *t, const char *id) {
    return !w->copy.force && !w->p.recipe.follows_data && !has_source(w, t, id) &&
           vf_stamp_of(vf_clip_path(&w->copy, id).text).bytes;
}

static bool note_orphans(vf_preparer *w, totals *t) {
    for (const char *id = NULL; (id = vf_next_id(&w->copy.journal.ids, id));)
        if (is_orphan(w, t, id) && !note_speaker(w, t, vf_old_row_of(&w->edits, id).piece.speaker))
            return false;
    return true;
}

static bool list_row(vf_preparer *w, totals *t, const vf_old_row *row) {
    const vf_prepared_piece *piece = &row->piece;
    t->deleted_rows += row->is_deleted;
    t->edited_rows += row->has_new_text || row->has_new_speaker;
    t->held_out += !row->is_deleted && row->role != VF_TRAINING;
    return vf_disk_map_add(&t->kept, piece->id, "", w->error) &&
           vf_lists_add_source(&w->lists, row->source, piece, row->role, w->error) &&
           vf_lists_add_language(&w->lists, piece->id, row->language, w->error) &&
           (row->is_deleted || vf_lists_add_row(&w->lists, row->source, piece, w->error));
}

static bool skip_piece(vf_preparer *w, const vf_named_row *n, const vf_prepared_piece *piece,
                       const char *cause, const char *remedy) {
    char reason[VF_MESSAGE_BYTES];
    snprintf(reason, sizeof reason, "%s, from %.2f to %.2f s of %s: %s. %s Its words: %s",
             piece->id, piece->span.start, piece->span.end, n->row.path, cause, remedy,
             piece->text);
    return vf_lists_add_skip(&w->lists, n->row.origin, reason, w->error);
}

static bool list_piece(vf_preparer *w, void *context, const vf_named_row *n,
                       const vf_prepared_piece *piece) {
    totals *t = context;
    if (vf_is_left_out(&w->p.recipe, piece->doubt)) {
        t->misfits++;
        return skip_piece(w, n, piece, "its speech and its text do not match",
                          "Fix the text, or give --allow misfits.");
    }
    if (!piece->version) {
        vf_logf(w->p.log, "%s has changed, but so has %s or its text. Keeping the edit.",
                n->row.path, vf_clip_path(&w->copy, piece->id).text);
        return skip_piece(w, n, piece, "an edited clip has its name",
                          "Remove that from wavs/, or give --force.");
    }
    vf_prepared_piece listed = *piece;
    vf_transcription heard = vf_transcription_of(w, n, piece);
    listed.text = heard.text ? heard.text : listed.text;
    listed.doubt = *heard.doubt ? heard.doubt : listed.doubt;
    if (heard.is_left_out && !vf_old_row_of(&w->edits, piece->id).has_new_text) {
        t->misheard++;
        return skip_piece(w, n, &listed, heard.doubt,
                          "Give its text, a larger Whisper, or --allow misfits.");
    }
    t->transcribed += heard.text != NULL;
    if (piece->version != vf_stamp_of(vf_clip_path(&w->copy, piece->id).text).version)
        t->edited_clips += vf_clip_is_edited(&w->edits, piece->id);
    vf_old_row row = vf_old_row_of(&w->edits, piece->id);
    listed.text = row.has_new_text ? row.piece.text : listed.text;
    listed.speaker = row.has_new_speaker ? row.piece.speaker : listed.speaker;
    row.piece = listed;
    row.source = n->row.path;
    row.role = n->row.role;
    row.language = n->row.language;
    return list_row(w, t, &row);
}

// Of the clips that no source gives any more, the orphans and the edited ones stay as they were.
static bool list_leftovers(vf_preparer *w, totals *t, const vf_buffer *ids) {
    for (const char *id = NULL; (id = vf_next_id(ids, id));) {
        if (vf_disk_map_find(&t->kept, id, w->error) ||
            !vf_stamp_of(vf_clip_path(&w->copy, id).text).bytes)
            continue;
        bool is_edited = vf_clip_is_edited(&w->edits, id), lacks_source = is_orphan(w, t, id);
        vf_old_row row = vf_old_row_of(&w->edits, id);
        t->edited_clips += is_edited && !lacks_source;
        t->orphans += lacks_source;
        if ((lacks_source || is_edited || row.has_new_text) && !list_row(w, t, &row))
            return false;
    }
    return w->error->status == VF_OK;
}

static bool remove_stale_clips(vf_preparer *w, totals *t) {
    for (const char *id = NULL; (id = vf_next_id(&w->copy.journal.ids, id));)
        if (!vf_disk_map_find(&t->kept, id, w->error) && w->error->status == VF_OK)
            vf_remove_file(vf_clip_path(&w->copy, id).text);
    return w->error->status == VF_OK;
}

static bool list_skips(vf_preparer *w) {
    bool ok = true;
    for (int i = 0; ok && i < w->dataset.clips.count; i++) {
        vf_row row;
        ok = !w->sources[i].fault ||
             (vf_dataset_row(&w->dataset, i, &row, &w->row_scratch, w->error) &&
              vf_skip(&w->dataset.findings, row.origin, w->error, "%s", w->sources[i].fault));
    }
    for (int i = 0; ok && i < w->skips.count; i++) {
        const char *strings[2];
        int64_t line = 0;
        ok = vf_record_log_get(&w->skip_texts, w->skips.items[i], &line, sizeof line, strings, 2,
                               &w->row_scratch, w->error) &&
             vf_lists_add_skip(&w->lists, (vf_origin){strings[0], line}, strings[1], w->error);
    }
    return ok;
}

static bool has_rows(const vf_preparer *w, const totals *t) {
    if (w->lists.pieces || !(t->misfits || t->misheard))
        return true;
    if (!t->misfits)
        return VF_FAIL(w->error, VF_BAD_INPUT,
                       "Whisper is sure of the words of no piece of %s. Check that it is speech, "
                       "and give its --language or its text. To go on all the same, give --allow "
                       "misfits.",
                       w->p.data);
    return VF_FAIL(w->error, VF_BAD_INPUT,
                   "no piece of %s sounds like its transcript, read as \"%s\". Check that each "
                   "recording has its own text, and give its --language. To go on all the same, "
                   "give --allow misfits.",
                   w->p.data, w->p.recipe.language);
}

static void sum_up(const vf_preparer *w, const totals *t) {
    const vf_log *log = w->p.log;
    const vf_lists *l = &w->lists;
    vf_dataset_sum_up(&w->dataset, log);
    vf_warn_of_odd_pace(&w->dataset, log);
    const struct {
        int count;
        const char *about;
    } counts[] = {
        {w->denoised, "clip~ with steady noise: cleaned"},
        {t->split, "clip~ split into pieces"},
        {t->misfits, "piece~ whose speech and text do not match: left out; see --allow misfits"},
        {t->held_out, "clip~ of a validation or test split: marked in " VF_COPY_SPLITS},
        {t->moved, "slice~ that ended within a word: carried on to a pause"},
        {t->saturated, "clip~ with samples over full scale: saturated; see --normalize"},
        {t->transcribed, "piece~ transcribed by Whisper: read the text before training"},
        {t->misheard, "piece~ whose words Whisper is not sure of: left out; see --allow misfits"},
        {t->edited_clips, "clip~ edited in the copy: kept"},
        {t->edited_rows, "row~ edited in " VF_COPY_LIST ": kept"},
        {t->deleted_rows, "row~ deleted from " VF_COPY_LIST ": kept out"},
        {t->orphans, "clip~ whose source is gone or skipped: kept"}};
    for (int i = 0; i < VF_COUNT(counts); i++)
        if (counts[i].count)
            vf_logf(log, "%s", vf_counted(counts[i].count, 8, counts[i].about).text);
    if (t->edited_clips || t->edited_rows || t->deleted_rows || t->orphans)
        vf_logf(log, "--force would give up what was kept, and follow the dataset alone.");
    if (t->uncaptioned_seconds >= 1)
        vf_logf(log, "leaving out %s of sound that no subtitle covers.",
                vf_length_text(t->uncaptioned_seconds).text);
    vf_logf(log, "wrote %s to %s: %s at %" PRId64 " Hz.", vf_counted(l->pieces, 0, "clip~").text,
            w->p.out, vf_length_text(l->seconds).text, w->p.recipe.rate);
    if (l->doubts)
        vf_logf(log, "unsure of %s: see %s/doubts.tsv.", vf_counted(l->doubts, 0, "cut~").text,
                w->p.out);
    if (l->files[VF_SKIPS].bytes)
        vf_logf(log, "%s/skipped.tsv lists what was skipped.", w->p.out);
}

static bool fill_lists(vf_preparer *w, totals *t) {
    // Read again, since the user may have been at work on them meanwhile.
    if (!vf_edits_read(&w->edits, &w->copy, w->error) || !vf_edits_check_form(&w->edits) ||
        !vf_lists_open(&w->lists, &w->copy, w->error) || !list_skips(w))
        return false;
    w->lists.has_speakers = w->edits.has_speakers;
    if (!vf_visit_pieces(w, note_piece, t) || !note_orphans(w, t))
        return false;
    return vf_visit_pieces(w, list_piece, t) && list_leftovers(w, t, &w->edits.ids) &&
           list_leftovers(w, t, &w->copy.journal.ids);
}

bool vf_write_lists(vf_preparer *w) {
    totals t = {0};
    bool ok = fill_lists(w, &t);
    vf_dataset_drop_broken(&w->dataset);
    ok = ok && vf_dataset_has_clips(&w->dataset, w->error) && has_rows(w, &t);
    ok = ok && vf_lists_commit(&w->lists, w->error) && remove_stale_clips(w, &t);
    if (ok)
        sum_up(w, &t);
    vf_free(t.first_speaker.items);
    vf_disk_map_free(&t.done);
    vf_disk_map_free(&t.kept);
    return ok;
}
