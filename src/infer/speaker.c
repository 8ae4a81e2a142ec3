#include "infer/speaker.h"

#include "audio/container.h"
#include "audio/wav.h"
#include "infer/stored_speaker.h"
#include "os/folder.h"
#include "session/text.h"

#define FOLDER "voice"
#define STORED_ENDING ".pth"

enum { RECORDINGS_KEPT = 3, MAX_RECORDINGS = 32 };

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

static bool add_path(vf_speaker *speaker, const char *path, vf_error *error) {
    vf_recording *recording = vf_recording_open(path, VF_OWN_RATE, error);
    if (!recording)
        return false;
    speaker->decoder_bytes = vf_max(speaker->decoder_bytes,
                                    VF_RECORDING_BYTES + vf_recording_facts(recording).extra_bytes);
    vf_recording_close(recording);
    char *copy = vf_format(error, "%s", path);
    if (!copy || !VF_PUSH(speaker->paths, error, copy))
        vf_free(copy);
    return error->status == VF_OK;
}

static bool add_entry(void *context, vf_entry entry, vf_error *error) {
    vf_speaker *speaker = context;
    if (!entry.is_folder && !speaker->stored && vf_ends_with(entry.name, STORED_ENDING))
        return (speaker->stored = vf_format(error, "%s", entry.path)) != NULL;
    return entry.is_folder || !vf_is_audio_name(entry.name) ||
           speaker->paths.count == MAX_RECORDINGS || add_path(speaker, entry.path, error);
}

// Recordings, or else a stored speaker.
static void look_in(vf_speaker *speaker, const char *place, vf_error *error) {
    vf_path_kind kind = vf_path_kind_of(place);
    if (kind == VF_PATH_FOLDER)
        vf_folder_visit_in_order(place, add_entry, speaker, error);
    else if (kind == VF_PATH_FILE && vf_ends_with(place, STORED_ENDING))
        speaker->stored = vf_format(error, "%s", place);
    else if (kind == VF_PATH_FILE)
        add_path(speaker, place, error);
}

// Takes a --speaker that is no path as FILE.pth:NAME, or as a name in the voice's own file of
// speakers. Returns the name.
static const char *look_up(vf_speaker *speaker, const vf_session *s, const char *given) {
    const char *ending = strstr(given, STORED_ENDING ":");
    if (ending) {
        const char *colon = ending + strlen(STORED_ENDING);
        speaker->stored = vf_format(s->error, "%.*s", (int)(colon - given), given);
        return colon + 1;
    }
    const char *file = s->type->speakers_file;
    char *folder = file ? vf_path_parent(vf_checkpoint_path(&s->checkpoint), s->error) : NULL;
    if (folder && vf_has_entry(folder, file, VF_PATH_FILE))
        speaker->stored = vf_format(s->error, "%s/%s", folder, file);
    vf_free(folder);
    return given;
}

// Null if the voice is no run.
static char *own_recordings(const vf_session *s) {
    char *folder = vf_path_parent(vf_checkpoint_path(&s->checkpoint), s->error);
    char *run = folder ? vf_path_parent(folder, s->error) : NULL;
    char *own = run && strcmp(vf_path_name(folder), "checkpoints") == 0
                    ? vf_format(s->error, "%s/" FOLDER, run)
                    : NULL;
    VF_FREE_ALL(folder, run);
    return own;
}

static bool asks_for_random(const vf_session *s) {
    const char *given = s->options->speaker;
    return s->type->has_random_speakers && given && strcmp(given, "random") == 0;
}

static void do_without_recordings(const vf_session *s) {
    if (asks_for_random(s))
        vf_logf(s->log, "speaking as a random speaker; --seed draws another.");
    else if (s->options->speaker)
        vf_error_set(
            s->error, VF_BAD_INPUT,
            "--speaker %s: %s takes its speaker from recordings, and there are none there. "
            "Give an audio file, or a folder of some.",
            s->options->speaker, s->type->name);
    else
        vf_refuse_unless_allowed(s->options->allowed, VF_RISK_ANY_SPEAKER, s->error,
                                 "%s has no recording of its speaker, so its voice would be "
                                 "arbitrary. Give an audio file, or a folder of some, with "
                                 "--speaker PATH%s.",
                                 vf_checkpoint_path(&s->checkpoint),
                                 s->type->speakers_file         ? ", or a stored speaker's name"
                                 : s->type->has_random_speakers ? ", or give --speaker random"
                                                                : "");
}

static bool find_speaker(vf_speaker *speaker, const vf_session *s) {
    const char *given = s->options->speaker, *name = NULL;
    char *own = given ? NULL : own_recordings(s);
    const char *place = given ? given : own;
    speaker->embedding = vf_alloc(vf_speaker_floats(s->model), sizeof(float), s->error);
    if (given && vf_path_kind_of(given) == VF_PATH_ABSENT)
        name = look_up(speaker, s, given);
    else if (place)
        look_in(speaker, place, s->error);

    s->model->lacks_recordings = !speaker->paths.count && !speaker->stored;
    if (speaker->paths.count)
        vf_logf(s->log, "speaking as %s in %s; --speaker PATH gives others.",
                vf_counted(speaker->paths.count, 0, "recording~").text, place);
    else if (!speaker->stored)
        do_without_recordings(s);
    else if (speaker->embedding &&
             vf_read_stored_speaker(s->model, speaker->stored, name, speaker->embedding, s->error))
        vf_logf(s->log, "speaking as %s in %s.", name ? name : "the speaker", speaker->stored);
    vf_free(own);
    return s->error->status == VF_OK;
}

static bool fail_with_speakers(const vf_session *s, const char *name) {
    const json_t *names = vf_speaker_names(s);
    char *list = vf_json_text(names, 0, s->error);
    if (!s->model->speakers)
        vf_error_set(s->error, VF_BAD_INPUT, "%s has only one speaker. Leave --speaker out.",
                     vf_checkpoint_path(&s->checkpoint));
    else if (!json_array_size(names))
        vf_error_set(s->error, VF_BAD_INPUT,
                     "%s has no speaker \"%s\". Give a number from 0 to %d.",
                     vf_checkpoint_path(&s->checkpoint), name, s->model->speakers - 1);
    else if (list)
        vf_error_set(s->error, VF_BAD_INPUT, "%s has no speaker \"%s\". Give one of %.1000s.",
                     vf_checkpoint_path(&s->checkpoint), name, list);
    vf_free(list);
    return false;
}

static bool choose_row(vf_speaker *speaker, const vf_session *s) {
    const char *name = s->options->speaker;
    if (name)
        return (s->model->speakers && (speaker->row = vf_speaker_number(s, name)) >= 0) ||
               fail_with_speakers(s, name);
    const json_t *names = vf_speaker_names(s);
    speaker->row = (int)vf_max(vf_speaker_number(s, ""), 0); // that of a dataset without names
    while (s->model->speakers && speaker->row + 1 < (int)json_array_size(names) &&
           json_is_null(json_array_get(names, (size_t)speaker->row)))
        speaker->row++;
    name = vf_speaker_name(s, speaker->row);
    if (s->model->speakers)
        vf_logf(s->log, "speaking as \"%s\"; --speaker chooses another.", name ? name : "0");
    return true;
}

bool vf_speaker_choose(vf_speaker *speaker, const vf_session *s) {
    return s->type->embed_speaker ? find_speaker(speaker, s) : choose_row(speaker, s);
}

static vf_recording *open_recording(void *context, int index, vf_error *error) {
    vf_speaker *speaker = context;
    vf_recording_close(speaker->recording);
    speaker->recording = vf_recording_open(speaker->paths.items[index], speaker->rate, error);
    return speaker->recording && vf_recording_find_mixing(speaker->recording, error)
               ? speaker->recording
               : NULL;
}

bool vf_speaker_embed(vf_speaker *speaker, vf_session *s) {
    if (!s->type->embed_speaker || (speaker->stored && !speaker->paths.count))
        return true;
    speaker->rate = s->model->features.rate;
    vf_reference_clips clips = {speaker->paths.count, open_recording, speaker};
    bool ok = s->type->embed_speaker(s->model, &s->runner, &clips, speaker->embedding, s->error);
    vf_recording_close(speaker->recording);
    speaker->recording = NULL;
    return ok;
}

void vf_speaker_close(vf_speaker *speaker) {
    while (speaker->paths.count)
        vf_free(speaker->paths.items[--speaker->paths.count]);
    VF_FREE_ALL(speaker->paths.items, speaker->stored, speaker->embedding);
}
