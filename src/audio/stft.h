// The power spectra of windowed frames, several at once, each in its own lane of a vector. That is
// several times faster than KISS FFT, and a frame's result does not depend on its neighbours.
#pragma once

#include "base/error.h"

enum { VF_LANES = 4 };

typedef float vf_lanes __attribute__((vector_size(VF_LANES * sizeof(float))));

// Tables, which any number of threads may share. A zeroed one is closed, and vf_stft_close is due
// even after a failure.
typedef struct {
    int size;
    float *window;         // for the owner to fill
    struct vf_root *roots; // of unity, clockwise
} vf_stft;

bool vf_stft_open(vf_stft *stft, int size, vf_error *error);
void vf_stft_close(vf_stft *stft);

// In vectors.
int64_t vf_stft_scratch_size(const vf_stft *stft);

// Returns the powers of size / 2 + 1 bins, which lie in `scratch`.
vf_lanes *vf_stft_powers(const vf_stft *stft, const float *const frames[VF_LANES],
                         vf_lanes *scratch);

// Adds `epsilon` to each, and takes the square root.
void vf_powers_to_magnitudes(vf_lanes *powers, int count, float epsilon);

// Copies the first lanes of `count` vectors to a row each.
void vf_lanes_to_rows(const vf_lanes *vectors, int count, int lanes, float *rows);
