// Pairs each clip with its file in a folder of mels, for fine-tuning a vocoder. What differs from
// the vocoder's own mels only in storage or in timing is repaired, and the rest is refused.
// docs/fine-tuning.md has the rules.
#ifndef VF_DATA_MELS_PAIRING_H
#define VF_DATA_MELS_PAIRING_H

#include "data/mels/names.h"

typedef struct {
    const char *folder;
    vf_mel_settings features;
    int64_t segment_frames;
    double scale, offset; // that make natural logarithms of the values; a scale of 0 means 1

    // Compares every mel with its audio, and makes a refusal a skip and a message.
    bool is_audit;
    const vf_log *log;
    bool (*watch)(void *context, int64_t done, int64_t total, vf_error *error);
    void *context;
} vf_pairing;

// Drops the clips that have no usable mel from a measured dataset. `claims` are of that dataset as
// it was listed.
bool vf_pair_mels(vf_dataset *dataset, vf_lookup *claims, const vf_pairing *pairing,
                  vf_error *error);

#endif
