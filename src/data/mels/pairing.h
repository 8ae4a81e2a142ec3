// Pairs each clip of a dataset with its file in a folder of mels, for fine-tuning a vocoder.
#ifndef VF_DATA_MELS_PAIRING_H
#define VF_DATA_MELS_PAIRING_H

#include "data/mels/fitting.h"
#include "data/mels/names.h"

typedef struct {
    const char *folder;
    vf_mel_rules rules;
    bool is_audit; // which says what would be refused, and goes on
    bool allows_misfits;
    const vf_log *log;
    bool (*watch)(void *context, int64_t done, int64_t total, vf_error *error);
    void *context;
} vf_pairing;

// Drops the clips that have no usable mel from a measured dataset. `claims` are of that dataset as
// it was listed.
bool vf_pair_mels(vf_dataset *dataset, vf_lookup *claims, const vf_pairing *pairing,
                  vf_error *error);

#endif
