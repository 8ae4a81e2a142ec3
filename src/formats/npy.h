// NumPy's .npy files, for matrices of floating-point numbers.
#pragma once

#include "formats/floats.h"

// A comment at the end of the header, which NumPy passes over.
typedef struct {
    char text[128];
} vf_npy_note;

// Leading axes of size 1 are dropped.
typedef struct {
    vf_file file;
    vf_file_type type;
    int64_t rows, columns;
    bool by_column; // NumPy's fortran_order
    int64_t data_start;
    int rank;
    vf_npy_note note;
} vf_npy;

typedef struct {
    float min, max;
    uint64_t checksum; // whatever the order of the values
} vf_npy_stats;

// Goes by the file's first bytes.
bool vf_is_npy(const char *path);

// Closing `npy->file` is due even after a failure.
bool vf_npy_open(vf_npy *npy, const char *path, vf_error *error);

// Reads numbers in the order that they are stored.
bool vf_npy_read(const vf_npy *npy, int64_t first, int64_t count, float *values, vf_error *error);
// Reads all the values, and fails if one is not finite.
bool vf_npy_compute_stats(const vf_npy *npy, vf_npy_stats *stats, vf_error *error);

// Of float32, row by row. Closing `npy->file` is always due.
bool vf_npy_create(vf_npy *npy, const char *path, int64_t rows, int64_t columns, vf_npy_note note,
                   vf_error *error);
bool vf_npy_write(vf_npy *npy, int64_t first, int64_t count, const float *values, vf_error *error);
bool vf_npy_commit(vf_npy *npy, vf_error *error); // and sign
