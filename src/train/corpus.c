#include "train/corpus.h"

#include "data/mels/match.h"
#include "data/overlap.h"
#include "data/pace.h"
#include "models/registry.h"

// The share of the clips set aside for validation, and caps on the time that it takes.
enum { CLIPS_FOR_ONE_VALIDATED = 50, MAX_SET_ASIDE = 32, MAX_OF_A_SPLIT = 200 };

// Where that share is fewer than so many clips, short ones are set aside instead. They aim at a
// tenth of the speech. Two are so much better than one that they may take more.
enum { SEVERAL = 4 };
#define SHARE_AIMED_AT 0.1
#define MAX_SHARE_OF_SEVERAL (1.0 / 9)
#define MAX_SHARE_OF_TWO (1.0 / 6)

static const char *const index_names[] = {"clips.index", "validation.index"};

vf_dataset_options vf_dataset_options_of(const vf_session *s) {
    const vf_model *model = s->model;
    return (vf_dataset_options){.rate = model->features.rate,
                                .segment_seconds = model->example_seconds,
                                .needs_no_text = vf_is_vocoder(model->type),
                                .takes_languages = model->draws_by_language,
                                .cuts_long_texts = true,
                                .threads = 1,
                                .takes_any_mels = vf_allows(s->options->allowed, VF_RISK_MISFITS),
                                .stored_mels = model->takes_stored_mels ? model->features
                                                                        : (vf_mel_settings){0}};
}

static int count_role(const vf_dataset *d, vf_clip_role role) {
    int count = 0;
    for (int i = 0; i < d->clips.count; i++)
        count += d->clips.items[i].role == role;
    return count;
}

double vf_training_seconds(const vf_corpus *c) {
    double seconds = 0;
    for (int clip = 0; clip < c->training_clips; clip++)
        seconds += c->dataset.clips.items[clip].seconds;
    return seconds;
}

// Moves a training clip to their end, and out of them.
static void set_aside(vf_corpus *c, int64_t clip) {
    vf_clip *clips = c->dataset.clips.items, moved = clips[clip];
    clips[clip] = clips[--c->training_clips];
    clips[c->training_clips] = moved;
}

// The choice depends only on how many training clips there are.
static void set_aside_at_random(vf_corpus *c, int count) {
    for (int i = 0; i < count && c->training_clips > 0; i++)
        set_aside(c, vf_random_below(vf_hash("validation"), (uint64_t)i, c->training_clips));
}

int vf_clips_nearest(const vf_dataset *d, vf_clip_range clips, double seconds, int max_count,
                     int *found) {
    const vf_clip *all = d->clips.items;
    int count = 0;
    for (int clip = clips.first; clip < clips.end; clip++) {
        if (all[clip].state == VF_CLIP_BROKEN)
            continue;
        int place = count;
        double distance = fabs(all[clip].seconds - seconds);
        for (; place > 0 && distance < fabs(all[found[place - 1]].seconds - seconds); place--)
            found[place] = found[place - 1];
        found[place] = clip;
        count = (int)vf_min(count + 1, max_count);
    }
    return count;
}

static int falling(const void *first, const void *second) {
    return *(const int *)second - *(const int *)first;
}

// Those whose lengths best share out the aim, in falling order. Returns their part of the speech.
static double find_short_clips(const vf_corpus *c, int count, int found[SEVERAL + 1]) {
    double all = vf_training_seconds(c), theirs = 0;
    double aim = fmin(SHARE_AIMED_AT * all / count, VF_IDEAL_SAMPLE_SECONDS);
    vf_clips_nearest(&c->dataset, (vf_clip_range){0, c->training_clips}, aim, count, found);
    qsort(found, (size_t)count, sizeof *found, falling);
    for (int i = 0; i < count; i++)
        theirs += c->dataset.clips.items[found[i]].seconds;
    return theirs / all;
}

// As many as the speech can spare, but never so many that they would shrink a full batch.
static int count_short_clips(const vf_corpus *c, int usual, int batch_size) {
    int clips = c->training_clips, found[SEVERAL + 1] = {0};
    int spare = clips - usual >= batch_size ? clips - batch_size : clips / 2;
    for (int count = (int)vf_min(SEVERAL, spare); count > usual; count--)
        if (find_short_clips(c, count, found) <=
            (count == 2 ? MAX_SHARE_OF_TWO : MAX_SHARE_OF_SEVERAL))
            return count;
    return 0;
}

static void set_aside_for_validation(vf_corpus *c, const vf_session *s) {
    int usual = (int)vf_clamp(c->training_clips / CLIPS_FOR_ONE_VALIDATED, 1, MAX_SET_ASIDE);
    if (!s->resumes)
        c->short_clips_aside = count_short_clips(c, usual, s->model->batch_size);
    int count = (int)vf_min(c->short_clips_aside, vf_min(SEVERAL, c->training_clips / 2));
    if (count <= usual) {
        set_aside_at_random(c, usual);
        return;
    }
    int found[SEVERAL + 1] = {0};
    find_short_clips(c, count, found);
    for (int i = 0; i < count; i++)
        set_aside(c, found[i]);
}

// Moves the clips of a role, from `first` on, before the others, keeping their own order.
static int bring_forward(vf_dataset *d, int first, vf_clip_role role) {
    for (int i = first; i < d->clips.count; i++) {
        vf_clip moved = d->clips.items[i];
        if (moved.role == role) {
            d->clips.items[i] = d->clips.items[first];
            d->clips.items[first++] = moved;
        }
    }
    return first;
}

static void choose_validation(vf_corpus *c, const vf_session *s, int own, const vf_log *log) {
    int clips = c->training_clips;
    if (own) {
        c->validation = (vf_clip_range){clips, clips + (int)vf_min(own, MAX_OF_A_SPLIT)};
        vf_logf(log, "validating on %d of the dataset's validation clips.",
                c->validation.end - clips);
    } else if (clips == 1) {
        vf_logf(log, "validating on the training clip, since there is no other.");
        c->validation = (vf_clip_range){0, 1};
    } else {
        set_aside_for_validation(c, s);
        c->validation = (vf_clip_range){c->training_clips, clips};
        vf_logf(log, "setting %d aside for validation.", clips - c->training_clips);
    }
}

// Moves the training clips that share the language of clip `first` up to it. Returns where they
// end.
static int gather_language(vf_corpus *c, int first, vf_error *error) {
    vf_clip *clips = c->dataset.clips.items;
    vf_sample_info wanted, info;
    int end = first + 1;
    vf_dataset_info(&c->dataset, first, &wanted, error);
    for (int i = end; i < c->training_clips && vf_dataset_info(&c->dataset, i, &info, error); i++)
        if (info.language == wanted.language) {
            vf_clip moved = clips[i];
            clips[i] = clips[end];
            clips[end++] = moved;
        }
    return end;
}

static bool group_by_language(vf_corpus *c, const vf_log *log, vf_error *error) {
    for (int first = 0, end = 0; first < c->training_clips && error->status == VF_OK; first = end) {
        end = gather_language(c, first, error);
        VF_PUSH(c->languages, error, (vf_clip_range){first, end});
    }
    if (c->languages.count > 1)
        vf_logf(log, "drawing clips equally from %d languages.", c->languages.count);
    return error->status == VF_OK;
}

// Keeps the frames of `top` in falling order, and its symbols too.
static void rank(vf_lengths *top, int count, vf_lengths lengths) {
    for (int i = 0; i < count && (lengths.frames > top[count - 1].frames ||
                                  lengths.symbols > top[count - 1].symbols);
         i++) {
        vf_lengths higher = vf_lengths_max(top[i], lengths);
        lengths = (vf_lengths){vf_min(top[i].frames, lengths.frames),
                               vf_min(top[i].symbols, lengths.symbols)};
        top[i] = higher;
    }
}

static bool find_largest(vf_largest_clips *largest, const vf_dataset *d, vf_clip_range clips,
                         vf_lengths *top, int top_count, vf_error *error) {
    for (int clip = clips.first; clip < clips.end; clip++) {
        vf_sample_info info;
        if (!vf_dataset_info(d, clip, &info, error))
            return false;
        if (info.lengths.frames > largest->lengths.frames)
            largest->max_frames_clip = clip;
        if (info.lengths.symbols > largest->lengths.symbols)
            largest->max_symbols_clip = clip;
        largest->lengths = vf_lengths_max(largest->lengths, info.lengths);
        rank(top, top_count, info.lengths);
    }
    return true;
}

bool vf_find_largest_clips(vf_largest_clips *largest, const vf_dataset *dataset,
                           vf_clip_range clips, vf_error *error) {
    return find_largest(largest, dataset, clips, NULL, 0, error);
}

vf_lengths vf_padded_lengths(const vf_corpus *c, vf_lengths lengths) {
    if (!c->cut_frames || lengths.frames <= c->cut_frames)
        return lengths;
    return (vf_lengths){c->cut_frames,
                        vf_ceil_div(lengths.symbols * c->cut_frames, lengths.frames)};
}

// A dataset that is nothing but a validation or test split was meant for training.
static bool hold_out_splits(vf_corpus *c, const vf_log *log, vf_error *error) {
    vf_dataset *d = &c->dataset;
    if (!count_role(d, VF_TRAINING))
        for (int i = 0; i < d->clips.count; i++)
            d->clips.items[i].role = VF_TRAINING;
    int in_splits = d->clips.count - count_role(d, VF_TRAINING), shared = 0;
    if (in_splits)
        vf_logf(log, "not training on the %d clips of the dataset's validation and test splits.",
                in_splits);
    if (!vf_hold_out_shared_clips(d, &c->other, &shared, error))
        return false;
    if (!count_role(d, VF_TRAINING))
        return VF_FAIL(error, VF_BAD_INPUT,
                       "every clip of %s is also %s%s, so none is left to train on. Validate on "
                       "other clips; without --validation and splits, a few are set aside.",
                       d->path, c->other.path ? "in " : "in its validation or test split",
                       c->other.path ? c->other.path : "");
    if (shared)
        vf_logf(log, "not training on %s that validation or testing has too.",
                vf_counted(shared, 0, "clip~").text);
    return true;
}

static bool take_validation_digest(vf_corpus *c, vf_error *error) {
    const vf_dataset *d = vf_validation_data(c);
    vf_fingerprint clips;
    if (!vf_fingerprint_of(d, c->validation, &clips, error))
        return false;
    c->validation_digest =
        clips.digest ? (uint32_t)vf_random(clips.digest, d->mels_fingerprint) | 1 : 0;
    return true;
}

bool vf_corpus_divide(vf_corpus *c, const vf_session *s, const vf_log *log) {
    vf_dataset *d = &c->dataset;
    if (!hold_out_splits(c, log, s->error))
        return false;
    c->training_clips = bring_forward(d, 0, VF_TRAINING);
    int own = bring_forward(d, c->training_clips, VF_VALIDATION) - c->training_clips;
    c->validation = (vf_clip_range){0, c->other.clips.count};
    if (!s->options->validation)
        choose_validation(c, s, own, log);
    c->batch_size = (int)vf_min(s->model->batch_size, c->training_clips);
    if (c->batch_size < s->model->batch_size)
        vf_logf(log,
                "shrinking the batch from %d to %d, since there are no more clips to train on.",
                s->model->batch_size, c->batch_size);
    if (c->batch_size < s->comm.rank_info.ranks)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "a batch of %d cannot be shared by %d ranks, since each needs a clip. Start "
                       "fewer, or give a larger --batch-size.",
                       c->batch_size, s->comm.rank_info.ranks);
    if (!take_validation_digest(c, s->error) ||
        (s->model->draws_by_language && !group_by_language(c, log, s->error)))
        return false;
    if (!vf_is_rank_zero(&s->comm))
        c->validation = (vf_clip_range){0};
    c->heaviest = vf_alloc(c->batch_size, sizeof *c->heaviest, s->error);
    return c->heaviest &&
           (!s->type->text ||
            (find_largest(&c->largest_training, d, (vf_clip_range){0, c->training_clips},
                          c->heaviest, c->batch_size, s->error) &&
             find_largest(&c->largest_validation, vf_validation_data(c), c->validation, NULL, 0,
                          s->error)));
}

static bool list(vf_corpus *c, vf_dataset *d, const vf_session *s, const char *path,
                 vf_layout_hints hints) {
    *d = (vf_dataset){vf_dataset_options_of(s),
                      {.on_skip = vf_log_skip, .context = &c->skip_logger, .summary = s->log}};
    d->options.speaker = s->options->speaker;
    return vf_dataset_list(d, path, hints, s->error) && vf_dataset_introduce(d, s->log, s->error);
}

bool vf_corpus_list(vf_corpus *c, const vf_session *s, const char *data) {
    const char *validation = s->options->validation;
    vf_layout_hints hints = s->options->hints;
    *c = (vf_corpus){.skip_logger = {s->log}, .short_clips_aside = c->short_clips_aside};
    if (!list(c, &c->dataset, s, data, hints))
        return false;
    if (!vf_dataset_has_speaker(&c->dataset, s->options->speaker, s->error))
        return false;
    if (!validation || strcmp(validation, "none") == 0)
        return true;
    // A list and a folder are seldom laid out alike.
    if (vf_path_kind_of(validation) != vf_path_kind_of(data))
        hints = (vf_layout_hints){.encoding = hints.encoding,
                                  .audio_folder = hints.audio_folder,
                                  .language = hints.language};
    hints.precedent = c->dataset.reading.precedent;
    return list(c, &c->other, s, validation, hints);
}

typedef struct {
    const voicefit_job *job;
    vf_stopwatch stopwatch;
} progress_context;

static bool report_progress(void *context, int64_t done, int64_t total, vf_error *error) {
    progress_context *w = context;
    return vf_report_progress(w->job, &w->stopwatch, VOICEFIT_CLIP, done, total) ||
           VF_FAIL(error, VF_FAILED, "stopped on request; nothing was written.");
}

// Also pairs the clips with the mels of --mels. Unless it `insists`, mels that training would
// refuse are skipped.
static bool measure(vf_dataset *d, const char *index, const vf_session *s, bool insists) {
    const vf_options *o = s->options;
    if (!o->mels && (o->mel_scale || o->mel_offset))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--mel-scale and --mel-offset convert stored mels. Name those with --mels.");
    if (!o->mels)
        return vf_dataset_measure(d, index, s->error);
    if (!s->model || !vf_is_vocoder(s->type))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--mels is for fine-tuning a vocoder. Name the model %s, or leave it out.",
                       vf_model_names(vf_is_vocoder).text);
    const vf_mel_settings *features = &s->model->features;
    const vf_mel_match_options pairing = {
        .folder = o->mels,
        .rules = {*features, llround(s->model->example_seconds * features->rate / features->hop),
                  o->mel_scale ? o->mel_scale : 1, o->mel_offset},
        .is_audit = !insists,
        .allows_misfits = vf_allows(o->allowed, VF_RISK_MISFITS),
        .log = s->log,
        .on_progress = report_progress,
        .context = &(progress_context){s->job}};
    vf_disk_map claims = {0};
    bool ok = vf_claim_mel_names(&claims, d, s->error) && vf_dataset_measure(d, index, s->error) &&
              vf_match_mels(d, &claims, &pairing, s->error);
    vf_disk_map_free(&claims);
    return ok;
}

bool vf_corpus_read_headers(vf_corpus *c, vf_session *s, const char *run, bool insists) {
    vf_dataset *datasets[] = {&c->dataset, &c->other};
    vf_indexer indexer;

    bool ok = vf_indexer_open(&indexer, s, &c->dataset);
    for (int i = 0; ok && i < VF_COUNT(index_names) && datasets[i]->path; i++) {
        char *index = run ? vf_format(s->error, "%s/%s", run, index_names[i]) : NULL;
        ok = vf_indexer_attach(&indexer, datasets[i]) && measure(datasets[i], index, s, insists);
        datasets[i]->options.write_info = NULL;
        datasets[i]->options.context = NULL;
        vf_free(index);
    }
    ok = ok && vf_indexer_finish(&indexer, insists);
    c->text_counts = indexer.counts;
    c->text_survey = indexer.survey;
    c->lasting_text_bytes = indexer.lasting_bytes;
    c->passing_text_bytes = indexer.passing_bytes;
    vf_indexer_close(&indexer);
    return ok;
}

bool vf_corpus_measure(vf_corpus *c, vf_session *s, const char *run) {
    const vf_dataset *datasets[] = {&c->dataset, &c->other};
    bool ok = vf_corpus_read_headers(c, s, run, true);
    for (int i = 0; ok && i < VF_COUNT(index_names) && datasets[i]->path; i++) {
        ok = vf_dataset_has_clips(datasets[i], s->error);
        if (ok)
            vf_dataset_sum_up(datasets[i], s->log);
    }
    if (ok)
        vf_warn_of_odd_pace(&c->dataset, s->log);
    const char *top_key = vf_key_for(s->type->config, VF_KEY_MEL_TOP);
    if (ok && top_key && s->model->features.high_hz > c->dataset.highest_rate / 2.0 &&
        c->dataset.highest_rate < s->model->features.rate)
        vf_logf(
            s->log,
            "no recording reaches above %d Hz, so the voice will not either. --set %s=%d spends "
            "all of the mel's bands below that, for a vocoder that does the same.",
            c->dataset.highest_rate / 2, top_key, c->dataset.highest_rate / 2);
    const vf_dataset *d = &c->dataset;
    return ok && vf_sample_texts_read(&c->sample_texts, s) &&
           vf_fingerprint_of(d, (vf_clip_range){0, d->clips.count}, &c->fingerprint, s->error) &&
           vf_corpus_divide(c, s, s->log);
}

bool vf_corpus_save_index(const vf_corpus *c, const char *run, vf_error *error) {
    const vf_dataset *datasets[] = {&c->dataset, &c->other};
    for (int i = 0; i < VF_COUNT(index_names) && error->status == VF_OK; i++) {
        char *index = vf_format(error, "%s/%s", run, index_names[i]);
        if (index)
            vf_headers_save(&datasets[i]->headers, index, error);
        vf_free(index);
    }
    return error->status == VF_OK;
}

void vf_corpus_close(vf_corpus *c) {
    vf_dataset_free(&c->dataset);
    vf_dataset_free(&c->other);
    vf_sample_texts_free(&c->sample_texts);
    vf_free(c->heaviest);
    vf_free(c->languages.items);
}
