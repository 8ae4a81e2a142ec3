// The stored mel that a vocoder takes for a clip, read with its repairs.
#pragma once

#include "audio/mel_file.h"
#include "data/dataset.h"

typedef struct {
    int bands;
    bool frames_first;
    float scale, offset, floor; // a value is read as max(scale * value + offset, floor)
    int64_t shift;              // frame t belongs with the audio's frame t + shift
    int64_t frames;             // that have audio
    uint64_t version;           // of the file
} vf_pair;

// A zeroed one is closed. vf_paired_mel_close is due even after a failure.
typedef struct {
    vf_pair pair;
    vf_mel_file file;
} vf_paired_mel;

// Takes the open `mel->file.npy` to be laid out as `mel->pair` says.
void vf_paired_mel_orient(vf_paired_mel *mel);
// Keeps the pair and the file's path with the clip, whose row this is.
bool vf_paired_mel_keep(const vf_paired_mel *mel, vf_dataset *dataset, int clip, const vf_row *row,
                        vf_error *error);

bool vf_paired_mel_open(vf_paired_mel *mel, const vf_dataset *dataset, int clip, vf_error *error);
void vf_paired_mel_close(vf_paired_mel *mel);

// Writes [count][bands].
bool vf_paired_mel_read(const vf_paired_mel *mel, int64_t first, int64_t count, float *frames,
                        vf_error *error);

// The note in the header of a mel that voicefit writes: the settings that a vocoder must share.
vf_npy_note vf_mel_note(const vf_mel_settings *settings);
// Those settings in words; null if another program wrote the file.
const char *vf_noted_settings(const vf_npy_note *note);
// For a file that has such a note.
bool vf_check_noted_settings(const vf_npy *npy, const vf_mel_settings *settings, vf_error *error);
