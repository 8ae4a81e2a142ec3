// Small datasets, and what `check` makes of them.
#pragma once

#include "support/testing.h"

#include <sndfile.h>

enum {
    PCM = SF_FORMAT_WAV | SF_FORMAT_PCM_16,
    FLOAT = SF_FORMAT_WAV | SF_FORMAT_FLOAT,
    FLAC = SF_FORMAT_FLAC | SF_FORMAT_PCM_16,
    VORBIS = SF_FORMAT_OGG | SF_FORMAT_VORBIS,
    OPUS = SF_FORMAT_OGG | SF_FORMAT_OPUS,
};

// A voiced sound at 16 kHz, as FLAC, MP3 or else WAV by its name.
void write_clip(const char *path, double seconds);
// One second each; the paths are separated by spaces.
void write_second_clips(const char *paths);

// Runs ffmpeg with these arguments.
void ffmpeg(const char *pattern, ...) VF_PRINTF(1, 2);

// All of a file, mono, at its own rate.
typedef struct {
    float *samples;
    int64_t count;
    int rate;
} waveform;
waveform read_sound(const char *path);

// `rows` is what --list must print, with | for each tab. Returns the JSON report.
json_t *check_reading(const char *arguments, const char *layout, const char *rows);

// The skips must be these, in any order: for each, `where` and part of its reason.
#define CHECK_SKIPS(report, ...) check_skips(report, (const char *[]){__VA_ARGS__, NULL})
void check_skips(const json_t *report, const char *const *expected);

int repairs_of(const json_t *report, const char *key);

// The program must end with status 2, and say both.
void check_refusal(const char *arguments, const char *cause, const char *remedy);
