#include "data/loader.h"

#include "base/random.h"
#include "base/worker.h"

// The thread's stack, and the heap that the C library keeps for it.
#define THREAD_BYTES (512 * VF_KIB)

struct vf_loader {
    vf_loader_settings settings;
    vf_worker *worker;
    vf_batch batches[2]; // by the step's parity

    // The worker's, while it is busy.
    int64_t step, epoch;
    int *order;
    VF_LIST(char *) complaints;
    vf_error error;
};

int64_t vf_loader_host_bytes(const vf_loader_settings *s) {
    int64_t floats = 0;
    for (int f = 0; f < s->field_count; f++)
        floats += s->field_floats[f] * s->batch_size;
    return 2 * floats * (int64_t)sizeof(float) + s->clips * (int64_t)sizeof(int) + THREAD_BYTES +
           VF_RECORDING_BYTES + s->dataset->tag_bytes;
}

static void shuffle(vf_loader *loader, int64_t epoch) {
    uint64_t key = vf_random(vf_random_key(loader->settings.seed, "shuffle"), (uint64_t)epoch);
    for (int i = 0; i < loader->settings.clips; i++) {
        int64_t other = vf_random_below(key, (uint64_t)i, i + 1);
        loader->order[i] = loader->order[other];
        loader->order[other] = i;
    }
    loader->epoch = epoch;
}

static bool load_example(vf_loader *loader, int clip, int place, vf_error *error) {
    const vf_loader_settings *s = &loader->settings;
    vf_batch *batch = &loader->batches[loader->step % 2];
    float *fields[VF_MAX_FIELDS];
    for (int f = 0; f < s->field_count; f++)
        fields[f] = batch->fields[f] + place * s->field_floats[f];
    uint64_t key = vf_random(vf_random_key(s->seed, "example"), (uint64_t)loader->step);
    vf_recording *recording = vf_dataset_open_clip(s->dataset, clip, s->level, error);
    bool ok = recording && s->make_example(s->context, recording, vf_random(key, (uint64_t)place),
                                           fields, error);
    vf_recording_close(recording);
    if (ok)
        batch->longest_seconds =
            fmax(batch->longest_seconds, s->dataset->clips.items[clip].seconds);
    return ok;
}

static bool fill_place(vf_loader *loader, int64_t position, int place) {
    const vf_loader_settings *s = &loader->settings;
    uint64_t key = vf_random(vf_random_key(s->seed, "stand-in"), (uint64_t)loader->step);
    int64_t elsewhere = vf_random_below(key, (uint64_t)place, s->clips);
    for (int tried = 0; tried <= s->clips; tried++) {
        int clip = loader->order[tried ? (elsewhere + tried) % s->clips : position];
        vf_error fault = {0};
        if (s->dataset->clips.items[clip].state == VF_CLIP_BROKEN)
            continue;
        if (load_example(loader, clip, place, &fault))
            return true;
        if (!vf_dataset_blame(s->dataset, clip, &fault, &loader->error))
            return false;
        char *complaint = vf_format(&loader->error, "%s", fault.message);
        if (!complaint || !VF_PUSH(loader->complaints, &loader->error, complaint)) {
            vf_free(complaint);
            return false;
        }
    }
    return VF_FAIL(&loader->error, VF_BAD_INPUT,
                   "no training clip can be read. Mend or restore the files named above.");
}

static void load_batch(void *context) {
    vf_loader *loader = context;
    const vf_loader_settings *s = &loader->settings;
    if (vf_epoch_of(s, loader->step) != loader->epoch)
        shuffle(loader, vf_epoch_of(s, loader->step));
    int64_t first = (loader->step - 1) % (s->clips / s->batch_size) * s->batch_size;
    loader->batches[loader->step % 2].longest_seconds = 0;
    for (int place = 0; place < s->batch_size; place++)
        if (!fill_place(loader, first + place, place))
            return;
}

vf_loader *vf_loader_start(vf_loader_settings settings, int64_t first_step, vf_error *error) {
    vf_loader *loader = vf_alloc(1, sizeof *loader, error);
    if (!loader)
        return NULL;
    *loader = (vf_loader){.settings = settings,
                          .step = first_step,
                          .epoch = -1,
                          .order = vf_alloc(settings.clips, sizeof(int), error)};
    for (int b = 0; b < VF_COUNT(loader->batches); b++)
        for (int f = 0; f < settings.field_count; f++)
            loader->batches[b].fields[f] =
                vf_alloc(settings.field_floats[f] * settings.batch_size, sizeof(float), error);
    loader->worker = error->status == VF_OK ? vf_worker_start(load_batch, loader, error) : NULL;
    if (!loader->worker) {
        vf_loader_stop(loader);
        return NULL;
    }
    vf_worker_begin(loader->worker);
    return loader;
}

void vf_loader_stop(vf_loader *loader) {
    if (!loader)
        return;
    vf_worker_stop(loader->worker);
    for (int b = 0; b < VF_COUNT(loader->batches); b++)
        for (int f = 0; f < loader->settings.field_count; f++)
            vf_free(loader->batches[b].fields[f]);
    for (int i = 0; i < loader->complaints.count; i++)
        vf_free(loader->complaints.items[i]);
    vf_free(loader->complaints.items);
    vf_free(loader->order);
    vf_free(loader);
}

void vf_loader_pause(vf_loader *loader) {
    vf_worker_wait(loader->worker);
}

const vf_batch *vf_loader_next(vf_loader *loader, const vf_log *log, vf_error *error) {
    vf_worker_wait(loader->worker);
    for (int i = 0; i < loader->complaints.count; i++) {
        vf_say(log, "leaving out a clip: %s", loader->complaints.items[i]);
        vf_free(loader->complaints.items[i]);
    }
    loader->complaints.count = 0;
    if (loader->error.status != VF_OK) {
        vf_error_set(error, loader->error.status, "%s", loader->error.message);
        return NULL;
    }
    const vf_batch *batch = &loader->batches[loader->step++ % 2];
    vf_worker_begin(loader->worker);
    return batch;
}
