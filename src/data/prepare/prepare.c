// The stages: list and name the sources; convert those that the journal lacks, on all threads;
// transcribe the pieces without text; write the lists.
#include "data/prepare/prepare.h"

#include "base/crew.h"
#include "base/random.h"
#include "base/words.h"
#include "data/dataset.h"
#include "data/prepare/convert.h"
#include "data/prepare/copy.h"
#include "data/prepare/names.h"
#include "data/transcribe/transcriber.h"
#include "text/espeak.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

// LJ Speech's rate, and a length that every model takes.
enum { USUAL_RATE = 22050, USUAL_SECONDS = 11 };
// Few, so that a request to stop is soon met.
enum { TRANSCRIBED_AT_ONCE = 4 };

typedef struct {
    vf_ticket name; // its key and its id
    char *fault;    // why it could not be converted
    bool is_done;
} source;

typedef struct {
    vf_preparation p;
    vf_error *error;
    bool has_language; // that the user named
    vf_dataset dataset;
    vf_skip_teller teller;
    vf_spool names, early_skips;
    VF_LIST(vf_ticket) skips;
    source *sources;
    vf_transcriber *transcriber;
    vf_copy copy;
    vf_lists lists;
    pthread_mutex_t lock; // over the journal, while converting
    vf_buffer row_room, name_room;
    vf_yield yield;
} preparer;

// No folder is made before the dataset has been read, so its skips must wait.
static bool keep_skip(void *context, vf_origin origin, const char *reason, vf_error *error) {
    preparer *w = context;
    vf_ticket ticket = vf_spool_put(&w->early_skips, &origin.line, sizeof origin.line,
                                    (const char *[]){origin.file, reason}, 2, error);
    return ticket && VF_PUSH(w->skips, error, ticket) &&
           vf_tell_skip(&w->teller, origin, reason, error);
}

typedef struct {
    vf_row row;
    const char *key, *id;
} named_row;

static bool get_source(const preparer *w, int index, named_row *n, vf_buffer *row_room,
                       vf_buffer *name_room, vf_error *error) {
    const char *strings[2] = {0};
    bool ok = vf_dataset_row(&w->dataset, index, &n->row, row_room, error) &&
              vf_spool_get(&w->names, w->sources[index].name, &(char){0}, 0, strings, 2, name_room,
                           error);
    n->key = strings[0];
    n->id = strings[1];
    return ok;
}

// Whatever decides a source's pieces, besides the recipe that the whole copy shares.
static vf_phrase key_of(const preparer *w, const vf_row *row, const char *id, bool is_long) {
    const vf_recipe *recipe = &w->p.recipe;
    char *subtitles = is_long || *row->subtitles ? vf_subtitles_beside(row, w->error) : NULL;
    const uint64_t parts[] = {row->version,
                              vf_hash(id),
                              vf_hash(row->speaker),
                              vf_hash(row->text),
                              (uint64_t)(1e6 * row->span.start),
                              (uint64_t)(1e6 * fmin(row->span.end, 1e9)),
                              subtitles ? vf_stamp_of(subtitles).version : 0,
                              is_long && *row->text ? vf_hash(recipe->language) : 0,
                              is_long && !*row->text && recipe->whisper_model};
    uint64_t hash = 0;
    for (int i = 0; i < VF_COUNT(parts); i++)
        hash = vf_random(hash, parts[i]);
    vf_free(subtitles);
    vf_phrase key;
    snprintf(key.text, sizeof key.text, "%016" PRIx64, hash);
    return key;
}

static bool is_inside(const char *folder, const char *path, vf_error *error) {
    char *resolved = vf_path_resolved(path, error),
         *parent = resolved ? vf_path_parent(resolved, error) : NULL;
    bool is = parent && vf_same_file(folder, parent);
    vf_free(resolved);
    vf_free(parent);
    return is;
}

static bool name_sources(preparer *w) {
    const vf_dataset *d = &w->dataset;
    bool needs_aligning = false, is_resumed = vf_path_kind_of(w->copy.audio) == VF_PATH_FOLDER;
    vf_lookup taken = {0};
    w->sources = vf_alloc(d->clips.count, sizeof *w->sources, w->error);
    for (int i = 0; w->error->status == VF_OK && i < d->clips.count; i++) {
        vf_row row;
        vf_id id;
        if (!vf_dataset_row(d, i, &row, &w->row_room, w->error) ||
            !vf_name_source(&taken, &row, &id, w->error))
            break;
        if (is_resumed && is_inside(w->copy.audio, row.path, w->error))
            vf_error_set(w->error, VF_BAD_INPUT,
                         "%s is both in the dataset and in --out. Give a new folder.", row.path);
        bool is_long = d->clips.items[i].seconds >
                       fmin(w->p.recipe.most_seconds, VF_MOST_TRANSCRIBED_SECONDS) - 1;
        needs_aligning |=
            d->clips.items[i].seconds > w->p.recipe.most_seconds && *row.text && !*row.subtitles;
        vf_phrase key = key_of(w, &row, id.text, is_long);
        w->sources[i].name =
            vf_spool_put(&w->names, "", 0, (const char *[]){key.text, id.text}, 2, w->error);
    }
    vf_lookup_free(&taken);
    if (needs_aligning && !w->has_language)
        vf_say(w->p.log, "aligning long clips with their text as English; for another language, "
                         "give --language.");
    bool checks_language = needs_aligning || (w->has_language && !w->transcriber);
    return w->error->status == VF_OK &&
           (!checks_language || vf_espeak_check(w->p.recipe.language, w->error));
}

static bool find_what_is_done(preparer *w) {
    int done = 0;
    named_row n;
    for (int i = 0;
         i < w->dataset.clips.count && get_source(w, i, &n, &w->row_room, &w->name_room, w->error);
         i++) {
        w->sources[i].is_done = vf_journal_find(&w->copy.journal, n.key, &w->yield, w->error) &&
                                vf_copy_has(&w->copy, &w->yield);
        done += w->sources[i].is_done;
    }
    if (done)
        vf_say(w->p.log, "going on: %d of %d were done before.", done, w->dataset.clips.count);
    return w->error->status == VF_OK;
}

static bool convert(void *context, int64_t item, vf_error *error) {
    preparer *w = context;
    source *s = &w->sources[item];
    vf_buffer row_room = {0}, name_room = {0};
    vf_yield yield = {0};
    vf_error fault = {0};
    named_row n;
    if (s->is_done || !get_source(w, (int)item, &n, &row_room, &name_room, error)) {
        // There is nothing to do.
    } else if (vf_convert((vf_conversion){&w->p.recipe, w->p.hints.encoding, w->copy.audio, &n.row,
                                          n.id, n.key},
                          &yield, &fault)) {
        pthread_mutex_lock(&w->lock);
        s->is_done = vf_journal_add(&w->copy.journal, n.key, &yield, error);
        pthread_mutex_unlock(&w->lock);
    } else if (vf_dataset_blame(&w->dataset, (int)item, &fault, error)) {
        s->fault = vf_format(error, "%s", fault.message);
    }
    vf_yield_free(&yield);
    vf_free(row_room.items);
    vf_free(name_room.items);
    return error->status == VF_OK;
}

static bool watch(void *context, int64_t done, vf_error *error) {
    const preparer *w = context;
    return w->p.watch(w->p.context, false, done, w->dataset.clips.count, error);
}

// Calls `visit` with each piece of the copy, in order.
typedef bool piece_visitor(preparer *w, void *context, const named_row *n, const vf_piece *piece);

static bool visit_pieces(preparer *w, piece_visitor *visit, void *context) {
    named_row n;
    for (int i = 0; i < w->dataset.clips.count && w->error->status == VF_OK; i++) {
        if (!w->sources[i].is_done ||
            !get_source(w, i, &n, &w->row_room, &w->name_room, w->error) ||
            !vf_journal_find(&w->copy.journal, n.key, &w->yield, w->error))
            continue;
        for (int k = 0; k < w->yield.pieces.count; k++)
            if (!visit(w, context, &n, &w->yield.pieces.items[k]))
                return false;
    }
    return w->error->status == VF_OK;
}

// A piece's transcription is in the journal too, as the one piece under a key of its own.
static vf_phrase transcription_key(const preparer *w, const named_row *n, const vf_piece *piece) {
    uint64_t model = vf_random(vf_hash(vf_path_name(w->p.recipe.whisper_model)),
                               w->has_language ? vf_hash(w->p.recipe.language) : 0);
    vf_phrase key;
    snprintf(key.text, sizeof key.text, "%016" PRIx64,
             vf_random(vf_random(vf_hash(n->key), vf_hash(piece->id)), model));
    return key;
}

typedef struct {
    int64_t done, total;
    bool is_counting;
    int count;
    char *paths[TRANSCRIBED_AT_ONCE];
    vf_phrase keys[TRANSCRIBED_AT_ONCE];
    vf_yield found;
} queue;

static bool transcribe_queued(preparer *w, queue *q) {
    char *texts[TRANSCRIBED_AT_ONCE] = {0};
    bool ok = !q->count || (w->p.watch(w->p.context, true, q->done, q->total, w->error) &&
                            vf_transcribe(w->transcriber, (const char *const *)q->paths, q->count,
                                          texts, w->error));
    for (int i = 0; i < q->count; i++) {
        vf_yield yield = {0};
        ok = ok &&
             vf_yield_add(&yield, q->keys[i].text, (vf_piece){"", "", texts[i], ""}, w->error) &&
             vf_journal_add(&w->copy.journal, q->keys[i].text, &yield, w->error);
        vf_yield_free(&yield);
        vf_free(texts[i]);
        vf_free(q->paths[i]);
    }
    q->done += q->count;
    q->count = 0;
    return ok;
}

static bool enqueue(preparer *w, void *context, const named_row *n, const vf_piece *piece) {
    queue *q = context;
    vf_phrase key = transcription_key(w, n, piece);
    if (*n->row.text || vf_journal_find(&w->copy.journal, key.text, &q->found, w->error))
        return true;
    q->total += q->is_counting;
    if (q->is_counting)
        return true;
    q->keys[q->count] = key;
    q->paths[q->count] = vf_format(w->error, "%s/%s.wav", w->copy.audio, piece->id);
    return q->paths[q->count] && (++q->count < TRANSCRIBED_AT_ONCE || transcribe_queued(w, q));
}

static bool transcribe(preparer *w) {
    queue q = {.is_counting = true};
    bool ok = visit_pieces(w, enqueue, &q);
    q.is_counting = false;
    ok = ok && visit_pieces(w, enqueue, &q) && transcribe_queued(w, &q);
    while (q.count)
        vf_free(q.paths[--q.count]);
    vf_yield_free(&q.found);
    return ok && (!q.total || w->p.watch(w->p.context, true, q.total, q.total, w->error));
}

typedef struct {
    vf_buffer first_speaker;
    vf_yield transcription;
    int split, moved, saturated, transcribed;
} totals;

static bool note_piece(preparer *w, void *context, const named_row *n, const vf_piece *piece) {
    (void)n;
    totals *t = context;
    if (!t->first_speaker.items && !vf_buffer_set(&t->first_speaker, piece->speaker, w->error))
        return false;
    w->lists.has_speakers |= strcmp(piece->speaker, t->first_speaker.items) != 0;
    if (piece == w->yield.pieces.items) {
        vf_note_mixing(&w->dataset.findings, w->yield.mixing);
        t->split += w->yield.pieces.count > 1;
        t->moved += w->yield.is_moved;
        t->saturated += w->yield.saturated > 0;
    }
    return true;
}

static bool list_piece(preparer *w, void *context, const named_row *n, const vf_piece *piece) {
    totals *t = context;
    vf_piece listed = *piece;
    if (w->transcriber && !*n->row.text &&
        vf_journal_find(&w->copy.journal, transcription_key(w, n, piece).text, &t->transcription,
                        w->error) &&
        t->transcription.pieces.count) {
        listed.text = t->transcription.pieces.items->text;
        listed.doubt = *listed.text ? listed.doubt : "Whisper heard no words in it";
        t->transcribed++;
    }
    return vf_lists_add_piece(&w->lists, n->row.path, &listed, w->error);
}

static bool list_skips(preparer *w) {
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
        ok = vf_spool_get(&w->early_skips, w->skips.items[i], &line, sizeof line, strings, 2,
                          &w->row_room, w->error) &&
             vf_lists_add_skip(&w->lists, (vf_origin){strings[0], line}, strings[1], w->error);
    }
    return ok;
}

static void sum_up(const preparer *w, const totals *t) {
    const vf_log *log = w->p.log;
    const vf_lists *l = &w->lists;
    vf_dataset_sum_up(&w->dataset, log);
    const struct {
        int count;
        const char *about;
    } counts[] = {{t->split, "clips split into pieces"},
                  {t->moved, "slices that ended within a word: carried on to a pause"},
                  {t->saturated, "clips with samples over full scale: saturated; see --normalize"},
                  {t->transcribed, "pieces transcribed by Whisper: read them before training"}};
    for (int i = 0; i < VF_COUNT(counts); i++)
        if (counts[i].count)
            vf_say(log, "%8d %s", counts[i].count, counts[i].about);
    vf_say(log, "wrote %" PRId64 " clip%s to %s: %s at %" PRId64 " Hz.", l->pieces,
           l->pieces == 1 ? "" : "s", w->p.out, vf_length_text(l->seconds).text, w->p.recipe.rate);
    if (l->doubts)
        vf_say(log, "%" PRId64 " of them begin at a cut that is unsure: see %s/doubts.tsv.",
               l->doubts, w->p.out);
    if (w->skips.count)
        vf_say(log, "%s/skipped.tsv lists what was skipped.", w->p.out);
}

static bool write_lists(preparer *w) {
    totals t = {0};
    bool ok = vf_lists_open(&w->lists, &w->copy, w->error) && list_skips(w) &&
              visit_pieces(w, note_piece, &t) && visit_pieces(w, list_piece, &t);
    for (int i = 0; i < w->dataset.clips.count; i++)
        vf_free(w->sources[i].fault);
    vf_free(w->sources);
    w->sources = NULL;
    vf_dataset_drop_broken(&w->dataset);
    ok = ok && vf_dataset_has_clips(&w->dataset, w->error) && vf_lists_commit(&w->lists, w->error);
    if (ok)
        sum_up(w, &t);
    vf_free(t.first_speaker.items);
    vf_yield_free(&t.transcription);
    return ok;
}

static bool read_sources(preparer *w) {
    const vf_recipe *recipe = &w->p.recipe;
    vf_dataset *d = &w->dataset;
    *d = (vf_dataset){{.rate = (int)recipe->rate,
                       .keeps_textless = recipe->keeps_textless || recipe->whisper_model,
                       .will_be_cut = true,
                       .threads = w->p.threads},
                      {.on_skip = keep_skip, .context = w}};
    if (recipe->whisper_model)
        w->transcriber =
            vf_transcriber_open((vf_transcriber_settings){recipe->whisper_model,
                                                          w->has_language ? recipe->language : NULL,
                                                          w->copy.own, w->p.threads},
                                w->error);
    return w->error->status == VF_OK && vf_dataset_list(d, w->p.data, w->p.hints, w->error) &&
           vf_dataset_introduce(d, w->p.log, w->error) && vf_dataset_measure(d, NULL, w->error) &&
           vf_dataset_has_clips(d, w->error) && name_sources(w);
}

static void close_preparer(preparer *w) {
    for (int i = 0; w->sources && i < w->dataset.clips.count; i++)
        vf_free(w->sources[i].fault);
    vf_transcriber_close(w->transcriber);
    vf_lists_close(&w->lists);
    vf_copy_close(&w->copy);
    vf_dataset_free(&w->dataset);
    vf_spool_free(&w->names);
    vf_spool_free(&w->early_skips);
    vf_yield_free(&w->yield);
    void *parts[] = {w->sources, w->skips.items, w->row_room.items, w->name_room.items};
    for (int i = 0; i < VF_COUNT(parts); i++)
        vf_free(parts[i]);
}

bool vf_prepare_dataset(vf_preparation p, vf_error *error) {
    static char english[] = "en";
    preparer w = {p, error, p.recipe.language != NULL, .teller = {p.log},
                  .lock = PTHREAD_MUTEX_INITIALIZER};
    vf_recipe *recipe = &w.p.recipe;
    recipe->rate = recipe->rate ? recipe->rate : USUAL_RATE;
    recipe->most_seconds = recipe->most_seconds ? recipe->most_seconds : USUAL_SECONDS;
    recipe->language = recipe->language ? recipe->language : english;
    bool ok =
        vf_copy_inspect(&w.copy, &w.p, error) && read_sources(&w) &&
        vf_copy_begin(&w.copy, error) && find_what_is_done(&w) &&
        vf_work_through((vf_chore){w.dataset.clips.count, p.threads, convert, watch, &w}, error) &&
        (!w.transcriber || transcribe(&w)) && write_lists(&w);
    close_preparer(&w);
    return ok;
}
