// `mels`: what a voice predicts for each clip when it is led by the recording, a clip at a time.
#include "api/commands.h"
#include "data/mels/names.h"
#include "models/registry.h"
#include "os/folder.h"
#include "session/fit.h"
#include "session/outputs.h"
#include "session/resolve_config.h"
#include "session/text.h"
#include "session/weights.h"
#include "train/report.h"

enum { BLOCK_FRAMES = 4096 };

typedef struct {
    vf_session session;
    vf_corpus corpus;
    vf_disk_map claims;
    const char *out;

    vf_largest_clips largest;
    vf_costly_clips costliest;

    vf_batch example;
    const char *graph;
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
                   "%s has no speaker \"%s\". Train it on that speaker, or fix the name.",
                   vf_checkpoint_path(&s->checkpoint), row->speaker);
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
    return true;
}

static bool open_workload(void *context) {
    forcing *f = context;
    vf_session *s = &f->session;
    const vf_dataset *d = &f->corpus.dataset;
    vf_charge(vf_dataset_index_bytes(d) + VF_MEL_NAMES_BYTES + VF_RECORDING_BYTES + d->extra_bytes +
              f->corpus.lasting_text_bytes);
    s->usage.startup_bytes = d->reading_bytes + f->corpus.passing_text_bytes;
    return vf_batch_reserve(&f->example, &s->model->examples.fields, 1, f->largest.lengths,
                            s->error) &&
           vf_model_plan(s->model, &s->runner, VF_TEACHER_FORCING, f->largest.lengths, s->error);
}

static void close_workload(void *context) {
    vf_batch_free(&((forcing *)context)->example);
}

static bool start(forcing *f) {
    vf_session *s = &f->session;
    const vf_dataset *d = &f->corpus.dataset;
    f->graph = vf_graph_for(s->type, VF_TEACHER_FORCING)->name;
    if (!vf_find_largest_clips(&f->largest, d, (vf_clip_range){0, d->clips.count}, s->error) ||
        !vf_name_costly_clips(&f->costliest, d, &f->largest, s->error))
        return false;
    if (!vf_session_fit(s, &(vf_workload){open_workload, close_workload, f}, s->options->memory) ||
        !vf_fits_or_blame(s, &f->costliest))
        return false;
    return vf_weights_start(s, false) && vf_make_folders(f->out, s->error) &&
           vf_remove_drafts(f->out, is_draft, s->error);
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
static bool write_mel(const forcing *f, const float *mel, const char *path, int64_t frames,
                      vf_error *error) {
    const vf_mel_settings *features = &f->session.model->features;
    int64_t last = f->example.lengths[0].frames - 1, bands = features->bands;
    float run[BLOCK_FRAMES];
    vf_npy npy;
    bool ok = vf_npy_create(&npy, path, bands, frames, vf_mel_note(features), error);
    for (int64_t band = 0; band < bands; band++)
        for (int64_t done = 0; ok && done < frames; done += BLOCK_FRAMES) {
            int64_t count = vf_min(BLOCK_FRAMES, frames - done);
            for (int64_t t = 0; t < count; t++)
                run[t] = mel[vf_min(done + t, last) * bands + band];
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
    const float *mel = vf_buffer_of(&s->runner, f->graph, "mel");
    if (!vf_run_on(&s->runner, f->graph, *f->example.lengths, f->example.fields, s->error))
        return false;
    if (!vf_all_finite(mel, f->example.lengths[0].frames * s->model->features.bands))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s gives numbers that are not finite for %s. Use an earlier checkpoint.",
                       vf_checkpoint_path(&s->checkpoint), row->path);
    char *path = vf_format(s->error, "%s/%s.npy", f->out, name);
    f->replaced += path && vf_path_kind_of(path) != VF_PATH_ABSENT;
    bool ok = path && write_mel(f, mel, path, frames, s->error);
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
        vf_logf(s->log, "replaced %s that %s held.", vf_counted(f->replaced, 0, "mel~").text,
                f->out);
    if (ok && f->written)
        vf_logf(s->log,
                "wrote %s to %s, and skipped %d; `voicefit train hifigan --mels` takes them.",
                vf_counted(f->written, 0, "mel~").text, f->out, d->findings.skipped);
    else if (ok)
        vf_error_set(s->error, VF_BAD_INPUT, "%s has no usable clips. Fix what the skips name.",
                     d->path);
}

static bool has_teacher_forcing(const vf_model_class *type) {
    return vf_graph_for(type, VF_TEACHER_FORCING) != NULL;
}

static bool can_be_forced(const vf_session *s) {
    if (has_teacher_forcing(s->type))
        return true;
    const char *path = vf_checkpoint_path(&s->checkpoint);
    if (!s->type->text)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s is a vocoder, which predicts no mels. Give a %s voice.", path,
                       vf_model_names(has_teacher_forcing).text);
    return VF_FAIL(s->error, VF_BAD_INPUT,
                   "%s is a %s voice, whose mels are of another kind than HiFi-GAN's, and no exact "
                   "conversion exists. Give a %s voice.",
                   path, s->type->name, vf_model_names(has_teacher_forcing).text);
}

static void write_mels(forcing *f, const char *voice, const char *data) {
    vf_session *s = &f->session;
    if (!may_write(f, data) || !vf_resolve_config(s, NULL, voice) || !can_be_forced(s))
        return;
    if (!vf_session_open_model(s, VF_TEACHER_FORCING) || !vf_weights_match(s, false))
        return;
    if (read_data(f, data) && start(f))
        force_all(f);
}

void vf_write_mels(voicefit_job *job, const char *voice, const char *data, const char *out) {
    // The job may also be one for fine-tuning, whose options about data do not apply here.
    voicefit_job own = *job;
    own.options.mels = own.options.validation = NULL;
    own.options.mel_scale = own.options.mel_offset = 0;
    forcing f = {vf_session_for(&own, VF_USE_DEVICE), .out = out};
    write_mels(&f, voice, data);
    job->error = own.error;

    vf_batch_free(&f.example);

    vf_costly_clips_free(&f.costliest);
    vf_disk_map_free(&f.claims);
    vf_corpus_close(&f.corpus);
    vf_session_close(&f.session);
}
