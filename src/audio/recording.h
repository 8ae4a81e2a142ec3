// Reads any stretch of an audio file as mono samples at a chosen rate, in constant memory.
#ifndef VF_AUDIO_RECORDING_H
#define VF_AUDIO_RECORDING_H

#include "base/error.h"
#include "base/numbers.h"

enum { VF_LOWEST_RATE = 1000, VF_HIGHEST_RATE = 768000 };

// A bound on what an open recording holds, its decoder and resampler included.
#define VF_RECORDING_BYTES (3 * VF_MIB)

typedef struct vf_recording vf_recording;

// In seconds.
typedef struct {
    double start, end;
} vf_span;

// What the file's header says.
typedef struct {
    int64_t samples;
    int rate, channels;
    int64_t tag_bytes; // held beyond VF_RECORDING_BYTES, for cover art and the like
} vf_audio_facts;

// Null, with `error` set, unless the file has at least one sample.
vf_recording *vf_recording_open(const char *path, int rate, vf_error *error);
void vf_recording_close(vf_recording *recording); // accepts null

vf_audio_facts vf_recording_facts(const vf_recording *recording);
int64_t vf_recording_length(const vf_recording *recording); // at the chosen rate

int vf_recording_rate(const vf_recording *recording);
void vf_recording_set_rate(vf_recording *recording, int rate);

// Multiplies all samples read from now on.
void vf_recording_set_gain(vf_recording *recording, float gain);

// Past the end come zeros. A stretch has the same samples however it was reached, to rounding.
bool vf_recording_read(vf_recording *recording, int64_t first, int64_t count, float *samples,
                       vf_error *error);

// Decodes the whole file, so it also finds any damage. Later reads are as if it had not.
bool vf_recording_peak(vf_recording *recording, float *peak, vf_error *error);

#endif
