// The stages: list and name the sources; convert those that the journal lacks, on all threads;
// transcribe the pieces without text; write the lists.
#include "prepare/prepare.h"

#include "base/random.h"
#include "base/strings.h"
#include "os/parallel_for.h"
#include "prepare/budget.h"
#include "prepare/convert.h"
#include "prepare/names.h"
#include "prepare/preparer.h"
#include "runtime/budget.h"
#include "text/espeak.h"

// LJ Speech's rate, and a length that every model takes.
enum { DEFAULT_RATE = 22050, DEFAULT_SECONDS = 11 };

// No folder is made before the dataset has been read, so its skips must wait.
static bool keep_skip(void *context, vf_origin origin, const char *reason, vf_error *error) {
    vf_preparer *w = context;
    vf_record_id id = vf_record_log_add(&w->skip_texts, &origin.line, sizeof origin.line,
                                        (const char *[]){origin.file, reason}, 2, error);
    return id && VF_PUSH(w->skips, error, id) &&
           vf_log_skip(&w->skip_logger, origin, reason, error);
}

static bool get_source(const vf_preparer *w, int index, vf_named_row *n, vf_buffer *row_scratch,
                       vf_buffer *name_scratch, vf_error *error) {
    const char *strings[2] = {0};
    bool ok = vf_dataset_row(&w->dataset, index, &n->row, row_scratch, error) &&
              vf_record_log_get(&w->names, w->sources[index].name, &(char){0}, 0, strings, 2,
                                name_scratch, error);
    n->key = strings[0];
    n->id = strings[1];
    return ok;
}

// Whatever decides a source's pieces, besides the recipe that the whole copy shares.
static vf_phrase key_of(const vf_preparer *w, const vf_row *row, const char *id, bool is_long) {
    const vf_prepare_recipe *recipe = &w->p.recipe;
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

static bool name_sources(vf_preparer *w) {
    const vf_dataset *d = &w->dataset;
    bool needs_aligning = false, is_resumed = vf_path_kind_of(w->copy.audio) == VF_PATH_FOLDER;
    vf_used_ids used = {.is_anothers = vf_id_is_anothers, .context = &w->edits};
    w->sources = vf_alloc(d->clips.count, sizeof *w->sources, w->error);
    w->source_count = w->sources ? d->clips.count : 0;
    for (int i = 0; w->error->status == VF_OK && i < d->clips.count; i++) {
        vf_row row;
        vf_id id;
        if (!vf_dataset_row(d, i, &row, &w->row_scratch, w->error) ||
            !vf_name_source(&used, &row, &id, w->error))
            break;
        if (is_resumed && is_inside(w->copy.audio, row.path, w->error))
            vf_error_set(w->error, VF_BAD_INPUT,
                         "%s is both in the dataset and in --out. Give a new folder.", row.path);
        if (*row.subtitles)
            vf_skip_late_cues(&row, d->clips.items[i].seconds, vf_encoding_of(&w->p.hints),
                              &w->dataset.findings, w->error);
        bool is_long = d->clips.items[i].seconds >
                       fmin(w->p.recipe.max_seconds, VF_MAX_TRANSCRIBED_SECONDS) - 1;
        needs_aligning |=
            d->clips.items[i].seconds > w->p.recipe.max_seconds && *row.text && !*row.subtitles;
        vf_phrase key = key_of(w, &row, id.text, is_long);
        w->sources[i].name =
            vf_record_log_add(&w->names, "", 0, (const char *[]){key.text, id.text}, 2, w->error);
    }
    vf_disk_map_free(&used.taken);
    if (needs_aligning && !w->has_language)
        vf_logf(w->p.log, "aligning long clips with their text as English; for another language, "
                          "give --language.");
    bool checks_language = needs_aligning || (w->has_language && !w->transcriber);
    return w->error->status == VF_OK &&
           (!checks_language || vf_espeak_check(w->p.recipe.language, w->error));
}

static bool has_pieces_of(vf_preparer *w, const vf_named_row *n) {
    if (!vf_journal_find(&w->copy.journal, n->key, &w->result, w->error))
        return false;
    for (int i = 0; i < w->result.pieces.count; i++) {
        const vf_prepared_piece *piece = &w->result.pieces.items[i];
        if (!vf_is_left_out(&w->p.recipe, piece->doubt) &&
            !vf_piece_is_in_place(&w->edits, piece) &&
            !vf_transcription_of(w, n, piece).is_left_out)
            return false;
    }
    return true;
}

static bool find_what_is_done(vf_preparer *w) {
    int done = 0;
    vf_named_row n;
    for (int i = 0; i < w->dataset.clips.count &&
                    get_source(w, i, &n, &w->row_scratch, &w->name_scratch, w->error);
         i++) {
        w->sources[i].is_done = has_pieces_of(w, &n);
        done += w->sources[i].is_done;
    }
    if (done)
        vf_logf(w->p.log, "going on: %d of %d were done before.", done, w->dataset.clips.count);
    return w->error->status == VF_OK;
}

static bool place_piece(void *context, vf_file *draft, vf_prepared_piece *piece, vf_error *error) {
    vf_preparer *w = context;
    vf_mutex_lock(&w->lock);
    w->edits.error = error; // this thread's own
    bool ok = vf_place_piece(&w->edits, draft, piece);
    w->edits.error = w->error;
    vf_mutex_unlock(&w->lock);
    return ok;
}

static void convert_source(vf_preparer *w, int index, const vf_named_row *n, vf_error *error) {
    vf_source_state *s = &w->sources[index];
    vf_source_result result = {0};
    vf_error fault = {0};
    const vf_conversion conversion = {&w->p.recipe,  vf_encoding_of(&w->p.hints),
                                      w->copy.audio, &n->row,
                                      n->id,         n->key,
                                      place_piece,   w};
    if (vf_convert(conversion, &result, &fault)) {
        w->denoised += result.was_noisy;
        vf_mutex_lock(&w->lock);
        s->is_done = vf_journal_add(&w->copy.journal, n->key, &result, error);
        vf_mutex_unlock(&w->lock);
    } else if (vf_dataset_blame(&w->dataset, index, &fault, error)) {
        s->fault = vf_format(error, "%s", fault.message);
    }
    vf_source_result_free(&result);
}

static bool convert(void *context, int64_t item, vf_error *error) {
    vf_preparer *w = context;
    vf_buffer row_scratch = {0}, name_scratch = {0};
    vf_named_row n;
    if (!w->sources[item].is_done &&
        get_source(w, (int)item, &n, &row_scratch, &name_scratch, error))
        convert_source(w, (int)item, &n, error);
    vf_free(row_scratch.items);
    vf_free(name_scratch.items);
    return error->status == VF_OK;
}

static bool report_progress(void *context, int64_t done, vf_error *error) {
    const vf_preparer *w = context;
    return w->p.on_progress(w->p.context, false, done, w->dataset.clips.count, error);
}

bool vf_visit_pieces(vf_preparer *w, vf_piece_visitor *visit, void *context) {
    vf_named_row n;
    for (int i = 0; i < w->dataset.clips.count && w->error->status == VF_OK; i++) {
        if (!w->sources[i].is_done ||
            !get_source(w, i, &n, &w->row_scratch, &w->name_scratch, w->error) ||
            !vf_journal_find(&w->copy.journal, n.key, &w->result, w->error))
            continue;
        for (int k = 0; k < w->result.pieces.count; k++)
            if (!visit(w, context, &n, &w->result.pieces.items[k]))
                return false;
    }
    return w->error->status == VF_OK;
}

static bool read_sources(vf_preparer *w) {
    const vf_prepare_recipe *recipe = &w->p.recipe;
    vf_dataset *d = &w->dataset;
    *d = (vf_dataset){{.rate = (int)recipe->rate,
                       .keeps_textless = recipe->keeps_textless || recipe->whisper_model,
                       .will_be_cut = true,
                       .takes_languages = true,
                       .speaker = recipe->speaker,
                       .threads = w->p.threads},
                      {.on_skip = keep_skip, .context = w}};
    if (recipe->whisper_model)
        w->transcriber =
            vf_transcriber_open((vf_transcriber_settings){recipe->whisper_model,
                                                          w->has_language ? recipe->language : NULL,
                                                          w->copy.own, w->p.threads},
                                w->error);
    bool ok = w->error->status == VF_OK;
    ok = ok && vf_dataset_list(d, w->p.data, w->p.hints, w->error);
    ok = ok && vf_dataset_introduce(d, w->p.log, w->error);
    ok = ok && vf_fit_reading(w) && vf_dataset_measure(d, NULL, w->error);
    ok = ok && vf_dataset_has_clips(d, w->error);
    return ok && vf_fit_conversion(w) && name_sources(w);
}

// A copy remembers its language, unless Whisper is being asked for it.
static bool settle_language(vf_preparer *w) {
    const char *named = w->p.detected_language ? w->p.recipe.language : vf_named_language(&w->copy);
    w->has_language = named != NULL;
    w->p.recipe.language = vf_buffer_set(&w->language, named ? named : "en", w->error);
    return w->p.recipe.language != NULL;
}

// Until the budget is accepted, a limit on the heap keeps to it.
static bool plan(vf_preparer *w) {
    vf_heap_limit outer = vf_heap_limit_now();
    if (w->p.memory > 0)
        vf_limit_heap_to(w->p.memory, 0, "--memory");
    bool ok = vf_copy_inspect(&w->copy, &w->p, w->error) && settle_language(w) &&
              vf_note_language_beside(&w->copy, w->p.data, w->error) &&
              vf_edits_read(&w->edits, &w->copy, w->error) && read_sources(w);
    vf_heap_set_limit(outer);
    return ok;
}

static void close_preparer(vf_preparer *w) {
    for (int i = 0; i < w->source_count; i++)
        vf_free(w->sources[i].fault);
    vf_transcriber_close(w->transcriber);
    vf_lists_close(&w->lists);
    vf_edits_free(&w->edits);
    vf_copy_close(&w->copy);
    vf_dataset_free(&w->dataset);
    vf_record_log_free(&w->names);
    vf_record_log_free(&w->skip_texts);
    vf_source_result_free(&w->result);
    vf_source_result_free(&w->note);
    VF_FREE_ALL(w->sources, w->skips.items, w->row_scratch.items, w->name_scratch.items,
                w->language.items);
}

bool vf_prepare_dataset(vf_preparation p, vf_error *error) {
    vf_preparer w = {p, error, .skip_logger = {p.log}};
    vf_prepare_recipe *recipe = &w.p.recipe;
    recipe->rate = recipe->rate ? recipe->rate : DEFAULT_RATE;
    recipe->max_seconds = recipe->max_seconds ? recipe->max_seconds : DEFAULT_SECONDS;
    bool ok = plan(&w);
    ok = ok && vf_copy_begin(&w.copy, error) && vf_edits_check_form(&w.edits);
    ok = ok && find_what_is_done(&w);
    vf_item_loop conversion = {w.dataset.clips.count, w.converting_threads, convert,
                               report_progress, &w};
    ok = ok && vf_parallel_for(conversion, error);
    vf_heap_trim(); // Whisper gets what converting has held
    if (ok && w.transcriber)
        ok = p.detected_language ? vf_detect_language(&w) : vf_transcribe_pieces(&w);
    ok = ok && (p.detected_language || vf_write_lists(&w));
    close_preparer(&w);
    return ok;
}
