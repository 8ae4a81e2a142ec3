// The mel frames in a .npy file, a stretch at a time.
#pragma once

#include "audio/mel.h"
#include "formats/npy.h"

// A zeroed one is closed. vf_mel_file_close is due even after a failure.
typedef struct {
    vf_npy npy;
    vf_npy_stats values;
    int bands;
    int64_t frames;
    bool frames_adjacent; // whether a band's frames lie side by side in the file
} vf_mel_file;

// Takes [bands, frames] or its transpose, and reads it through once to see that all is finite.
bool vf_mel_file_open(vf_mel_file *file, const char *path, vf_mel_settings settings,
                      const vf_log *log, vf_error *error);
void vf_mel_file_close(vf_mel_file *file);

// Refuses values that betray another convention than natural logarithms.
bool vf_mel_check_range(const char *path, vf_npy_stats values, float floor, const char *remedy,
                        vf_error *error);

// Writes [count][bands].
bool vf_mel_file_read(const vf_mel_file *file, int64_t first, int64_t count, float *frames,
                      vf_error *error);
