// Weights that other programs saved: the originals' checkpoints, and the usual variations on them.
#ifndef VF_TRAIN_FOREIGN_H
#define VF_TRAIN_FOREIGN_H

#include "formats/tensor_file.h"
#include "graph/store.h"

// Lists the weights of the PyTorch file that `weights->file` has open.
bool vf_foreign_index(vf_tensor_file *weights, vf_error *error);

// Gives the tensors voicefit's names, whatever the file's format.
bool vf_foreign_rename(vf_tensor_file *weights, vf_error *error);

// Finds what a model wants and the file has in another form: the two parts of a folded weight norm,
// and discriminators in a file beside their generator's.
bool vf_foreign_complete(vf_tensor_file *weights, const vf_store *store, const vf_log *log,
                         vf_error *error);

// The highest-numbered checkpoint in a folder that an original trainer wrote, for vf_free. Null if
// there is none.
char *vf_foreign_newest(const char *folder, vf_error *error);

#endif
