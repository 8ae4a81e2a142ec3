// What tells one set of clips from another: their files' names, their lengths and, for a model that
// reads them, their texts and speakers. Where the files lie and how they are encoded does not
// count.
#pragma once

#include "data/dataset.h"

enum { VF_SKETCH_HASHES = 256 };

// A zeroed one is of no clips.
typedef struct {
    uint32_t digest; // changes with any clip, and with their order
    // A bottom-k sketch (Broder, 1997): the least of the clips' hashes, in rising order. These also
    // cover the symbols that a text is read as.
    uint32_t sketch[VF_SKETCH_HASHES];
    int hashes;
} vf_fingerprint;

bool vf_fingerprint_of(const vf_dataset *dataset, vf_clip_range clips, vf_fingerprint *fingerprint,
                       vf_error *error);

// The share of the larger set that is in both. It is exact while neither fills its sketch.
double vf_share_in_common(const vf_fingerprint *a, const vf_fingerprint *b);
