// `mels`: what a voice predicts for each clip when it is led by the recording, a clip at a time.
#include "base/folder.h"
#include "base/random.h"
#include "base/words.h"
#include "data/mels/names.h"
#include "data/mels/paired.h"
#include "train/outputs.h"
#include "train/run/corpus.h"
#include "train/run/report.h"
#include "train/session/session_text.h"
#include "train/session/weights.h"

#include <string.h>

enum { BLOCK_FRAMES = 4096 };

typedef struct {
    vf_session session;
    vf_corpus corpus;
    vf_lookup claims;
    const char *out;

    vf_extent largest;
    vf_costly_clips costliest;
    vf_routine routine;
    vf_batch example;
    float *mel; // [frames][bands]
    int written, replaced;
} forcing;

static bool is_draft(const char *name) {
    return strstr(name, ".npy.") && vf_ends_with(name, VF_DRAFT_SUFFIX);
}

// Any name may be a clip's, and `--mels` would take a stranger for one of these.
static bool check_entry(void *context, vf_entry entry, vf_error *error) {
    const forcing *f = context;
    if (is_draft(entry.name) || strcmp(entry.name, "lost+found") == 0)
        return true;
    if (vf_ends_with(entry.name, ".npy"))
        return vf_may_replace(f->session.job, "--out", entry.path, VF_FORMAT_NPY, error);
    return f->session.job->options.force ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "--out %s holds %s, which `mels` did not write. Give a new or empty folder, or "
                   "--force to write there all the same.",
                   f->out, entry.name);
}

// `path` need not exist.
static bool lies_in(const char *path, const char *folder, vf_error *error) {
    char *place = vf_path_resolved(path, error);
    char *parent = place ? vf_path_parent(place, error) : NULL;
    bool does = parent && (vf_same_file(place, folder) ||
                           (strcmp(parent, place) != 0 && lies_in(parent, folder, error)));
    vf_free(place);
    vf_free(parent);
    return does;
}

static bool may_write(forcing *f, const char *data) {
    const char *out = f->out;
    vf_error *error = f->session.error;
    vf_path_kind kind = vf_path_kind_of(out);
    if (!vf_is_named_output("--out", out, error))
        return false;
    if (kind != VF_PATH_ABSENT && kind != VF_PATH_FOLDER)
        return VF_FAIL(error, VF_BAD_INPUT, "--out %s is a file. Give a folder.", out);
    if (lies_in(out, data, error))
        return VF_FAIL(
            error, VF_BAD_INPUT,
            "--out %s is in the dataset, which is never changed. Give a folder outside %s.", out,
            data);
    return error->status == VF_OK &&
           (kind == VF_PATH_ABSENT || vf_folder_visit(out, check_entry, f, error));
}

// Training would give a new speaker a row of the table, but this voice has learnt none for it.
static bool screen_clip(forcing *f, int clip, const vf_row *row) {
    const vf_session *s = &f->session;
    vf_dataset *d = &f->corpus.dataset;
    if (s->model->takes_stored_mels && lies_in(row->path, f->out, s->error))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--out %s holds %s, which this command reads. Give another folder.", f->out,
                       row->path);
    if (!s->model->speakers || vf_speaker_number(s, row->speaker) >= 0)
        return true;
    d->clips.items[clip].state = VF_CLIP_BROKEN;
    return vf_skip(&d->findings, row->origin, s->error,
                   "%s has no speaker \"%s\". Train it on that speaker, or mend the name.",
                   vf_voice_path(&s->voice), row->speaker);
}

static bool read_data(forcing *f, const char *data) {
    vf_session *s = &f->session;
    vf_dataset *d = &f->corpus.dataset;
    vf_buffer room = {0};
    vf_row row;
    bool ok = vf_corpus_list(&f->corpus, s, data) && vf_claim_mel_names(&f->claims, d, s->error);
    for (int clip = 0; ok && clip < d->clips.count; clip++)
        ok = vf_dataset_row(d, clip, &row, &room, s->error) && screen_clip(f, clip, &row);
    vf_free(room.items);
    vf_dataset_drop_broken(d);
    if (!ok || !vf_corpus_read_headers(&f->corpus, s, NULL, true) ||
        !vf_dataset_has_clips(d, s->error))
        return false;
    vf_dataset_sum_up(d, s->log);
    return vf_session_reopen_model(s, VF_FOR_TEACHER_FORCING);
}

static bool find_largest(forcing *f) {
    const vf_dataset *d = &f->corpus.dataset;
    vf_error *error = f->session.error;
    int longest = 0, wordiest = 0;
    for (int clip = 0; clip < d->clips.count; clip++) {
        vf_script script;
        if (!vf_dataset_script(d, clip, &script, error))
            return false;
        longest = script.extent.frames > f->largest.frames ? clip : longest;
        wordiest = script.extent.symbols > f->largest.symbols ? clip : wordiest;
        f->largest = vf_extent_hull(f->largest, script.extent);
    }
    return vf_costly_clips_add(&f->costliest, d, longest, error) &&
           (f->costliest.items[0].symbols == f->largest.symbols ||
            vf_costly_clips_add(&f->costliest, d, wordiest, error));
}

static bool start(forcing *f) {
    vf_session *s = &f->session;
    const vf_model *model = s->model;
    const vf_dataset *d = &f->corpus.dataset;
    const vf_fields *fields = &model->examples.fields;
    vf_sketch sketch = {model, s->kind->text->build_teacher_forced, 1};
    if (!find_largest(f) ||
        !vf_routine_open(&f->routine, sketch, &s->arena, f->largest, s->error) ||
        !vf_transfer_open(&s->transfer, &s->store, NULL, s->error))
        return false;
    int64_t mel_floats = f->largest.frames * model->features.bands;
    s->needs = (vf_needs){.loader_bytes = vf_dataset_host_bytes(d) + VF_MEL_NAMES_BYTES +
                                          VF_RECORDING_BYTES + d->extra_bytes +
                                          vf_batch_host_bytes(fields, 1, f->largest) +
                                          mel_floats * (int64_t)sizeof(float) + model->host_bytes,
                          .runtime_bytes = vf_session_runtime_bytes(s) + f->routine.host_bytes +
                                           f->routine.shaping_bytes + f->corpus.lasting_text_bytes,
                          .planning_bytes = d->reading_bytes + f->corpus.passing_text_bytes};
    vf_session_settle_budget(s, s->job->options.memory,
                             &(vf_plan){.bytes = f->routine.least.bytes});
    return vf_fits_or_blame(s, &f->costliest) &&
           vf_batch_reserve(&f->example, fields, 1, f->largest, s->error) &&
           (f->mel = vf_alloc(mel_floats, sizeof(float), s->error)) &&
           vf_weights_start(s, f->routine.least.bytes, false) &&
           vf_make_folders(f->out, s->error) && vf_remove_drafts(f->out, is_draft, s->error);
}

// As many as HiFi-GAN makes of the clip: one for each whole hop.
static bool count_frames(forcing *f, int clip, int64_t *frames, vf_error *fault) {
    const vf_model *model = f->session.model;
    vf_dataset *d = &f->corpus.dataset;
    int64_t samples = llround((double)d->clips.items[clip].seconds * model->features.rate);
    if (model->takes_stored_mels) {
        samples += model->features.hop / 2; // it lasts whole hops, but for rounding
    } else {
        vf_recording *recording = vf_dataset_open_clip(d, clip, 0, fault);
        if (!recording)
            return false;
        samples = vf_recording_length(recording);
        vf_recording_close(recording);
    }
    *frames = vf_max(samples / model->features.hop, 1);
    return true;
}

// Where the model has rounded the frames down, its last is repeated.
static bool write_mel(const forcing *f, const char *path, int64_t frames, vf_error *error) {
    const vf_mel_settings *features = &f->session.model->features;
    int64_t last = f->example.extents[0].frames - 1, bands = features->bands;
    float run[BLOCK_FRAMES];
    vf_npy npy;
    bool ok = vf_npy_create(&npy, path, bands, frames, vf_mel_note(features), error);
    for (int64_t band = 0; band < bands; band++)
        for (int64_t done = 0; ok && done < frames; done += BLOCK_FRAMES) {
            int64_t count = vf_min(BLOCK_FRAMES, frames - done);
            for (int64_t t = 0; t < count; t++)
                run[t] = f->mel[vf_min(done + t, last) * bands + band];
            ok = vf_npy_write(&npy, band * frames + done, count, run, error);
        }
    ok = ok && vf_npy_commit(&npy, error);
    vf_file_close(&npy.file);
    return ok;
}

static bool force_clip(forcing *f, int clip, const vf_row *row) {
    vf_session *s = &f->session;
    vf_dataset *d = &f->corpus.dataset;
    vf_error fault = {0};
    vf_mel_names names;
    int64_t frames = 0;
    if (!vf_name_mel(&f->claims, row, &names, s->error))
        return false;
    const char *name = vf_plainest_mel_name(&names);
    vf_batch_clear(&f->example);
    if (!vf_batch_add(&f->example, &s->model->examples, d, clip,
                      vf_random_key(s->model->seed, name), &fault) ||
        !count_frames(f, clip, &frames, &fault))
        return vf_skip_for(&d->findings, row->origin, &fault, s->error);
    if (!vf_routine_run(&f->routine, f->example.extents, (const void *const *)f->example.fields,
                        f->mel, s->error))
        return false;
    if (!vf_all_finite(f->mel, f->example.extents[0].frames * s->model->features.bands))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s gives numbers that are not finite for %s. Use an earlier checkpoint.",
                       vf_voice_path(&s->voice), row->path);
    char *path = vf_format(s->error, "%s/%s.npy", f->out, name);
    f->replaced += path && vf_path_kind_of(path) != VF_PATH_ABSENT;
    bool ok = path && write_mel(f, path, frames, s->error);
    f->written += ok;
    vf_free(path);
    return ok;
}

static bool may_go_on(const forcing *f, int done, double began) {
    int clips = f->corpus.dataset.clips.count;
    double seconds_left = (vf_seconds_now() - began) / done * (clips - done);
    return vf_session_progress(&f->session,
                               (voicefit_progress){VOICEFIT_CLIP, done, clips, seconds_left}) ||
           VF_FAIL(f->session.error, VF_FAILED, "stopped on request; %s has %d of %d mels.", f->out,
                   f->written, clips);
}

static void force_all(forcing *f) {
    vf_session *s = &f->session;
    const vf_dataset *d = &f->corpus.dataset;
    double began = vf_seconds_now();
    vf_buffer room = {0};
    vf_row row;
    bool ok = true;
    for (int clip = 0; ok && clip < d->clips.count; clip++)
        ok = vf_dataset_row(d, clip, &row, &room, s->error) && force_clip(f, clip, &row) &&
             may_go_on(f, clip + 1, began);
    vf_free(room.items);
    if (ok && f->replaced)
        vf_say(s->log, "replaced %s that %s held.", vf_counted(f->replaced, 0, "mel~").text,
               f->out);
    if (ok && f->written)
        vf_say(s->log,
               "wrote %s to %s, and skipped %d; `voicefit train hifigan --mels` takes them.",
               vf_counted(f->written, 0, "mel~").text, f->out, d->findings.skipped);
    else if (ok)
        vf_error_set(s->error, VF_BAD_INPUT, "%s has no usable clips. Mend what the skips name.",
                     d->path);
}

static bool can_be_forced(const vf_session *s) {
    const char *voice = vf_voice_path(&s->voice);
    if (!s->kind->text)
        return VF_FAIL(
            s->error, VF_BAD_INPUT,
            "%s is a vocoder, which predicts no mels. Give a glowtts or tacotron2 voice.", voice);
    return s->kind->text->build_teacher_forced ||
           VF_FAIL(s->error, VF_BAD_INPUT,
                   "%s is a %s voice, whose mels are of another kind than HiFi-GAN's, and no exact "
                   "conversion exists. Give a glowtts or tacotron2 voice.",
                   voice, s->kind->name);
}

void vf_write_mels(voicefit_job *job, const char *voice, const char *data, const char *out) {
    // The job may also be one for fine-tuning, whose options about data do not apply here.
    voicefit_job own = *job;
    own.options.mels = own.options.validation = NULL;
    own.options.mel_scale = own.options.mel_offset = 0;
    forcing f = {vf_session_for(&own, VF_USE_DEVICE), .out = out};
    vf_session *s = &f.session;
    if (may_write(&f, data) && vf_session_configure(s, NULL, voice) && can_be_forced(s) &&
        vf_session_open_model(s, VF_FOR_SYNTHESIS) && vf_weights_match(s, false) &&
        read_data(&f, data) && start(&f))
        force_all(&f);
    job->error = own.error;
    vf_free(f.mel);
    vf_batch_free(&f.example);
    vf_routine_close(&f.routine);
    vf_costly_clips_free(&f.costliest);
    vf_lookup_free(&f.claims);
    vf_corpus_close(&f.corpus);
    vf_session_close(s);
}
