// Weights that other programs saved: the originals' checkpoints, and the usual variations on them.
#pragma once

#include "models/model.h"

// Lists the weights of the PyTorch file that `weights->file` has open.
bool vf_import_index(vf_tensor_file *weights, vf_error *error);

// Opens a file that holds one state dict of no model in particular: alone, or as `entry` unless
// that is null. vf_tensor_file_close is due even after a failure.
bool vf_import_state_dict(vf_tensor_file *weights, const char *path, const char *entry,
                          vf_error *error);

// Adds VF_IMPORTED_CONFIG_NOTE.
bool vf_note_imported_config(vf_tensor_file *weights, const json_t *values, vf_error *error);

// The note of a file that holds its trainer's settings: as JSON, a dict of that one member.
#define VF_TRAINER_SETTINGS_NOTE "voicefit_trainer_settings"

// Gives the tensors voicefit's names, whatever the file's format.
bool vf_import_rename(vf_tensor_file *weights, vf_error *error);

const vf_model_class *vf_import_class(const vf_tensor_file *weights); // null if unknown

// A tensor's network is the start of its name, up to the first dot.
typedef struct {
    char text[VF_NAME_BYTES];
} vf_network_name;
vf_network_name vf_network_of(const char *tensor);
bool vf_has_network_of(const vf_tensor_file *weights, const char *tensor);

// Where the original would keep the networks that the file lacks, for vf_free. May be null.
char *vf_partner_path(const vf_tensor_file *weights, vf_error *error);

// Finds what a model wants and the file has in another form: the two parts of a folded weight norm,
// and networks in a file beside it.
bool vf_import_complete(vf_tensor_file *weights, const vf_params *params, const vf_log *log,
                        vf_error *error);

// The highest-numbered checkpoint in a folder that an original trainer wrote, or else the weights
// of a published model's folder, for vf_free. Null if there are neither.
char *vf_import_newest(const char *folder, vf_error *error);
