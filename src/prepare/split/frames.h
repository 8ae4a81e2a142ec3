// Speech as it is compared: a short vector for each 20 ms, with the voice's own colour taken out.
// Pauses are cut down to a few frames, so their lengths do not matter.
#pragma once

#include "audio/mel.h"
#include "prepare/split/tokens.h"

enum {
    VF_FRAME_RATE = 50,
    VF_FRAME_FFT_SIZE = 256,
    VF_FRAME_BANDS = 20,
    VF_CEPSTRA = 8,
    VF_FEATURES = 2 * VF_CEPSTRA,
    VF_FEATURE_LENGTH = 1024,
};

typedef struct {
    int16_t features[VF_FEATURES]; // a vector of length VF_FEATURE_LENGTH
    int32_t place; // if heard, its frame of the envelope; if spoken, how many tokens have begun
    bool hushed;
    bool paused;   // if heard: in a hush too long to be part of a word
    uint8_t after; // if spoken: a vf_break, which is none except on the last frame of a token
} vf_frame;

typedef VF_LIST(vf_frame) vf_frames;

// Frames are made in three steps: mels with these settings, for speech of about this amplitude; a
// frame of each; and, once all are in a list, vf_frames_finish.
vf_mel_settings vf_frame_settings(int rate, double amplitude);

typedef struct {
    float at[VF_CEPSTRA][VF_FRAME_BANDS];
} vf_cosines;

vf_cosines vf_cosines_make(void);
vf_frame vf_frame_of(const vf_cosines *cosines, const float *mels);
void vf_frames_finish(vf_frames *list);

// Gives a frame the direction of a vector.
void vf_frame_point(vf_frame *frame, const float *vector);

// Makes one frame of each `stride`.
bool vf_frames_pool(const vf_frames *frames, int stride, vf_frames *pooled, vf_error *error);

// From 0 for the same sound, through VF_FEATURE_LENGTH for unrelated ones, to twice that.
static inline int vf_frame_distance(const vf_frame *a, const vf_frame *b) {
    int product = 0;
#pragma omp simd reduction(+ : product) simdlen(8)
    for (int i = 0; i < VF_FEATURES; i++)
        product += a->features[i] * b->features[i];
    return (int)((unsigned)(VF_FEATURE_LENGTH * VF_FEATURE_LENGTH - product) / VF_FEATURE_LENGTH);
}

// What a heard frame is matched with.
typedef struct {
    int spoken;
    bool waiting; // after that frame, through a pause or speech that has no words
} vf_match;
