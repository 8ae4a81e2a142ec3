#include "data/loader.h"

#include "base/random.h"
#include "os/file.h"
#include "os/worker.h"

// The thread's stack, and the heap that the C library keeps for it.
#define THREAD_BYTES (512 * VF_KIB)

struct vf_loader {
    vf_loader_settings settings;
    vf_worker *worker;
    vf_batch batches[2]; // by the step's parity

    // The worker's, while it is busy.
    int64_t step;
    vf_shard shard; // of that step's batch
    vf_sampler sampler;
    vf_lengths spare; // of the batch in hand
    VF_LIST(char *) complaints;
    vf_error error;
};

// Takes a clip's lengths from the spare room, or with a `sign` of -1 gives it back. False if there
// is too little.
static bool claim(vf_loader *loader, int clip, int sign) {
    vf_sample_info info;
    if (!vf_dataset_info(loader->settings.dataset, clip, &info, &loader->error))
        return false;
    vf_lengths left = {loader->spare.frames - sign * info.lengths.frames,
                       loader->spare.symbols - sign * info.lengths.symbols};
    if (left.frames < 0 || left.symbols < 0)
        return false;
    loader->spare = left;
    return true;
}

static uint64_t key_for(const vf_loader *loader, const char *site) {
    return vf_random(vf_random_key(loader->settings.sampling.seed, site), (uint64_t)loader->step);
}

// False if the clip is broken, and on failure.
static bool load_example(vf_loader *loader, int clip) {
    const vf_loader_settings *s = &loader->settings;
    vf_batch *batch = &loader->batches[loader->step % 2];
    vf_error fault = {0};
    if (s->dataset->clips.items[clip].state == VF_CLIP_BROKEN)
        return false;
    uint64_t key = vf_random(key_for(loader, "example"), (uint64_t)batch->count);
    vf_shard own = loader->shard;
    if (own.clips && (batch->count < own.first || batch->count >= own.first + own.clips))
        return vf_batch_add_blank(batch, &s->spec, s->dataset, clip, key, &loader->error);
    for (int attempt = 0; attempt == 0 || vf_retry(&fault, attempt - 1); attempt++)
        if (vf_batch_add(batch, &s->spec, s->dataset, clip, key, &fault))
            return true;
    char *complaint = vf_dataset_blame(s->dataset, clip, &fault, &loader->error)
                          ? vf_format(&loader->error, "%s", fault.message)
                          : NULL;
    if (complaint && !VF_PUSH(loader->complaints, &loader->error, complaint))
        vf_free(complaint);
    return false;
}

static bool load_stand_in(vf_loader *loader, int place) {
    int clips = loader->settings.sampling.clip_count;
    int64_t start = vf_random_below(key_for(loader, "stand-in"), (uint64_t)place, clips);
    for (int tried = 1; tried <= clips && loader->error.status == VF_OK; tried++) {
        int clip = (int)((start + tried) % clips);
        if (!claim(loader, clip, 1))
            continue;
        if (load_example(loader, clip))
            return true;
        claim(loader, clip, -1);
    }
    return VF_FAIL(&loader->error, VF_BAD_INPUT,
                   "no training clip can be read in place of the broken ones. Fix or restore the "
                   "files named above.");
}

static void load_batch(void *context) {
    vf_loader *loader = context;
    const int *clips = vf_sample(&loader->sampler, loader->step, &loader->error);
    int count = clips ? loader->settings.sampling.batch_size : 0;
    vf_batch_clear(&loader->batches[loader->step % 2]);
    loader->spare = loader->settings.room;
    for (int place = 0; place < count; place++)
        claim(loader, clips[place], 1);
    for (int place = 0; place < count && loader->error.status == VF_OK; place++)
        if (!load_example(loader, clips[place]) && claim(loader, clips[place], -1))
            load_stand_in(loader, place);
}

vf_loader *vf_loader_open(vf_loader_settings s, vf_error *error) {
    vf_loader *loader = vf_alloc(1, sizeof *loader, error);
    for (int b = 0; loader && b < VF_COUNT(loader->batches); b++)
        vf_batch_reserve(&loader->batches[b], &s.spec.fields, s.sampling.batch_size, s.room, error);
    vf_charge(THREAD_BYTES + VF_RECORDING_BYTES + s.dataset->extra_bytes);
    vf_sampler_charge(s.dataset->clips.capacity, s.sampling.batch_size);
    if (error->status == VF_OK)
        return loader;
    vf_loader_close(loader);
    return NULL;
}

bool vf_loader_start(vf_loader *loader, vf_loader_settings settings, int64_t first_step,
                     vf_error *error) {
    vf_worker_stop(loader->worker);
    vf_free(loader->sampler.order);
    loader->settings = settings;
    loader->step = first_step;
    loader->shard = settings.shard;
    loader->sampler = (vf_sampler){settings.sampling};
    loader->worker = vf_worker_start(load_batch, loader, error);
    if (loader->worker)
        vf_worker_begin(loader->worker);
    return loader->worker != NULL;
}

void vf_loader_close(vf_loader *loader) {
    if (!loader)
        return;
    vf_worker_stop(loader->worker);
    for (int b = 0; b < VF_COUNT(loader->batches); b++)
        vf_batch_free(&loader->batches[b]);
    for (int i = 0; i < loader->complaints.count; i++)
        vf_free(loader->complaints.items[i]);
    vf_free(loader->complaints.items);
    vf_free(loader->sampler.order);
    vf_free(loader);
}

void vf_loader_seek(vf_loader *loader, int64_t step, bool whole) {
    vf_worker_wait(loader->worker);
    loader->step = step;
    loader->shard = whole ? (vf_shard){0} : loader->settings.shard;
    vf_worker_begin(loader->worker);
}

void vf_loader_pause(vf_loader *loader) {
    vf_worker_wait(loader->worker);
}

const vf_batch *vf_loader_next(vf_loader *loader, const vf_log *log, vf_error *error) {
    vf_worker_wait(loader->worker);
    for (int i = 0; i < loader->complaints.count; i++) {
        vf_logf(log, "leaving out a clip: %s", loader->complaints.items[i]);
        vf_free(loader->complaints.items[i]);
    }
    loader->complaints.count = 0;
    if (loader->error.status != VF_OK) {
        vf_propagate(error, &loader->error);
        return NULL;
    }
    const vf_batch *batch = &loader->batches[loader->step++ % 2];
    loader->shard = loader->settings.shard;
    vf_worker_begin(loader->worker);
    return batch;
}
