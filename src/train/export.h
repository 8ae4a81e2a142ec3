// What the two forms of `export` share. Both copy from file to file, in pieces.
#ifndef VF_TRAIN_EXPORT_H
#define VF_TRAIN_EXPORT_H

#include "train/session.h"

// Gives a tensor of a created file the values of the voice's tensor of the same name.
bool vf_export_tensor(vf_session *s, vf_tensor_file *file, const vf_file_tensor *tensor);

// `out` names the main file, or a folder for files with the original's names.
bool vf_export_for_original(vf_session *s, const char *out);
// Writes the configs that go beside that main file.
bool vf_export_configs(vf_session *s, const vf_exchange *x, const char *main);

#endif
