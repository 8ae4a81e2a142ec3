// Gives words to the pieces that have none.
#include "base/random.h"
#include "base/strings.h"
#include "prepare/preparer.h"

// Few, so that a request to stop is soon met.
enum { TRANSCRIBED_AT_ONCE = 4 };

// A piece's transcription is in the journal too, as the one piece under a key of its own.
static vf_phrase transcription_key(const vf_preparer *w, const vf_named_row *n,
                                   const vf_prepared_piece *piece) {
    uint64_t model = vf_random(vf_hash(vf_path_name(w->p.recipe.whisper_model)),
                               w->has_language ? vf_hash(w->p.recipe.language) : 0);
    vf_phrase key;
    snprintf(key.text, sizeof key.text, "%016" PRIx64,
             vf_random(vf_random(vf_hash(n->key), vf_hash(piece->id)), model));
    return key;
}

const char *vf_transcription_of(vf_preparer *w, const vf_named_row *n,
                                const vf_prepared_piece *piece, vf_source_result *scratch) {
    bool is_there =
        w->transcriber && !*n->row.text &&
        vf_journal_find(&w->copy.journal, transcription_key(w, n, piece).text, scratch, w->error);
    return is_there && scratch->pieces.count ? scratch->pieces.items->text : NULL;
}

typedef struct {
    int64_t done, total;
    bool is_counting;
    int count;
    char *paths[TRANSCRIBED_AT_ONCE];
    vf_phrase keys[TRANSCRIBED_AT_ONCE];
    vf_source_result found;
} queue;

static bool transcribe_queued(vf_preparer *w, queue *q) {
    char *texts[TRANSCRIBED_AT_ONCE] = {0};
    bool ok = !q->count || (w->p.on_progress(w->p.context, true, q->done, q->total, w->error) &&
                            vf_transcribe(w->transcriber, (const char *const *)q->paths, q->count,
                                          texts, w->error));
    for (int i = 0; i < q->count; i++) {
        ok = ok && vf_journal_note(&w->copy.journal, q->keys[i].text,
                                   (vf_prepared_piece){"", "", texts[i], ""}, w->error);
        vf_free(texts[i]);
        vf_free(q->paths[i]);
    }
    q->done += q->count;
    q->count = 0;
    return ok;
}

static bool enqueue(vf_preparer *w, void *context, const vf_named_row *n,
                    const vf_prepared_piece *piece) {
    queue *q = context;
    if (*n->row.text || !piece->version || vf_old_row_of(&w->edits, piece->id).is_deleted ||
        vf_transcription_of(w, n, piece, &q->found))
        return true;
    q->total += q->is_counting;
    if (q->is_counting)
        return true;
    q->keys[q->count] = transcription_key(w, n, piece);
    q->paths[q->count] = vf_format(w->error, "%s" VF_SEPARATOR "%s.wav", w->copy.audio, piece->id);
    if (!q->paths[q->count])
        return false;
    q->count++;
    return q->count < TRANSCRIBED_AT_ONCE || transcribe_queued(w, q);
}

bool vf_transcribe_pieces(vf_preparer *w) {
    queue q = {.is_counting = true};
    bool ok = vf_visit_pieces(w, enqueue, &q);
    q.is_counting = false;
    ok = ok && vf_visit_pieces(w, enqueue, &q) && transcribe_queued(w, &q);
    while (q.count)
        vf_free(q.paths[--q.count]);
    vf_source_result_free(&q.found);
    return ok && (!q.total || w->p.on_progress(w->p.context, true, q.total, q.total, w->error));
}
