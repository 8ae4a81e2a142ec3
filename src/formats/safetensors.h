// The safetensors format: a length, a JSON header, then the tensors' bytes. Tensors are read and
// written in pieces, so a file is never held in memory.
#ifndef VF_FORMATS_SAFETENSORS_H
#define VF_FORMATS_SAFETENSORS_H

#include "formats/floats.h"
#include "formats/json.h"

enum { VF_FILE_MAX_RANK = 8 };

typedef struct {
    char *name;
    vf_file_type type;
    int rank;
    int64_t sizes[VF_FILE_MAX_RANK];
    int64_t elements, offset; // the offset is from the end of the header
} vf_file_tensor;

// A zeroed one is empty. vf_safetensors_close is due even after a failure.
typedef struct {
    vf_file file;
    VF_LIST(vf_file_tensor) tensors;
    json_t *metadata; // an object of strings, or null
    int64_t data_start, data_bytes;
} vf_safetensors;

bool vf_safetensors_open(vf_safetensors *s, const char *path, vf_error *error);
const vf_file_tensor *vf_safetensors_find(const vf_safetensors *s, const char *name);
const char *vf_safetensors_note(const vf_safetensors *s, const char *key); // may be null
bool vf_safetensors_read(const vf_safetensors *s, const vf_file_tensor *tensor, int64_t first,
                         int64_t count, float *values, vf_error *error);

// To write float32 and int64 tensors: declare them and the notes, create the file, write the values
// in any order, and commit `s->file`.
bool vf_safetensors_declare(vf_safetensors *s, const char *prefix, const char *name, int rank,
                            const int64_t *sizes, vf_error *error);
bool vf_safetensors_declare_integers(vf_safetensors *s, const char *prefix, const char *name,
                                     int rank, const int64_t *sizes, vf_error *error);
bool vf_safetensors_add_note(vf_safetensors *s, const char *key, const char *text, vf_error *error);
bool vf_safetensors_create(vf_safetensors *s, const char *path, vf_error *error);
bool vf_safetensors_write(vf_safetensors *s, const vf_file_tensor *tensor, int64_t first,
                          int64_t count, const float *values, vf_error *error);

void vf_safetensors_close(vf_safetensors *s);

typedef struct {
    char text[VF_FILE_MAX_RANK * 22 + 3];
} vf_sizes_phrase;

vf_sizes_phrase vf_sizes_text(int rank, const int64_t *sizes); // "[512, 80, 7]"
bool vf_has_sizes(const vf_file_tensor *tensor, int rank, const int64_t *sizes);

#endif
