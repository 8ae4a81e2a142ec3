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
    int64_t step;
    vf_sampler sampler;
    VF_LIST(char *) complaints;
    vf_error error;
};

int64_t vf_loader_host_bytes(const vf_loader_settings *s) {
    int64_t floats = 0;
    for (int f = 0; f < s->field_count; f++)
        floats += s->field_floats[f] * s->sampling.batch_size;
    return 2 * floats * (int64_t)sizeof(float) +
           vf_sampler_host_bytes(s->dataset->clips.capacity, s->sampling.batch_size) +
           THREAD_BYTES + VF_RECORDING_BYTES + s->dataset->extra_bytes;
}

static bool load_example(vf_loader *loader, int clip, int place, vf_error *error) {
    const vf_loader_settings *s = &loader->settings;
    vf_batch *batch = &loader->batches[loader->step % 2];
    float *fields[VF_MAX_FIELDS];
    for (int f = 0; f < s->field_count; f++)
        fields[f] = batch->fields[f] + place * s->field_floats[f];
    uint64_t key = vf_random(vf_random_key(s->sampling.seed, "example"), (uint64_t)loader->step);
    vf_recording *recording = vf_dataset_open_clip(s->dataset, clip, s->level, error);
    bool ok = recording && s->make_example(s->context, recording, vf_random(key, (uint64_t)place),
                                           fields, error);
    vf_recording_close(recording);
    if (ok)
        batch->longest_seconds =
            fmax(batch->longest_seconds, s->dataset->clips.items[clip].seconds);
    return ok;
}

static bool fill_place(vf_loader *loader, int sampled, int place) {
    const vf_loader_settings *s = &loader->settings;
    uint64_t key = vf_random(vf_random_key(s->sampling.seed, "stand-in"), (uint64_t)loader->step);
    int clips = s->sampling.clip_count;
    int64_t elsewhere = vf_random_below(key, (uint64_t)place, clips);
    for (int tried = 0; tried <= clips; tried++) {
        int clip = tried ? (int)((elsewhere + tried) % clips) : sampled;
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
    const int *clips = vf_sample(&loader->sampler, loader->step, &loader->error);
    loader->batches[loader->step % 2].longest_seconds = 0;
    for (int place = 0; clips && place < loader->settings.sampling.batch_size; place++)
        if (!fill_place(loader, clips[place], place))
            return;
}

vf_loader *vf_loader_start(vf_loader_settings settings, int64_t first_step, vf_error *error) {
    vf_loader *loader = vf_alloc(1, sizeof *loader, error);
    if (!loader)
        return NULL;
    *loader = (vf_loader){.settings = settings, .step = first_step, .sampler = {settings.sampling}};
    for (int b = 0; b < VF_COUNT(loader->batches); b++)
        for (int f = 0; f < settings.field_count; f++)
            loader->batches[b].fields[f] = vf_alloc(
                settings.field_floats[f] * settings.sampling.batch_size, sizeof(float), error);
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
    vf_free(loader->sampler.order);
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
        vf_pass_on(error, &loader->error);
        return NULL;
    }
    const vf_batch *batch = &loader->batches[loader->step++ % 2];
    vf_worker_begin(loader->worker);
    return batch;
}
