// Validation of a model with text: its loss without dropout, with all clips counted as one batch.
// It changes no state.
#ifndef VF_TRAIN_RUN_APPRAISE_H
#define VF_TRAIN_RUN_APPRAISE_H

#include "train/run/validate.h"
#include "train/session/routine.h"

// A zeroed one is closed. vf_appraiser_close is due even after a failure.
typedef struct {
    const vf_model *model;
    vf_routine routine;
    vf_batch example;
    int64_t example_bytes;
} vf_appraiser;

bool vf_appraiser_open(vf_appraiser *a, const vf_model *model, const vf_arena *arena,
                       vf_extent largest, vf_error *error);
void vf_appraiser_close(vf_appraiser *a);
void vf_tally_appraiser(vf_tally *tally, const vf_appraiser *a);

// It makes examples, so the loader must be paused.
bool vf_appraise(vf_appraiser *a, vf_validation *validation, vf_error *error);

#endif
