// Named tensors in a file of any format. They are read in pieces, so a file is never held in
// memory.
#ifndef VF_FORMATS_TENSOR_FILE_H
#define VF_FORMATS_TENSOR_FILE_H

#include "formats/floats.h"
#include "formats/json.h"

enum { VF_FILE_MAX_RANK = 8 };

typedef struct {
    char *name;
    vf_file_type type;
    int rank;
    int64_t sizes[VF_FILE_MAX_RANK];
    int64_t elements, offset; // the offset is from `data_start`

    // Only for tensors from PyTorch's files.
    int64_t strides[VF_FILE_MAX_RANK]; // in elements
    bool is_strided;                   // otherwise they lie in order, without gaps
    bool is_in_partner;
    int norms_of; // unless 0, it holds the lengths of the rows of tensor number norms_of - 1
} vf_file_tensor;

// A zeroed one is empty. vf_tensor_file_close is due even after a failure.
typedef struct {
    vf_file file;
    vf_file partner; // where a model's tensors are spread over two files
    VF_LIST(vf_file_tensor) tensors;
    json_t *metadata; // an object of strings, or null
    int64_t data_start, data_bytes;
} vf_tensor_file;

bool vf_tensor_file_add(vf_tensor_file *s, vf_file_tensor tensor, const char *prefix,
                        const char *name, vf_error *error);
const vf_file_tensor *vf_tensor_file_find(const vf_tensor_file *s, const char *name);
const char *vf_tensor_file_note(const vf_tensor_file *s, const char *key); // may be null
bool vf_tensor_file_read(const vf_tensor_file *s, const vf_file_tensor *tensor, int64_t first,
                         int64_t count, float *values, vf_error *error);
void vf_tensor_file_close(vf_tensor_file *s);

typedef struct {
    char text[VF_FILE_MAX_RANK * 22 + 3];
} vf_sizes_phrase;

vf_sizes_phrase vf_sizes_text(int rank, const int64_t *sizes); // "[512, 80, 7]"
bool vf_has_sizes(const vf_file_tensor *tensor, int rank, const int64_t *sizes);

#endif
