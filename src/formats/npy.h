// NumPy's .npy files, for matrices of floating-point numbers.
#ifndef VF_FORMATS_NPY_H
#define VF_FORMATS_NPY_H

#include "formats/floats.h"

// Leading axes of size 1 are dropped.
typedef struct {
    vf_file file;
    vf_file_type type;
    int64_t rows, columns;
    bool by_column; // NumPy's fortran_order
    int64_t data_start;
} vf_npy;

// Goes by the file's first bytes.
bool vf_is_npy(const char *path);

// Closing `npy->file` is due even after a failure.
bool vf_npy_open(vf_npy *npy, const char *path, vf_error *error);

// Reads numbers in the order that they are stored.
bool vf_npy_read(const vf_npy *npy, int64_t first, int64_t count, float *values, vf_error *error);

#endif
