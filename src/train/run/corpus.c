#include "train/run/corpus.h"

#include "base/random.h"
#include "data/overlap.h"
#include "train/run/codes.h"
#include "train/run/tuning.h"

#include <string.h>

// The share of the clips set aside for validation, and caps on the time that it takes.
enum { CLIPS_FOR_ONE_VALIDATED = 50, MOST_SET_ASIDE = 32, MOST_OF_A_SPLIT = 200 };

static const char *const index_names[] = {"clips.index", "validation.index"};

vf_demands vf_demands_of(const vf_session *s) {
    const vf_model *model = s->model;
    return (vf_demands){.rate = model->features.rate,
                        .segment_seconds = model->example_seconds,
                        .needs_no_text = model->kind->build_vocoder != NULL,
                        .cuts_long_texts = true,
                        .threads = 1,
                        .takes_any_mels = vf_allows(s->job->options.allowed, VF_RISK_MISFITS),
                        .stored_mels =
                            model->takes_stored_mels ? model->features : (vf_mel_settings){0}};
}

static int count_role(const vf_dataset *d, vf_clip_role role) {
    int count = 0;
    for (int i = 0; i < d->clips.count; i++)
        count += d->clips.items[i].role == role;
    return count;
}

// Moves `count` of the training clips to their end. The choice depends only on how many there are.
static void set_aside(vf_corpus *c, int count) {
    vf_clip *clips = c->dataset.clips.items;
    for (int i = 0; i < count && c->training_clips > 0; i++) {
        int last = --c->training_clips;
        int64_t chosen = vf_random_below(vf_hash("validation"), (uint64_t)i, last + 1);
        vf_clip moved = clips[chosen];
        clips[chosen] = clips[last];
        clips[last] = moved;
    }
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

static void choose_validation(vf_corpus *c, int own, const vf_log *log) {
    int clips = c->training_clips;
    if (own) {
        c->validation = (vf_clip_range){clips, clips + (int)vf_min(own, MOST_OF_A_SPLIT)};
        vf_say(log, "validating on %d of the dataset's validation clips.",
               c->validation.end - clips);
    } else if (clips == 1) {
        vf_say(log, "validating on the training clip, since there is no other.");
        c->validation = (vf_clip_range){0, 1};
    } else {
        int count = (int)vf_clamp(clips / CLIPS_FOR_ONE_VALIDATED, 1, MOST_SET_ASIDE);
        set_aside(c, count);
        c->validation = (vf_clip_range){c->training_clips, clips};
        vf_say(log, "setting %d aside for validation.", count);
    }
}

// Keeps the frames of `top` in falling order, and its symbols too.
static void rank(vf_extent *top, int count, vf_extent extent) {
    for (int i = 0; i < count && (extent.frames > top[count - 1].frames ||
                                  extent.symbols > top[count - 1].symbols);
         i++) {
        vf_extent higher = vf_extent_hull(top[i], extent);
        extent = (vf_extent){vf_min(top[i].frames, extent.frames),
                             vf_min(top[i].symbols, extent.symbols)};
        top[i] = higher;
    }
}

static bool weigh(vf_load *load, const vf_dataset *d, vf_clip_range clips, vf_extent *top,
                  int top_count, vf_error *error) {
    for (int clip = clips.first; clip < clips.end; clip++) {
        vf_script script;
        if (!vf_dataset_script(d, clip, &script, error))
            return false;
        if (script.extent.frames > load->largest.frames)
            load->most_frames_clip = clip;
        if (script.extent.symbols > load->largest.symbols)
            load->most_symbols_clip = clip;
        load->largest = vf_extent_hull(load->largest, script.extent);
        rank(top, top_count, script.extent);
    }
    return true;
}

vf_extent vf_extent_as_cut(const vf_corpus *c, vf_extent extent) {
    if (!c->cut_frames || extent.frames <= c->cut_frames)
        return extent;
    return (vf_extent){c->cut_frames, vf_ceil_div(extent.symbols * c->cut_frames, extent.frames)};
}

// A dataset that is nothing but a validation or test split was meant for training.
static bool hold_out_splits(vf_corpus *c, const vf_log *log, vf_error *error) {
    vf_dataset *d = &c->dataset;
    if (!count_role(d, VF_TRAINING))
        for (int i = 0; i < d->clips.count; i++)
            d->clips.items[i].role = VF_TRAINING;
    int in_splits = d->clips.count - count_role(d, VF_TRAINING), shared = 0;
    if (in_splits)
        vf_say(log, "not training on the %d clips of the dataset's validation and test splits.",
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
        vf_say(log, "not training on %s that validation or testing has too.",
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
    if (!s->job->options.validation)
        choose_validation(c, own, log);
    c->batch_size = (int)vf_min(s->model->batch_size, c->training_clips);
    if (c->batch_size < s->model->batch_size)
        vf_say(log, "shrinking the batch from %d to %d, since there are no more clips to train on.",
               s->model->batch_size, c->batch_size);
    if (c->batch_size < s->team.seat.ranks)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "a batch of %d cannot be shared by %d ranks, since each needs a clip. Start "
                       "fewer, or give a larger --batch-size.",
                       c->batch_size, s->team.seat.ranks);
    if (!take_validation_digest(c, s->error))
        return false;
    if (!vf_leads(&s->team))
        c->validation = (vf_clip_range){0};
    c->heaviest = vf_alloc(c->batch_size, sizeof *c->heaviest, s->error);
    return c->heaviest &&
           (!s->kind->text ||
            (weigh(&c->training_load, d, (vf_clip_range){0, c->training_clips}, c->heaviest,
                   c->batch_size, s->error) &&
             weigh(&c->validation_load, vf_validation_data(c), c->validation, NULL, 0, s->error)));
}

static bool list(vf_corpus *c, vf_dataset *d, const vf_session *s, const char *path,
                 vf_hints hints) {
    *d = (vf_dataset){vf_demands_of(s), {.on_skip = vf_tell_skip, .context = &c->teller}};
    d->demands.speaker = s->job->options.speaker;
    return vf_dataset_list(d, path, hints, s->error) && vf_dataset_introduce(d, s->log, s->error);
}

bool vf_corpus_list(vf_corpus *c, const vf_session *s, const char *data) {
    const char *validation = s->job->options.validation;
    vf_hints hints = s->job->options.hints;
    *c = (vf_corpus){.teller = {s->log}};
    if (!list(c, &c->dataset, s, data, hints))
        return false;
    if (s->job->options.speaker && !c->dataset.has_demanded_speaker)
        return VF_FAIL(
            s->error, VF_BAD_INPUT,
            "--speaker %s: %s has no such speaker. `voicefit check --list` shows each clip's.",
            s->job->options.speaker, data);
    if (!validation || strcmp(validation, "none") == 0)
        return true;
    // A list and a folder are seldom laid out alike.
    if (vf_path_kind_of(validation) != vf_path_kind_of(data))
        hints = (vf_hints){.encoding = hints.encoding, .audio_folder = hints.audio_folder};
    return list(c, &c->other, s, validation, hints);
}

bool vf_corpus_read_headers(vf_corpus *c, vf_session *s, const char *run, bool insists) {
    vf_dataset *datasets[] = {&c->dataset, &c->other};
    vf_scribe scribe;
    int64_t encoding_bytes = 0;
    bool ok = vf_scribe_open(&scribe, s, &c->dataset) && vf_foresee_encoding(s, &encoding_bytes);
    for (int i = 0; ok && i < VF_COUNT(index_names) && datasets[i]->path; i++) {
        char *index = run ? vf_format(s->error, "%s/%s", run, index_names[i]) : NULL;
        ok = vf_scribe_attend(&scribe, datasets[i]) &&
             vf_measure_with_mels(datasets[i], index, s, insists);
        datasets[i]->demands.write_script = NULL;
        datasets[i]->demands.context = NULL;
        vf_free(index);
    }
    ok = ok && vf_scribe_finish(&scribe, insists);
    c->text_counts = scribe.counts;
    c->lasting_text_bytes = scribe.lasting_bytes;
    c->passing_text_bytes = vf_max(scribe.passing_bytes, encoding_bytes);
    vf_scribe_close(&scribe);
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
    const char *top_key = s->kind->schema.mel_top_key;
    if (ok && top_key && s->model->features.high_hz > c->dataset.highest_rate / 2.0 &&
        c->dataset.highest_rate < s->model->features.rate)
        vf_say(s->log,
               "no recording reaches above %d Hz, so the voice will not either. --set %s=%d spends "
               "all of the mel's bands below that, for a vocoder that does the same.",
               c->dataset.highest_rate / 2, top_key, c->dataset.highest_rate / 2);
    const vf_dataset *d = &c->dataset;
    return ok &&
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
    vf_free(c->heaviest);
}
