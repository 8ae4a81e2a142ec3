// What is known of an audio file before it is decoded, and the limits of what is read.
#pragma once

#include "base/common.h"

enum {
    VF_MIN_RATE = 1000,
    VF_MAX_RATE = 768000,
    VF_MAX_CHANNELS = 128,
    VF_MAX_AUDIO_SECONDS = 72 * 3600,
};

// In seconds.
typedef struct {
    double start, end;
} vf_span;

#define VF_WHOLE ((vf_span){0, INFINITY})

// What a file's header says.
typedef struct {
    int64_t samples;
    int32_t rate;
    int32_t extra_bytes; // that reading it holds beyond the usual, for cover art or ffmpeg
    uint8_t channels;
    uint8_t container;              // for vf_container_of
    uint8_t bits;                   // of an uncompressed sample; 0 if it has no such size
    uint8_t is_float, needs_ffmpeg; // not bool, since any byte may come back from a file
} vf_audio_facts;
