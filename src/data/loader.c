#include "data/loader.h"

#include "base/random.h"
#include "os/file.h"
#include "os/parallel_for.h"
#include "os/worker.h"

// A thread's stack, and the heap that the C library keeps for it.
#define THREAD_BYTES (512 * VF_KIB)

struct vf_loader {
    vf_loader_settings settings;
    vf_worker *worker;    // which has two jobs for each batch: to lay it out, and to fill it
    vf_batch batches[2];  // by the step's parity
    vf_lengths *expected; // as the first job leaves them
    bool has_expected;

    // The worker's, while it is busy.
    int64_t step;
    bool is_laid_out;
    vf_shard shard; // of that step's batch
    vf_sampler sampler;
    vf_lengths spare; // of the batch in hand
    char **faults;    // for each of its places, why the clip has just turned out broken, or null
    VF_LIST(char *) complaints;
    vf_error error;
};

static vf_batch *batch_in_hand(vf_loader *loader) {
    return &loader->batches[loader->step % 2];
}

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

static uint64_t example_key(const vf_loader *loader, int place) {
    return vf_random(key_for(loader, "example"), (uint64_t)place);
}

// False if the clip is known to be broken, and on failure.
static bool add_blank(vf_loader *loader, int clip) {
    const vf_loader_settings *s = &loader->settings;
    vf_batch *batch = batch_in_hand(loader);
    return s->dataset->clips.items[clip].state != VF_CLIP_BROKEN &&
           vf_batch_add_blank(batch, &s->spec, s->dataset, clip, example_key(loader, batch->count),
                              &loader->error);
}

static bool add_stand_in(vf_loader *loader, int place) {
    int clips = loader->settings.sampling.clip_count;
    int64_t start = vf_random_below(key_for(loader, "stand-in"), (uint64_t)place, clips);
    for (int tried = 1; tried <= clips && loader->error.status == VF_OK; tried++) {
        int clip = (int)((start + tried) % clips);
        if (!claim(loader, clip, 1))
            continue;
        if (add_blank(loader, clip))
            return true;
        claim(loader, clip, -1);
    }
    return VF_FAIL(&loader->error, VF_BAD_INPUT,
                   "no training clip can be read in place of the broken ones. Fix or restore the "
                   "files named above.");
}

// Gives each place its clip and lengths.
static bool lay_out(vf_loader *loader) {
    const int *clips = vf_sample(&loader->sampler, loader->step, &loader->error);
    int count = clips ? loader->settings.sampling.batch_size : 0;
    vf_batch_clear(batch_in_hand(loader));
    loader->spare = loader->settings.room;
    for (int place = 0; place < count; place++)
        claim(loader, clips[place], 1);
    for (int place = 0; place < count && loader->error.status == VF_OK; place++)
        if (!add_blank(loader, clips[place]) && claim(loader, clips[place], -1))
            add_stand_in(loader, place);
    return loader->error.status == VF_OK;
}

// A broken clip is no failure.
static bool fill_place(vf_loader *loader, int place, vf_error *error) {
    const vf_loader_settings *s = &loader->settings;
    const vf_batch *batch = batch_in_hand(loader);
    int clip = batch->clips[place];
    vf_error fault = {0};
    if (s->dataset->clips.items[clip].state == VF_CLIP_BROKEN)
        return true;
    for (int attempt = 0; attempt == 0 || vf_retry(&fault, attempt - 1); attempt++)
        if (vf_batch_fill(batch, place, &s->spec, s->dataset, example_key(loader, place), &fault))
            return true;
    return vf_dataset_blame(s->dataset, clip, &fault, error) &&
           (loader->faults[place] = vf_format(error, "%s", fault.message));
}

// Two threads must not open one clip, so all its places fall to whichever has the first.
static bool fill_clip(void *context, int64_t item, vf_error *error) {
    vf_loader *loader = context;
    const int *clips = batch_in_hand(loader)->clips;
    vf_shard own = loader->shard;
    int first = own.first + (int)item;
    for (int place = own.first; place < own.first + own.clips; place++) {
        if (clips[place] != clips[first])
            continue;
        if (place < first)
            return true;
        if (!fill_place(loader, place, error))
            return false;
    }
    return true;
}

// True if a clip has turned out broken.
static bool fill(vf_loader *loader) {
    vf_parallel_for(
        (vf_item_loop){loader->shard.clips, loader->settings.threads, fill_clip, .context = loader},
        &loader->error);
    int known = loader->complaints.count;
    for (int place = 0; place < loader->settings.sampling.batch_size; place++) {
        char *fault = loader->faults[place];
        if (fault && !VF_PUSH(loader->complaints, &loader->error, fault))
            vf_free(fault);
        loader->faults[place] = NULL;
    }
    return loader->complaints.count > known;
}

// A stand-in's lengths move the examples after it, so the batch is then made anew.
static void work(void *context) {
    vf_loader *loader = context;
    const vf_batch *batch = batch_in_hand(loader);
    if (!loader->is_laid_out) {
        loader->is_laid_out = true;
        loader->has_expected = lay_out(loader);
        memcpy(loader->expected, batch->lengths, (size_t)batch->count * sizeof *batch->lengths);
        return;
    }
    while (loader->error.status == VF_OK && fill(loader))
        lay_out(loader);
}

static void begin_batch(vf_loader *loader, int64_t step, bool whole) {
    const vf_loader_settings *s = &loader->settings;
    loader->step = step;
    loader->shard =
        whole || !s->shard.clips ? (vf_shard){.clips = s->sampling.batch_size} : s->shard;
    loader->is_laid_out = false;
    vf_worker_begin(loader->worker);
    vf_worker_begin(loader->worker);
}

int64_t vf_loader_thread_bytes(const vf_dataset *dataset) {
    return THREAD_BYTES + VF_RECORDING_BYTES + dataset->extra_bytes;
}

vf_loader *vf_loader_open(vf_loader_settings s, vf_error *error) {
    vf_loader *loader = vf_alloc(1, sizeof *loader, error);
    if (!loader)
        return NULL;
    loader->expected = vf_alloc(s.sampling.batch_size, sizeof *loader->expected, error);
    loader->faults = vf_alloc(s.sampling.batch_size, sizeof *loader->faults, error);
    for (int b = 0; b < VF_COUNT(loader->batches); b++)
        vf_batch_reserve(&loader->batches[b], &s.spec.fields, s.sampling.batch_size, s.room, error);
    vf_charge(vf_loader_thread_bytes(s.dataset));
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
    loader->sampler = (vf_sampler){settings.sampling};
    loader->worker = vf_worker_start(work, loader, error);
    if (loader->worker)
        begin_batch(loader, first_step, false);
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
    VF_FREE_ALL(loader->complaints.items, loader->faults, loader->expected, loader->sampler.order,
                loader);
}

void vf_loader_seek(vf_loader *loader, int64_t step, bool whole) {
    vf_worker_wait(loader->worker);
    begin_batch(loader, step, whole);
}

const vf_lengths *vf_loader_expected_lengths(vf_loader *loader) {
    vf_worker_wait_for_all_but(loader->worker, 1);
    return loader->has_expected ? loader->expected : NULL;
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
    const vf_batch *batch = batch_in_hand(loader);
    begin_batch(loader, loader->step + 1, false);
    return batch;
}
