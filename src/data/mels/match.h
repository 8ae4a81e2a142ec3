// Matches each clip of a dataset with its file in a folder of mels, for fine-tuning a vocoder.
#pragma once

#include "data/mels/check.h"
#include "data/mels/names.h"

typedef struct {
    const char *folder;
    vf_mel_rules rules;
    bool is_audit; // which says what would be refused, and goes on
    bool allows_misfits;
    const vf_log *log;
    bool (*on_progress)(void *context, int64_t done, int64_t total, vf_error *error);
    void *context;
} vf_mel_match_options;

// Drops the clips that have no usable mel from a measured dataset. `claims` are of that dataset as
// it was listed.
bool vf_match_mels(vf_dataset *dataset, vf_disk_map *claims, const vf_mel_match_options *options,
                   vf_error *error);
