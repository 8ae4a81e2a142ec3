// An audio file's own samples, whatever its format: interleaved floats with a full scale of 1.
#ifndef VF_AUDIO_DECODER_H
#define VF_AUDIO_DECODER_H

#include "base/error.h"
#include "base/numbers.h"

#include <math.h>

enum {
    VF_LOWEST_RATE = 1000,
    VF_HIGHEST_RATE = 768000,
    VF_MOST_CHANNELS = 128,
    VF_LONGEST_SECONDS = 72 * 3600,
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

typedef struct vf_decoder vf_decoder;

// Samples count from the span's start, and its end may lie past the file's. Null, with `error` set,
// unless there is at least one.
vf_decoder *vf_decoder_open(const char *path, vf_span span, vf_error *error);
void vf_decoder_close(vf_decoder *decoder); // accepts null

// The facts of a whole file, if they can be had within half a MiB and without ffmpeg. Otherwise,
// and if the file is faulty, `facts` is left as it is.
void vf_audio_glance(const char *path, vf_audio_facts *facts);

const vf_audio_facts *vf_decoder_facts(const vf_decoder *decoder); // of the span

// The samples must all be there. Reading on from the last call is the fast way.
bool vf_decoder_read(vf_decoder *decoder, int64_t first, int64_t count, float *interleaved,
                     vf_error *error);

// A decoder that has been used may round differently from a new one. This makes it new.
void vf_decoder_forget(vf_decoder *decoder);

// Fails with the file's name, `cause`, and a remedy.
bool vf_decoder_blame(const vf_decoder *decoder, const char *cause, vf_error *error);

#endif
