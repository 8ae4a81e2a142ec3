// Which of a repository's files a model needs.
#pragma once

#include "hub/name.h"

// The configs, vocabularies and tokenizer files of a model's folder, up to null.
extern const char *const vf_model_folder_files[];

// The file that describes this one, if the repository has it. "" if none is wanted.
vf_hub_path vf_sidecar_of(const char *path);

// The best weights file among those that it has been offered. A zeroed one has seen none.
typedef struct {
    char name[VF_MAX_NAME_BYTES + 1];
    char rival[VF_MAX_NAME_BYTES + 1]; // another that is as good, or ""
    int rank;
    bool has_standard_name; // so that whoever reads the folder finds it
} vf_weights_choice;

void vf_offer_weights(vf_weights_choice *choice, const char *name);
