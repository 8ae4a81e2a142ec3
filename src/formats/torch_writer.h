// Writes what torch.load reads, as the stream from before PyTorch 1.6: the one form that every
// version takes. Its pickle names nothing that `weights_only` refuses.
//
// Put one value, create the file, write the tensors' numbers with vf_tensor_file_write, sign and
// commit. The first error sticks, so only the creation needs a check.
#pragma once

#include "formats/tensor_file.h"

// Begins with only `error` set. vf_torch_writer_close is due even after a failure.
typedef struct {
    vf_error *error;
    vf_buffer pickle;
    vf_tensor_file file;
} vf_torch_writer;

typedef enum {
    VF_PUT_LIST,
    VF_PUT_TUPLE,
    VF_PUT_DICT,
    VF_PUT_ORDERED_DICT,
    VF_PUT_COUNTER
} vf_put_kind;

// Between these come its items; for the last three kinds, keys and values in turn.
void vf_put_begin(vf_torch_writer *w, vf_put_kind kind);
void vf_put_end(vf_torch_writer *w, vf_put_kind kind);

void vf_put_integer(vf_torch_writer *w, int64_t integer);
void vf_put_real(vf_torch_writer *w, double real);
void vf_put_text(vf_torch_writer *w, const char *text);
// Of float32, int64 or uint8. It joins `w->file` under a name that is only the caller's, and is not
// saved.
void vf_put_tensor(vf_torch_writer *w, const char *name, vf_file_type type, int rank,
                   const int64_t *sizes);

// The keys and values of a JSON object, as items of a dict. Takes over `object`, which may be null
// after an allocation that failed.
void vf_put_members(vf_torch_writer *w, json_t *object);

bool vf_torch_create(vf_torch_writer *w, const char *path);
void vf_torch_writer_close(vf_torch_writer *w);
