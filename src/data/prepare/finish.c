// The last stage: the lists, from the journal, and a summary.
#include "base/words.h"
#include "data/prepare/preparer.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    vf_buffer first_speaker;
    vf_yield transcription;
    int split, moved, saturated, transcribed, held_out;
    double uncaptioned_seconds;
} totals;

static bool note_piece(vf_preparer *w, void *context, const vf_named_row *n,
                       const vf_prepared_piece *piece) {
    totals *t = context;
    if (!t->first_speaker.items && !vf_buffer_set(&t->first_speaker, piece->speaker, w->error))
        return false;
    w->lists.has_speakers |= strcmp(piece->speaker, t->first_speaker.items) != 0;
    if (piece == w->yield.pieces.items) {
        vf_note_mixing(&w->dataset.findings, w->yield.mixing);
        t->split += w->yield.pieces.count > 1;
        t->moved += w->yield.is_moved;
        t->held_out += n->row.role != VF_TRAINING;
        t->uncaptioned_seconds += w->yield.uncaptioned_seconds;
        t->saturated += w->yield.saturated > 0;
    }
    return true;
}

static bool list_piece(vf_preparer *w, void *context, const vf_named_row *n,
                       const vf_prepared_piece *piece) {
    totals *t = context;
    vf_prepared_piece listed = *piece;
    const char *words = vf_transcription_of(w, n, piece, &t->transcription);
    if (words) {
        listed.text = words;
        listed.doubt = *listed.text ? listed.doubt : "Whisper heard no words in it";
        t->transcribed++;
    }
    return vf_lists_add_piece(&w->lists, n->row.path, &listed, w->error);
}

static bool list_skips(vf_preparer *w) {
    bool ok = true;
    for (int i = 0; ok && i < w->dataset.clips.count; i++) {
        vf_row row;
        ok = !w->sources[i].fault ||
             (vf_dataset_row(&w->dataset, i, &row, &w->row_room, w->error) &&
              vf_skip(&w->dataset.findings, row.origin, w->error, "%s", w->sources[i].fault));
    }
    for (int i = 0; ok && i < w->skips.count; i++) {
        const char *strings[2];
        int64_t line = 0;
        ok = vf_spool_get(&w->skip_texts, w->skips.items[i], &line, sizeof line, strings, 2,
                          &w->row_room, w->error) &&
             vf_lists_add_skip(&w->lists, (vf_origin){strings[0], line}, strings[1], w->error);
    }
    return ok;
}

static void sum_up(const vf_preparer *w, const totals *t) {
    const vf_log *log = w->p.log;
    const vf_lists *l = &w->lists;
    vf_dataset_sum_up(&w->dataset, log);
    const struct {
        int count;
        const char *about;
    } counts[] = {{t->split, "clip~ split into pieces"},
                  {t->held_out, "clip~ of a validation or test split: listed with the rest"},
                  {t->moved, "slice~ that ended within a word: carried on to a pause"},
                  {t->saturated, "clip~ with samples over full scale: saturated; see --normalize"},
                  {t->transcribed, "piece~ transcribed by Whisper: read the text before training"}};
    for (int i = 0; i < VF_COUNT(counts); i++)
        if (counts[i].count)
            vf_say(log, "%s", vf_counted(counts[i].count, 8, counts[i].about).text);
    if (t->uncaptioned_seconds >= 1)
        vf_say(log, "leaving out %s of sound that no subtitle covers.",
               vf_length_text(t->uncaptioned_seconds).text);
    vf_say(log, "wrote %s to %s: %s at %" PRId64 " Hz.", vf_counted(l->pieces, 0, "clip~").text,
           w->p.out, vf_length_text(l->seconds).text, w->p.recipe.rate);
    if (l->doubts)
        vf_say(log, "unsure of %s: see %s/doubts.tsv.", vf_counted(l->doubts, 0, "cut~").text,
               w->p.out);
    if (w->skips.count)
        vf_say(log, "%s/skipped.tsv lists what was skipped.", w->p.out);
}

bool vf_write_lists(vf_preparer *w) {
    totals t = {0};
    bool ok = vf_lists_open(&w->lists, &w->copy, w->error) && list_skips(w) &&
              vf_visit_pieces(w, note_piece, &t) && vf_visit_pieces(w, list_piece, &t);

    vf_dataset_drop_broken(&w->dataset);
    ok = ok && vf_dataset_has_clips(&w->dataset, w->error) && vf_lists_commit(&w->lists, w->error);
    if (ok)
        sum_up(w, &t);
    vf_free(t.first_speaker.items);
    vf_yield_free(&t.transcription);
    return ok;
}
