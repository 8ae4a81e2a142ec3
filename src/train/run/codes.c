#include "train/run/codes.h"

#include "base/folder_handle.h"
#include "base/retry.h"
#include "base/words.h"
#include "train/run/code_cache.h"
#include "train/run/teamwork.h"
#include "train/speech/codec_file.h"
#include "train/speech/listener.h"

#include <string.h>

#define CACHE_NAME "codes.cache"

enum { BLOCK = 4096 };

// It must not move once open.
typedef struct {
    vf_session *session;
    vf_voice file;
    vf_store store;
    vf_arena arena;
    vf_routine routine;
    vf_transfer transfer;
    vf_extent padded;
    float *mel, *codes;

    uint64_t identity;
    vf_code_cache cache;
    bool is_loaded;
    int done, total, computed;
    vf_stopwatch stopwatch;
} encoder;

static vf_slot_range all_slots(const encoder *e) {
    return (vf_slot_range){0, e->store.slots.count};
}

static bool lay_out(encoder *e, vf_session *s) {
    const vf_codec *codec = vf_codec_of(s->kind);
    vf_model *model = s->model;
    vf_device cpu = vf_cpu_device();
    *e = (encoder){s, .store = {.error = s->error},
                   .padded = {vf_mel_frame_count(&model->features, model->most_samples)}};
    codec->declare_encoder(model, &e->store);
    e->mel = vf_alloc(e->padded.frames * model->features.bands, sizeof(float), s->error);
    e->codes = vf_alloc(model->codec.codes, sizeof(float), s->error);
    return vf_arena_open(&e->arena, vf_device_backend(&cpu, s->threads, s->error), &e->store,
                         s->error) &&
           vf_routine_open(&e->routine, (vf_sketch){model, codec->build_encoder, 1}, &e->arena,
                           e->padded, s->error) &&
           vf_transfer_open(&e->transfer, &e->store, NULL, s->error);
}

static void close_encoder(encoder *e) {
    vf_code_cache_close(&e->cache);
    vf_transfer_close(&e->transfer);
    vf_routine_close(&e->routine);
    vf_arena_close(&e->arena);
    vf_store_free(&e->store);
    vf_voice_close(&e->file);
    vf_free(e->mel);
    vf_free(e->codes);
    vf_heap_trim();
}

static int64_t held_bytes(const encoder *e) {
    const vf_backend *cpu = e->arena.backend;
    return e->arena.space.base + e->routine.least.bytes + cpu->scratch_bytes +
           (e->session->device.family ? cpu->runtime_bytes : 0) + e->routine.host_bytes +
           e->routine.shaping_bytes + vf_transfer_host_bytes(&e->transfer) + vf_bytes_of(e->mel) +
           vf_bytes_of(e->codes) + VF_CODE_CACHE_BYTES;
}

bool vf_foresee_encoding(vf_session *s, int64_t *bytes) {
    *bytes = 0;
    if (!s->model || !vf_codec_of(s->kind))
        return true;
    encoder e;
    vf_error fault = {0};
    if (lay_out(&e, s)) {
        *bytes = held_bytes(&e);
        vf_codec_file_open(&e.file, s, &e.store, all_slots(&e),
                           s->device_use == VF_USE_DEVICE ? s->error : &fault);
    }
    if (fault.status != VF_OK)
        vf_say(s->log, "training would be refused: %s", fault.message);
    close_encoder(&e);
    return s->error->status == VF_OK;
}

// By its numbers, so that it may be moved or saved in another format.
static uint64_t fingerprint(const encoder *e) {
    const vf_model *model = e->session->model;
    uint64_t hash = vf_hash_floats((uint64_t)model->most_samples, model->codec.mel_norms,
                                   model->features.bands);
    float values[BLOCK];
    for (int i = 0; i < e->store.slots.count; i++) {
        const vf_file_tensor *tensor = vf_codec_tensor(&e->file, &e->store.slots.items[i]);
        for (int64_t done = 0; done < tensor->elements; done += BLOCK) {
            int64_t count = vf_min(BLOCK, tensor->elements - done);
            if (!vf_tensor_file_read(&e->file.weights, tensor, done, count, values,
                                     e->session->error))
                return 0;
            hash = vf_hash_floats(hash, values, count);
        }
    }
    return hash;
}

// The folders that lead to the dataset are left out, so that it may be moved or named by another
// path.
static const char *path_within(const vf_dataset *d, const char *path) {
    const char *rest = path;
    for (size_t i = 0; path[i] && (!i || d->path[i - 1] == path[i - 1]); i++)
        if (path[i] == '/' && (d->path[i] == '/' || !d->path[i]))
            rest = path + i + 1;
    return rest;
}

static uint64_t key_of(const vf_dataset *d, const vf_row *row) {
    uint64_t span[2];
    memcpy(span, (const double[]){row->span.start, row->span.end}, sizeof span);
    uint64_t key = vf_random_key(row->version, path_within(d, row->path));
    return vf_random(vf_random(key, span[0]), span[1]);
}

static bool load(encoder *e) {
    vf_session *s = e->session;
    vf_say(s->log, "computing the clips' codes with %s, once for this run.",
           vf_voice_path(&e->file));
    e->is_loaded = true;
    return vf_arena_take(&e->arena, e->routine.least.bytes, s->error) &&
           vf_codec_file_load(&e->file, &e->transfer, &e->arena, all_slots(e), s->error) &&
           vf_routine_shape(&e->routine, &e->padded, 0, s->error);
}

static bool hear(encoder *e, vf_dataset *d, int clip, vf_error *fault) {
    vf_model *model = e->session->model;
    vf_recording *recording = vf_dataset_open_clip(d, clip, 0, fault);
    bool ok =
        recording &&
        vf_codec_of(model->kind)->listen(model, recording, 0, model->most_samples, e->mel, fault);
    vf_recording_close(recording);
    return ok;
}

// False without an error if the clip is broken.
static bool compute(encoder *e, vf_dataset *d, int clip, uint64_t key) {
    vf_session *s = e->session;
    vf_error fault = {0};
    for (int attempt = 0; !hear(e, d, clip, &fault) && vf_retry(&fault, attempt); attempt++)
        continue;
    bool is_heard = fault.status == VF_OK;
    if (!is_heard && vf_dataset_blame(d, clip, &fault, s->error))
        vf_say(s->log, "leaving out a clip: %s", fault.message);
    e->computed += is_heard;
    return is_heard && (e->is_loaded || load(e)) &&
           vf_routine_rerun(&e->routine, (const void *[]){e->mel}, e->codes, s->error) &&
           vf_code_cache_add(&e->cache, key, e->codes, s->error);
}

static bool encode(encoder *e, vf_dataset *d, vf_clip_range clips) {
    vf_session *s = e->session;
    vf_buffer room = {0};
    vf_row row;
    for (int clip = clips.first; clip < clips.end && s->error->status == VF_OK; clip++) {
        if (!vf_dataset_row(d, clip, &row, &room, s->error))
            break;
        uint64_t key = key_of(d, &row);
        if (d->clips.items[clip].state != VF_CLIP_BROKEN &&
            (vf_code_cache_find(&e->cache, key, e->codes, s->error) || compute(e, d, clip, key)))
            vf_dataset_set_codes(d, clip, e->codes, s->model->codec.codes, s->error);
        e->done++;
        if (e->is_loaded && !vf_announce(s->job, &e->stopwatch, VOICEFIT_CLIP, e->done, e->total))
            vf_error_set(s->error, VF_FAILED,
                         "stopped on request. The same command goes on from the codes so far.");
    }
    vf_free(room.items);
    return s->error->status == VF_OK;
}

// The original would take a clip's windows from the clips that this file pairs it with.
static void mention_similarities(const vf_session *s, const vf_dataset *d) {
    vf_buffer room = {0};
    vf_row row;
    char *folder =
        vf_dataset_row(d, 0, &row, &room, s->error) ? vf_path_parent(row.path, s->error) : NULL;
    char *path = folder ? vf_format(s->error, "%s/similarities.pth", folder) : NULL;
    if (path && vf_path_kind_of(path) == VF_PATH_FILE)
        vf_say(s->log, "not using %s; each clip is conditioned on windows of itself.", path);
    vf_free(path);
    vf_free(folder);
    vf_free(room.items);
}

static bool open_cache(encoder *e, const char *run) {
    vf_session *s = e->session;
    char *path = vf_format(s->error, "%s/" CACHE_NAME, run);
    bool ok =
        path && vf_code_cache_open(&e->cache, path, e->identity, s->model->codec.codes, s->error);
    if (ok && e->cache.is_stale && s->resumes)
        ok = vf_refuse_unless_allowed(
            s->job->options.allowed, VF_RISK_NEW_DATA, s->error,
            "%s was trained on the codes of another DVAE, other mel norms or another length of "
            "clip. Give those that it began with, or start a new --out with --init.",
            s->run_folder);
    if (ok && e->cache.is_stale) {
        vf_say(s->log, "%s is of another DVAE, other mel norms or another length of clip.",
               vf_path_shown(path).text);
        ok = vf_code_cache_empty(&e->cache, s->error);
    }
    vf_free(path);
    return ok;
}

static bool encode_corpus(encoder *e, vf_corpus *c, const char *run) {
    vf_session *s = e->session;
    vf_clip_range own = {0, (int)vf_max(c->training_clips, c->other.path ? 0 : c->validation.end)};
    vf_clip_range other = c->other.path ? c->validation : (vf_clip_range){0};
    if (vf_leads(&s->team))
        mention_similarities(s, &c->dataset);
    e->total = own.end + other.end;
    bool ok = open_cache(e, run) && encode(e, &c->dataset, own) && encode(e, &c->other, other);
    if (ok && (vf_leads(&s->team) || e->computed))
        vf_say(s->log, "codes of %s: %d computed now.", vf_counted(e->total, 0, "clip~").text,
               e->computed);
    vf_code_cache_close(&e->cache);
    return ok;
}

static bool identify(encoder *e) {
    vf_session *s = e->session;
    e->identity = fingerprint(e);
    return s->error->status == VF_OK && (vf_team_agrees(&s->team, e->identity, s->error) ||
                                         VF_FAIL(s->error, VF_BAD_INPUT,
                                                 "the %d ranks have different DVAEs or mel norms. "
                                                 "Give every machine the same files.",
                                                 s->team.seat.ranks));
}

// The cache is one process's at a time, so the leader fills it and the others take turns. Each turn
// ends with telling the others of the clips found broken.
bool vf_encode_corpus(vf_corpus *c, vf_session *s, const char *run) {
    if (!vf_codec_of(s->kind))
        return true;
    encoder e;
    bool ok = lay_out(&e, s) && vf_codec_file_open(&e.file, s, &e.store, all_slots(&e), s->error) &&
              identify(&e);
    for (int turn = 0; ok && turn < s->team.seat.ranks; turn++)
        ok = (turn != s->team.seat.rank || encode_corpus(&e, c, run)) &&
             vf_share_broken_clips(s, &c->dataset, &(int){-1});
    close_encoder(&e);
    return ok && (!vf_leads(&s->team) ||
                  vf_keep_recordings(&c->dataset, c->training_clips, run, s->error));
}
