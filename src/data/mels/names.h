// What a clip's mel is called. The original HiFi-GAN looks for the audio file's name with .npy for
// its extension. Where clips share that name, their folders go before it, and at last a number.
#pragma once

#include "data/dataset.h"
#include "formats/disk_map.h"

enum { VF_MEL_NAME_FORMS = 5, VF_MEL_NAME_BYTES = 224 };

// A bound on what a vf_disk_map of names holds.
#define VF_MEL_NAMES_BYTES (5 * VF_MIB)

// Without the extension, from the plainest to the most particular. A form that cannot be used is
// "", which the last never is.
typedef struct {
    char forms[VF_MEL_NAME_FORMS][VF_MEL_NAME_BYTES];
} vf_mel_names;

// Notes who could have each name. The dataset must not be measured yet, so that the names do not
// depend on which clips a model skips.
bool vf_claim_mel_names(vf_disk_map *claims, const vf_dataset *listed, vf_error *error);

// The names that no other clip has claimed; all of them if `claims` is null.
bool vf_name_mel(vf_disk_map *claims, const vf_row *row, vf_mel_names *names, vf_error *error);

static inline bool vf_is_slice(const vf_row *row) {
    return row->span.start != 0 || isfinite(row->span.end);
}

const char *vf_plainest_mel_name(const vf_mel_names *names);
