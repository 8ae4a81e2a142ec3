#include "data/mels/paired.h"

#include "base/strings.h"

#define NOTE_START "voicefit mel 1: "

void vf_paired_mel_orient(vf_paired_mel *mel) {
    vf_mel_file *file = &mel->file;
    file->bands = mel->pair.bands;
    file->frames = mel->pair.frames_first ? file->npy.rows : file->npy.columns;
    file->frames_adjacent = mel->pair.frames_first == file->npy.by_column;
}

bool vf_paired_mel_keep(const vf_paired_mel *mel, vf_dataset *d, int clip, const vf_row *row,
                        vf_error *error) {
    const char *path = mel->file.npy.file.path;
    vf_sample_info info = {
        .pair = vf_record_log_add(&d->rows, &mel->pair, sizeof mel->pair, &path, 1, error)};
    return info.pair && vf_dataset_set_info(d, &d->clips.items[clip], row, info, &(int){0}, error);
}

bool vf_paired_mel_open(vf_paired_mel *mel, const vf_dataset *d, int clip, vf_error *error) {
    *mel = (vf_paired_mel){0};
    vf_buffer scratch = {0};
    vf_sample_info info;
    const char *path = NULL;
    bool ok = vf_dataset_info(d, clip, &info, error);
    ok = ok && vf_record_log_get(&d->rows, info.pair, &mel->pair, sizeof mel->pair, &path, 1,
                                 &scratch, error);
    ok = ok && vf_npy_open(&mel->file.npy, path, error);
    if (ok && vf_stamp_of(path).version != mel->pair.version)
        ok = VF_FAIL(error, VF_BAD_INPUT,
                     "%s has changed since the run began. Run the same command again to use it.",
                     path);
    vf_paired_mel_orient(mel);
    vf_free(scratch.items);
    return ok;
}

void vf_paired_mel_close(vf_paired_mel *mel) {
    vf_mel_file_close(&mel->file);
}

bool vf_paired_mel_read(const vf_paired_mel *mel, int64_t first, int64_t count, float *frames,
                        vf_error *error) {
    const vf_pair *pair = &mel->pair;
    if (!vf_mel_file_read(&mel->file, first, count, frames, error))
        return false;
    for (int64_t i = 0; i < count * pair->bands; i++)
        frames[i] = fmaxf(pair->scale * frames[i] + pair->offset, pair->floor);
    return true;
}

vf_npy_note vf_mel_note(const vf_mel_settings *s) {
    vf_npy_note note;
    snprintf(note.text, sizeof note.text,
             NOTE_START "rate %d, FFT %d, window %d, hop %d, bands from %.0f to %.0f Hz", s->rate,
             s->fft_size, s->window_size, s->hop, s->low_hz, s->high_hz);
    return note;
}

const char *vf_noted_settings(const vf_npy_note *note) {
    return vf_starts_with(note->text, NOTE_START) ? note->text + strlen(NOTE_START) : NULL;
}

bool vf_check_noted_settings(const vf_npy *npy, const vf_mel_settings *settings, vf_error *error) {
    vf_npy_note wanted = vf_mel_note(settings);
    return strcmp(npy->note.text, wanted.text) == 0 ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "%s was made with %s, but the vocoder takes %s. Give the two models the same "
                   "settings.",
                   npy->file.path, vf_noted_settings(&npy->note), vf_noted_settings(&wanted));
}
