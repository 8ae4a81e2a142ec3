#include "train/speech/listener.h"

#include "audio/container.h"
#include "audio/wav.h"
#include "base/folder.h"
#include "base/words.h"
#include "train/speech/codec_file.h"

#include <string.h>

#define FOLDER "voice"

enum { RECORDINGS_KEPT = 3, MOST_HEARD = 32 };

static bool write_copy(vf_recording *recording, const char *path, vf_error *error) {
    int64_t length = vf_recording_length(recording);
    vf_wav wav;
    bool ok = vf_wav_create(&wav, path, vf_recording_rate(recording), length, error);
    wav.rounds = true;
    ok = ok && vf_wav_append_recording(&wav, recording, 0, length, error) &&
         vf_wav_commit(&wav, error);
    vf_wav_close(&wav);
    return ok;
}

// In falling order of length. Returns how many.
static int choose_longest(const vf_dataset *d, int clips, int chosen[RECORDINGS_KEPT + 1],
                          vf_error *error) {
    const vf_clip *all = d->clips.items;
    vf_buffer room = {0}, first_room = {0};
    vf_row row, first;
    int count = 0;
    for (int clip = 0; clip < clips && vf_dataset_row(d, clip, &row, &room, error); clip++) {
        if (all[clip].state == VF_CLIP_BROKEN ||
            (!count && !vf_dataset_row(d, clip, &first, &first_room, error)) ||
            strcmp(row.speaker, first.speaker) != 0)
            continue;
        int place = count;
        for (; place > 0 && all[chosen[place - 1]].seconds < all[clip].seconds; place--)
            chosen[place] = chosen[place - 1];
        chosen[place] = clip;
        count = (int)vf_min(count + 1, RECORDINGS_KEPT);
    }
    vf_free(room.items);
    vf_free(first_room.items);
    return count;
}

bool vf_keep_recordings(vf_dataset *d, int clips, const char *run, vf_error *error) {
    int chosen[RECORDINGS_KEPT + 1], count = choose_longest(d, clips, chosen, error);
    char *folder = vf_format(error, "%s/" FOLDER, run);
    bool ok = folder && vf_make_folders(folder, error);
    for (int i = 0; ok && i < count; i++) {
        // The loader reports a clip that has broken since its codes were made.
        vf_recording *recording = vf_dataset_open_clip(d, chosen[i], 0, &(vf_error){0});
        char *path = vf_format(error, "%s/training-clip-%d.wav", folder, i + 1);
        ok = path && (!recording || write_copy(recording, path, error));
        vf_recording_close(recording);
        vf_free(path);
    }
    vf_free(folder);
    return error->status == VF_OK;
}

static bool add_path(vf_listener *l, const char *path, vf_error *error) {
    vf_recording *recording = vf_recording_open(path, VF_OWN_RATE, error);
    if (!recording)
        return false;
    l->extra_bytes = vf_max(l->extra_bytes, vf_recording_facts(recording).extra_bytes);
    vf_recording_close(recording);
    char *copy = vf_format(error, "%s", path);
    if (!copy || !VF_PUSH(l->paths, error, copy))
        vf_free(copy);
    return error->status == VF_OK;
}

static bool add_entry(void *listener, vf_entry entry, vf_error *error) {
    vf_listener *l = listener;
    return entry.is_folder || !vf_is_audio_name(entry.name) || l->paths.count == MOST_HEARD ||
           add_path(l, entry.path, error);
}

static bool find_recordings(vf_listener *l) {
    const vf_session *s = l->session;
    const char *given = s->job->options.speaker;
    char *shelf = vf_path_parent(vf_voice_path(&s->voice), s->error);
    char *run = shelf ? vf_path_parent(shelf, s->error) : NULL;
    char *own = run && strcmp(vf_path_name(shelf), "checkpoints") == 0
                    ? vf_format(s->error, "%s/" FOLDER, run)
                    : NULL;
    const char *place = given ? given : own;
    vf_path_kind kind = place ? vf_path_kind_of(place) : VF_PATH_ABSENT;
    if (kind == VF_PATH_FOLDER)
        vf_folder_visit_in_order(place, add_entry, l, s->error);
    else if (kind == VF_PATH_FILE)
        add_path(l, place, s->error);

    if (l->paths.count)
        vf_say(s->log, "speaking as %s in %s; --speaker PATH gives others.",
               vf_counted(l->paths.count, 0, "recording~").text, place);
    else if (given)
        vf_error_set(
            s->error, VF_BAD_INPUT,
            "--speaker %s: %s takes its speaker from recordings, and there are none there. "
            "Give an audio file, or a folder of some.",
            given, s->kind->name);
    else
        vf_refuse_unless_allowed(s->job->options.allowed, VF_RISK_ANY_SPEAKER, s->error,
                                 "%s has no recording of its speaker, so its voice would be "
                                 "arbitrary. Give an audio file, or a folder of some, with "
                                 "--speaker PATH.",
                                 vf_voice_path(&s->voice));
    vf_free(shelf);
    vf_free(run);
    vf_free(own);
    return s->error->status == VF_OK;
}

bool vf_listener_open(vf_listener *l, vf_session *s) {
    const vf_model *model = s->model;
    *l = (vf_listener){
        s, .extent = {vf_mel_frame_count(&model->features, model->codec.voice_samples)}};
    l->mel = vf_alloc(l->extent.frames * model->features.bands, sizeof(float), s->error);
    l->row = vf_alloc(model->codec.voice_channels, sizeof(float), s->error);
    l->mean = vf_alloc(model->codec.voice_channels, sizeof(float), s->error);
    return find_recordings(l) &&
           vf_routine_open(&l->routine, (vf_sketch){model, vf_codec_of(s->kind)->build_voice, 1},
                           &s->arena, l->extent, s->error);
}

void vf_listener_close(vf_listener *l) {
    while (l->paths.count)
        vf_free(l->paths.items[--l->paths.count]);
    vf_free(l->paths.items);
    vf_routine_close(&l->routine);
    vf_free(l->mel);
    vf_free(l->row);
    vf_free(l->mean);
    *l = (vf_listener){0};
}

void vf_tally_listener(vf_tally *tally, const vf_listener *l) {
    vf_tally_routine(tally, &l->routine);
    tally->host_bytes += vf_bytes_of(l->mel) + 2 * vf_bytes_of(l->row) +
                         (l->paths.count ? VF_RECORDING_BYTES + l->extra_bytes : 0);
}

// A long recording is cropped at random.
static bool hear(vf_listener *l, int index) {
    vf_session *s = l->session;
    vf_model *model = s->model;
    int64_t samples = model->codec.voice_samples;
    vf_recording *recording =
        vf_recording_open(l->paths.items[index], model->features.rate, s->error);
    int64_t slack = recording ? vf_max(vf_recording_length(recording) - samples, 0) : 0;
    int64_t first = vf_random_below(vf_random_key(model->seed, "crop"), (uint64_t)index, slack + 1);
    bool ok = recording && vf_recording_settle(recording, s->error) &&
              vf_codec_of(s->kind)->listen(model, recording, first, samples, l->mel, s->error);
    vf_recording_close(recording);
    return ok;
}

// Without any, it hears a flat mel.
bool vf_listen(vf_listener *l) {
    int count = (int)vf_max(l->paths.count, 1);
    for (int i = 0; i < count; i++) {
        if ((l->paths.count && !hear(l, i)) ||
            !vf_routine_run(&l->routine, &l->extent, (const void *[]){l->mel}, l->row,
                            l->session->error))
            return false;
        for (int channel = 0; channel < l->session->model->codec.voice_channels; channel++)
            l->mean[channel] += l->row[channel] / (float)count;
    }
    return true;
}
