#include "train/preprocess.h"

#include "data/feature_cache.h"
#include "os/file.h"
#include "os/folder.h"
#include "session/weights.h"
#include "train/data_parallel.h"

enum { BLOCK = 4096 };

// It must not move once open.
typedef struct {
    vf_session *session;
    const vf_preprocessor *method;
    vf_runner runner;
    vf_checkpoint files[VF_MAX_COMPONENTS];
    float *cached;
    vf_feature_cache cache;
    bool has_arena;
    int done, total, computed;
    vf_stopwatch stopwatch;
} preprocessing;

static bool plan(preprocessing *p, vf_session *s) {
    vf_device cpu = vf_cpu_device();
    vf_runner *r = &p->runner;
    *p = (preprocessing){s, s->type->preprocessor, .runner.params.error = s->error};
    vf_model_declare_phase(s->model, VF_PREPROCESS, r);
    p->cached = vf_alloc(s->model->preprocessed_floats, sizeof(float), s->error);
    return vf_runner_lay_out(r, vf_device_backend(&cpu, s->threads, s->error), s->error) &&
           vf_model_plan(s->model, r, VF_PREPROCESS, (vf_lengths){0}, s->error) &&
           vf_transfer_open(&r->transfer, &r->params, NULL, s->error);
}

static void end(preprocessing *p) {
    vf_feature_cache_close(&p->cache);
    vf_runner_close(&p->runner);
    for (int c = 0; c < VF_MAX_COMPONENTS; c++)
        vf_checkpoint_close(&p->files[c]);
    vf_free(p->cached);
    vf_heap_trim();
}

bool vf_plan_preprocessing(vf_corpus *corpus, vf_session *s) {
    if (!s->model || !s->type->preprocessor)
        return true;
    preprocessing p;
    vf_error fault = {0};
    corpus->preprocessing_bytes = VF_FEATURE_CACHE_BYTES;
    int64_t *outer = vf_charge_to(&corpus->preprocessing_bytes);
    bool ok = plan(&p, s);
    vf_charge_to(outer);
    if (ok) {
        const vf_backend *cpu = p.runner.arena.backend;
        vf_needs needs = vf_needs_of(&p.runner);
        corpus->preprocessing_bytes += needs.space_bytes + needs.replanning_bytes +
                                       cpu->scratch_bytes +
                                       (s->device.family ? cpu->runtime_bytes : 0);
        vf_open_weights_files(s, &p.runner, p.files, &fault);
    }
    end(&p);
    return ok && vf_refuse_to_train(s, &fault);
}

// By its weights' numbers, so that their file may be moved or saved in another format.
static uint64_t identity_of(const preprocessing *p) {
    uint64_t hash = p->session->model->preprocess_key;
    float values[BLOCK];
    for (const vf_on_demand_component *c = p->runner.components;
         c < p->runner.components + VF_MAX_COMPONENTS; c++)
        for (int i = c->params.first; c->file && i < c->params.end; i++) {
            const vf_file_tensor *tensor = vf_tensor_of(c, &p->runner.params.items[i]);
            for (int64_t done = 0; done < tensor->elements; done += BLOCK) {
                int64_t count = vf_min(BLOCK, tensor->elements - done);
                if (!vf_tensor_file_read(c->file, tensor, done, count, values, p->session->error))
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
        if (vf_is_separator(path[i]) && (vf_is_separator(d->path[i]) || !d->path[i]))
            rest = path + i + 1;
    return rest;
}

static uint64_t key_of(const vf_dataset *d, const vf_row *row) {
    uint64_t span[2];
    memcpy(span, (const double[]){row->span.start, row->span.end}, sizeof span);
    uint64_t key = vf_random_key(row->version, path_within(d, row->path));
    return vf_random(vf_random(key, span[0]), span[1]);
}

// Only once a clip is not in the cache.
static bool take_arena(preprocessing *p) {
    vf_session *s = p->session;
    if (p->has_arena)
        return true;
    p->has_arena = true;
    vf_logf(s->log, "computing the clips' %s, once for this run.", p->method->name);
    return vf_arena_allocate(&p->runner.arena, vf_needs_of(&p->runner).space_bytes, s->error);
}

static bool read_clip(preprocessing *p, vf_dataset *d, int clip, vf_error *fault) {
    vf_recording *recording = vf_dataset_open_clip(d, clip, 0, fault);
    bool ok = recording && p->method->read(p->session->model, &p->runner, recording, fault);
    vf_recording_close(recording);
    return ok;
}

// Null without an error if the clip is broken.
static const float *compute(preprocessing *p, vf_dataset *d, int clip, uint64_t key) {
    vf_session *s = p->session;
    vf_error fault = {0};
    for (int attempt = 0; !read_clip(p, d, clip, &fault) && vf_retry(&fault, attempt); attempt++)
        continue;
    if (fault.status != VF_OK) {
        if (vf_dataset_blame(d, clip, &fault, s->error))
            vf_logf(s->log, "leaving out a clip: %s", fault.message);
        return NULL;
    }
    p->computed++;
    const float *features = take_arena(p) ? p->method->run(&p->runner, s->error) : NULL;
    return features && vf_feature_cache_add(&p->cache, key, features, s->error) ? features : NULL;
}

static bool preprocess_clips(preprocessing *p, vf_dataset *d, vf_clip_range clips) {
    vf_session *s = p->session;
    vf_buffer room = {0};
    vf_row row;
    for (int clip = clips.first; clip < clips.end && s->error->status == VF_OK; clip++) {
        if (!vf_dataset_row(d, clip, &row, &room, s->error))
            break;
        uint64_t key = key_of(d, &row);
        const float *features = NULL;
        if (d->clips.items[clip].state != VF_CLIP_BROKEN)
            features = vf_feature_cache_find(&p->cache, key, p->cached, s->error)
                           ? p->cached
                           : compute(p, d, clip, key);
        if (features)
            vf_dataset_set_features(d, clip, features, s->model->preprocessed_floats, s->error);
        p->done++;
        if (p->has_arena &&
            !vf_report_progress(s->job, &p->stopwatch, VOICEFIT_CLIP, p->done, p->total))
            vf_error_set(s->error, VF_FAILED,
                         "stopped on request. The same command goes on from the %s so far.",
                         p->method->name);
    }
    vf_free(room.items);
    return s->error->status == VF_OK;
}

static bool open_cache(preprocessing *p, const char *run, uint64_t identity) {
    vf_session *s = p->session;
    char *path = vf_format(s->error, "%s/%s.cache", run, p->method->name);
    bool ok = path && vf_feature_cache_open(&p->cache, path, identity,
                                            s->model->preprocessed_floats, s->error);
    if (ok && p->cache.is_stale && s->resumes)
        ok = vf_refuse_unless_allowed(s->options->allowed, VF_RISK_NEW_DATA, s->error,
                                      "%s was trained on the %s of another %s. Give those that it "
                                      "began with, or start a new --out with --init.",
                                      s->run_folder, p->method->name, p->method->sources);
    if (ok && p->cache.is_stale) {
        vf_logf(s->log, "%s is of another %s.", vf_path_shown(path).text, p->method->sources);
        ok = vf_feature_cache_clear(&p->cache, s->error);
    }
    vf_free(path);
    return ok;
}

static bool preprocess_corpus(preprocessing *p, vf_corpus *c, const char *run, uint64_t identity) {
    vf_session *s = p->session;
    vf_clip_range own = {0, (int)vf_max(c->training_clips, c->other.path ? 0 : c->validation.end)};
    vf_clip_range other = c->other.path ? c->validation : (vf_clip_range){0};
    p->total = own.end + other.end;
    bool ok = open_cache(p, run, identity) && preprocess_clips(p, &c->dataset, own) &&
              preprocess_clips(p, &c->other, other);
    if (ok && (vf_is_rank_zero(&s->comm) || p->computed))
        vf_logf(s->log, "%s of %s: %d computed now.", p->method->name,
                vf_counted(p->total, 0, "clip~").text, p->computed);
    vf_feature_cache_close(&p->cache);
    return ok;
}

// The cache is one process's at a time, so rank 0 fills it and the others take turns. Each turn
// ends with telling the others of the clips found broken.
bool vf_preprocess(vf_corpus *c, vf_session *s, const char *run) {
    if (!s->type->preprocessor)
        return true;
    preprocessing p;
    bool ok = plan(&p, s) && vf_open_weights_files(s, &p.runner, p.files, s->error);
    uint64_t identity = ok ? identity_of(&p) : 0;
    if (s->error->status == VF_OK && !vf_comm_all_equal(&s->comm, identity, s->error))
        vf_error_set(s->error, VF_BAD_INPUT,
                     "one of the %d ranks has another %s. Give every machine the same files.",
                     s->comm.rank_info.ranks, p.method->sources);
    for (int rank = 0; s->error->status == VF_OK && rank < s->comm.rank_info.ranks; rank++)
        if (rank != s->comm.rank_info.rank || preprocess_corpus(&p, c, run, identity))
            vf_share_broken_clips(s, &c->dataset, &(int){-1});
    end(&p);
    return s->error->status == VF_OK;
}
