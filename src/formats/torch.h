// The files of torch.save, both the zip archive and the older stream. Only the pickle is held in
// memory; a tensor is found in the file and read from there.
#pragma once

#include "formats/archive.h"
#include "formats/pickle.h"
#include "formats/tensor_file.h"

typedef struct {
    const char *key;
    vf_py id;
    vf_file_part part;
} vf_torch_storage;

// vf_torch_close is due even after a failure.
typedef struct {
    const vf_file *file;
    vf_pickle pickle;
    vf_py root;
    VF_LIST(vf_torch_storage) storages; // in order of their keys
} vf_torch;

// By its first bytes.
bool vf_is_torch_file(const vf_file *file);

// The file must outlive it.
bool vf_torch_open(vf_torch *t, const vf_file *file, vf_error *error);
void vf_torch_close(vf_torch *t);

// Describes a value of the kind VF_PY_TENSOR, all of which is then known to lie within the file.
// `name` is only for messages.
bool vf_torch_tensor(const vf_torch *t, vf_py value, const char *name, vf_file_tensor *tensor,
                     vf_error *error);

// A dict's numbers and texts, and its lists of those or of such lists. Anything else becomes null,
// and a bool 0 or 1. Null on failure.
json_t *vf_torch_settings(const vf_torch *t, vf_py dict, vf_error *error);

// A number, or a tensor of one; otherwise NaN.
double vf_torch_number(const vf_torch *t, vf_py value, vf_error *error);
