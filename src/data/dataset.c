#include "data/dataset.h"

#include "base/random.h"
#include "data/layout.h"

#include <float.h>
#include <string.h>

enum { MOST_SKIPS_SHOWN = 20 };

typedef struct {
    vf_dataset *dataset;
    const vf_log *log;
    int skipped, resampled, upsampled, mixed_down;
    double seconds;
} census;

static void skip(void *context, const char *reason) {
    census *c = context;
    if (c->skipped++ < MOST_SKIPS_SHOWN)
        vf_say(c->log, "skipping a clip: %s", reason);
}

static bool append(vf_dataset *dataset, const char *path, float seconds, vf_error *error) {
    vf_clip clip = {dataset->paths.count, seconds};
    int bytes = (int)strlen(path) + 1;
    if (!VF_RESERVE(dataset->paths, (int64_t)dataset->paths.count + bytes, error))
        return false;
    memcpy(dataset->paths.items + clip.path, path, (size_t)bytes);
    dataset->paths.count += bytes;
    return VF_PUSH(dataset->clips, error, clip);
}

static bool admit(void *context, const char *path, vf_error *error) {
    census *c = context;
    vf_dataset *dataset = c->dataset;
    if (dataset->unopened)
        return append(dataset, path, 0, error);
    vf_error fault = {0};
    vf_recording *recording = vf_recording_open(path, dataset->rate, &fault);
    if (!recording) {
        if (fault.status == VF_NO_FIT)
            return VF_FAIL(error, fault.status, "%s", fault.message);
        skip(c, fault.message);
        return true;
    }
    vf_audio_facts facts = vf_recording_facts(recording);
    vf_recording_close(recording);
    double seconds = (double)facts.samples / facts.rate;
    c->seconds += seconds;
    c->resampled += facts.rate != dataset->rate;
    c->upsampled += facts.rate < dataset->rate;
    c->mixed_down += facts.channels > 1;
    dataset->tag_bytes = vf_max(dataset->tag_bytes, facts.tag_bytes);
    return append(dataset, path, (float)seconds, error);
}

bool vf_dataset_add(vf_dataset *dataset, const char *path, const vf_log *log, vf_error *error) {
    census c = {.dataset = dataset, .log = log};
    int before = dataset->clips.count;
    const char *layout = vf_layout_visit(path, (vf_clip_visitor){admit, skip, &c}, error);
    if (!layout)
        return false;
    int clips = dataset->clips.count - before;
    if (c.skipped > MOST_SKIPS_SHOWN)
        vf_say(log, "skipping %d more clips; mend those above to see the next.",
               c.skipped - MOST_SKIPS_SHOWN);
    if (clips == 0)
        return VF_FAIL(
            error, VF_BAD_INPUT,
            "%s has no usable clips (read as %s; %d skipped). Give a folder of WAV, FLAC, "
            "Ogg or MP3 files, or one with metadata.csv and wavs/.",
            path, layout, c.skipped);
    vf_say(log, "%s: %s, %d clip%s, %.1f minutes, %d skipped.", path, layout, clips,
           clips == 1 ? "" : "s", c.seconds / 60, c.skipped);
    if (c.mixed_down)
        vf_say(log, "mixing %d of them down to mono.", c.mixed_down);
    if (c.resampled)
        vf_say(log, "resampling %d of them to %d Hz.", c.resampled, dataset->rate);
    if (c.upsampled)
        vf_say(log,
               "%d were recorded at a lower rate, so the voice will lack the highest frequencies.",
               c.upsampled);
    return true;
}

void vf_dataset_free(vf_dataset *dataset) {
    vf_free(dataset->clips.items);
    vf_free(dataset->paths.items);
    *dataset = (vf_dataset){0};
}

int64_t vf_dataset_host_bytes(const vf_dataset *dataset) {
    return vf_bytes_of(dataset->clips.items) + vf_bytes_of(dataset->paths.items);
}

uint32_t vf_dataset_fingerprint(const vf_dataset *dataset) {
    uint64_t hash = 0;
    for (int i = 0; i < dataset->clips.count; i++)
        hash = vf_random(hash, (uint64_t)(1e5 * dataset->clips.items[i].seconds));
    return (uint32_t)hash | 1;
}

void vf_dataset_set_aside(vf_dataset *dataset, int count) {
    vf_clip *clips = dataset->clips.items;
    for (int i = 0; i < count; i++) {
        int last = dataset->clips.count - 1 - i;
        int64_t chosen = vf_random_below(vf_hash("validation"), (uint64_t)i, last + 1);
        vf_clip moved = clips[chosen];
        clips[chosen] = clips[last];
        clips[last] = moved;
    }
}

vf_recording *vf_dataset_open_clip(vf_dataset *dataset, int index, float level, vf_error *error) {
    vf_clip *clip = &dataset->clips.items[index];
    vf_recording *recording =
        vf_recording_open(dataset->paths.items + clip->path, dataset->rate, error);
    if (!recording ||
        (clip->state != VF_CLIP_SOUND && !vf_recording_peak(recording, &clip->peak, error))) {
        vf_recording_close(recording);
        return NULL;
    }
    clip->state = VF_CLIP_SOUND;
    vf_recording_set_gain(recording, clip->peak >= FLT_MIN ? level / clip->peak : 1);
    return recording;
}

bool vf_dataset_blame(vf_dataset *dataset, int clip, const vf_error *fault, vf_error *error) {
    if (fault->status != VF_BAD_INPUT)
        return VF_FAIL(error, fault->status, "%s", fault->message);
    dataset->clips.items[clip].state = VF_CLIP_BROKEN;
    return true;
}
